package viewsql

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

// origin says which part of a record an expression names, if it does no more than that.
type origin struct {
	part part
	name string // what a column of it is called
}

type part uint8

const (
	partOther part = iota
	partKey
	partHeader
	partAllHeaders
)

var (
	quotedPath = regexp.MustCompile(`^\$(\.[\pL_][\pL\pM\pN_-]*|\[\d{1,9}\])+$`)
	quotedStep = regexp.MustCompile(`\.[^.\[]+|\[\d+`)
)

// textOrPath reads a string literal. As in Conduktor's dialect, '$.a.b' is a path.
func (c *compiler) textOrPath(pos lexer.Position, text string) expr {
	if !quotedPath.MatchString(text) {
		return constant(textValue([]byte(text)))
	}
	path := &namedNode{Name: "$"}
	for _, s := range quotedStep.FindAllString(text, -1) {
		if s[0] == '.' {
			path.Steps = append(path.Steps, &stepNode{Member: s})
		} else {
			path.Steps = append(path.Steps, &stepNode{Index: s[1:]})
		}
	}
	return c.path(pos, path)
}

func (c *compiler) path(pos lexer.Position, n *namedNode) expr {
	if len(n.Steps) > MaxNesting {
		return c.fail(pos, "a path has more than %d steps", MaxNesting)
	}
	steps := make([]step, len(n.Steps))
	for i, s := range n.Steps {
		switch {
		case s.Index != "":
			index, err := strconv.Atoi(s.Index)
			if err != nil {
				return c.fail(pos, "%.40s is not an index; they are whole numbers from 0", s.Index)
			}
			steps[i] = step{index: index, isElement: true}
		case s.Member != "":
			steps[i].name = s.Member[1:]
		default:
			steps[i].name = unquote(s.Quoted)
		}
	}
	switch {
	case n.Name == "$":
		return c.valueField(steps)
	case strings.EqualFold(n.Name, "record") && len(steps) > 0:
		return c.recordField(pos, strings.ToLower(steps[0].name), steps[1:])
	default:
		return c.valueField(slices.Insert(steps, 0, step{name: unquote(n.Name)}))
	}
}

func columnName(steps []step, whole string) string {
	if len(steps) == 0 {
		return whole
	}
	return steps[len(steps)-1].name
}

func (c *compiler) valueField(steps []step) expr {
	slot := c.statement.value.add(steps)
	return expr{origin: origin{name: columnName(steps, "value")}, eval: func(e *Evaluator) (value, error) {
		return e.value.field(e, slot)
	}}
}

func (c *compiler) recordField(pos lexer.Position, name string, steps []step) expr {
	coordinate := func(k kind, eval evalFunc) expr { return expr{kind: k, origin: origin{name: name}, eval: eval} }
	switch {
	case name == "value":
		return c.valueField(steps)
	case name == "key" && len(steps) > 0:
		slot := c.statement.key.add(steps)
		return expr{origin: origin{name: columnName(steps, "")}, eval: func(e *Evaluator) (value, error) { return e.key.field(e, slot) }}
	case (name == "header" || name == "headers") && len(steps) == 1 && !steps[0].isElement:
		return header(steps[0].name)
	case len(steps) > 0:
	case name == "key":
		return expr{origin: origin{part: partKey}, eval: wholeKey}
	case name == "headers":
		return expr{origin: origin{part: partAllHeaders}, eval: allHeaders}
	case name == "partition":
		return coordinate(kindNumber, func(e *Evaluator) (value, error) { return intValue(int64(e.record.Partition)), nil })
	case name == "offset":
		return coordinate(kindNumber, func(e *Evaluator) (value, error) { return intValue(e.record.Offset), nil })
	case name == "timestamp":
		return coordinate(kindInstant, timestamp)
	}
	return c.fail(pos, "a record has key, value, header.NAME, headers, partition, offset and timestamp; a field called record is $.record")
}

func timestamp(e *Evaluator) (value, error) {
	if e.record.Timestamp < 0 {
		return value{}, nil
	}
	return value{kind: kindInstant, number: number{digits: e.record.Timestamp}}, nil
}

// wholeKey is the key's bytes as text, unless it names a schema.
func wholeKey(e *Evaluator) (value, error) {
	if err := e.key.load(e); err != nil || e.record.Key == nil {
		return value{}, err
	}
	if e.key.framed {
		return e.key.field(e, 0)
	}
	return textValue(e.record.Key), nil
}

// header gives the last header of a name, as Kafka's clients do.
func header(name string) expr {
	return expr{origin: origin{part: partHeader, name: name}, eval: func(e *Evaluator) (value, error) {
		for _, h := range slices.Backward(e.record.Headers) {
			if string(h.Key) == name {
				return headerValue(h.Value), nil
			}
		}
		return value{}, nil
	}}
}

func headerValue(raw []byte) value {
	if raw == nil {
		return value{}
	}
	return textValue(raw)
}

func allHeaders(e *Evaluator) (value, error) {
	object := []byte{'{'}
	for i, h := range e.record.Headers {
		if i > 0 {
			object = append(object, ',')
		}
		v := headerValue(h.Value)
		var err error
		if object, err = v.appendJSON(append(appendQuoted(object, h.Key), ':')); err != nil {
			return value{}, err
		}
	}
	return value{kind: kindComposite, bytes: append(object, '}')}, e.spend(len(object))
}
