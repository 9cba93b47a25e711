package viewsql

import "cmp"

// projection is a list of chosen columns. A record's key and headers stay only
// if they are among them; they go into the JSON as well if they have an alias.
type projection struct {
	columns    []outputColumn
	key        bool
	allHeaders bool
	headers    map[string]bool
}

type outputColumn struct {
	prefix []byte // the quoted name and a colon
	eval   evalFunc
}

func (c *compiler) projection(nodes []*columnNode) *projection {
	p := &projection{headers: map[string]bool{}}
	taken := map[string]bool{}
	for _, n := range nodes {
		x := c.expression(n.Value)
		switch x.origin.part {
		case partKey:
			p.key = true
		case partHeader:
			p.headers[x.origin.name] = true
		case partAllHeaders:
			p.allHeaders = true
		case partOther:
		}
		if x.origin.part != partOther && n.Alias == "" {
			continue
		}
		last := n.Value.Tokens[len(n.Value.Tokens)-1]
		name := cmp.Or(unquote(n.Alias), x.origin.name, c.text[n.Value.Pos.Offset:last.Pos.Offset+len(last.Value)])
		if taken[name] {
			c.fail(n.Pos, "two columns are called %.40q; rename one with AS", name)
		}
		taken[name] = true
		p.columns = append(p.columns, outputColumn{prefix: append(appendQuoted(nil, []byte(name)), ':'), eval: x.eval})
	}
	return p
}

func (p *projection) apply(e *Evaluator) error {
	r := e.record
	if r.Value != nil { // a tombstone stays one
		if err := p.render(e); err != nil {
			return err
		}
		r.Value = e.output
	}
	if !p.key {
		r.Key = nil
	}
	if !p.allHeaders {
		e.headers = e.headers[:0]
		for _, h := range r.Headers {
			if p.headers[string(h.Key)] {
				e.headers = append(e.headers, h)
			}
		}
		r.Headers = e.headers
	}
	return nil
}

func (p *projection) render(e *Evaluator) error {
	e.output = append(e.output[:0], '{')
	for i, column := range p.columns {
		v, err := column.eval(e)
		if err != nil {
			return err
		}
		if i > 0 {
			e.output = append(e.output, ',')
		}
		if e.output, err = v.appendJSON(append(e.output, column.prefix...)); err != nil {
			return err
		}
		if len(e.output) > MaxOutputBytes {
			return errTooLong
		}
	}
	e.output = append(e.output, '}')
	return nil
}
