package viewsql

import (
	"cmp"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

type evalFunc func(*Evaluator) (value, error)

// expr is a compiled expression, with what is known of it before any record.
type expr struct {
	eval     evalFunc
	constant *value // nil if it depends on the record
	kind     kind   // of every result but NULL; kindNull if that is not known
	origin   origin
}

func constant(v value) expr {
	return expr{eval: func(*Evaluator) (value, error) { return v, nil }, constant: &v, kind: v.kind}
}

// compiler turns a syntax tree into closures. It keeps the first error and carries on.
type compiler struct {
	statement *Statement
	text      string
	err       error
}

func (c *compiler) fail(pos lexer.Position, format string, args ...any) expr {
	c.err = cmp.Or(c.err, errorAt(pos, format, args...))
	return constant(value{})
}

// derive makes an expression over operands. If they are all constant it is
// evaluated now, so that a mistake in it is the statement's and not each record's.
func (c *compiler) derive(pos lexer.Position, result kind, eval evalFunc, operands ...expr) expr {
	for _, operand := range operands {
		if operand.constant == nil {
			return expr{eval: eval, kind: result}
		}
	}
	v, err := eval(new(Evaluator))
	if err != nil {
		return c.fail(pos, "%v", err)
	}
	return constant(v)
}

func compileAll[Node any](nodes []Node, compile func(Node) expr) []expr {
	compiled := make([]expr, len(nodes))
	for i, node := range nodes {
		compiled[i] = compile(node)
	}
	return compiled
}

func (c *compiler) expression(n *expression) expr {
	return c.connect(n.Pos, or, compileAll(n.Or, func(term *conjunction) expr {
		return c.connect(n.Pos, and, compileAll(term.And, c.negation))
	}))
}

func (c *compiler) negation(n *negation) expr {
	x := c.predicate(n.Test)
	for range n.Nots {
		x = c.not(n.Pos, x)
	}
	return x
}

func (c *compiler) sum(n *sum) expr {
	x := c.product(n.First)
	for i, op := range n.Ops {
		if y := c.product(n.Rest[i]); op == "||" {
			x = c.strictCall(n.Pos, functions["CONCAT"], []expr{x, y})
		} else {
			x = c.arithmetic(n.Pos, op[0], x, y)
		}
	}
	return x
}

func (c *compiler) product(n *product) expr {
	x := c.operand(n.First)
	for i, op := range n.Ops {
		x = c.arithmetic(n.Pos, op[0], x, c.operand(n.Rest[i]))
	}
	return x
}

func (c *compiler) arithmetic(pos lexer.Position, op byte, left, right expr) expr {
	left, right = c.convert(pos, left, kindNumber), c.convert(pos, right, kindNumber)
	return c.derive(pos, kindNumber, func(e *Evaluator) (value, error) {
		a, errA := left.eval(e)
		b, errB := right.eval(e)
		if err := cmp.Or(errA, errB); err != nil || a.kind == kindNull || b.kind == kindNull {
			return value{}, err
		}
		x, errX := a.asNumber()
		y, errY := b.asNumber()
		if err := cmp.Or(errX, errY); err != nil {
			return value{}, err
		}
		result, err := x.calculate(op, y)
		return numberValue(result), err
	}, left, right)
}

// convert reads constant text once as the number or time that it will be used as.
func (c *compiler) convert(pos lexer.Position, x expr, to kind) expr {
	if x.constant == nil || x.kind != kindText || (to != kindNumber && to != kindInstant) {
		return x
	}
	read := x.constant.asNumber
	if to == kindInstant {
		read = x.constant.asInstant
	}
	n, err := read()
	if err != nil {
		return c.fail(pos, "%v: '%.40s'", err, x.constant.bytes)
	}
	return constant(value{kind: to, number: n})
}

func (c *compiler) operand(n *operand) expr {
	x := c.unsigned(n)
	for _, sign := range n.Signs {
		x = c.arithmetic(n.Pos, sign[0], constant(intValue(0)), x)
	}
	return x
}

func (c *compiler) unsigned(n *operand) expr {
	switch {
	case n.Number != "":
		return c.convert(n.Pos, constant(textValue([]byte(n.Number))), kindNumber)
	case n.String != "":
		return c.textOrPath(n.Pos, unquote(n.String))
	case strings.EqualFold(n.Keyword, "NULL"):
		return constant(value{})
	case n.Keyword != "":
		return constant(boolValue(strings.EqualFold(n.Keyword, "TRUE")))
	case n.Header != "":
		return header(strings.SplitN(n.Header, ".", 3)[2])
	case n.Case != nil:
		return c.choice(n.Pos, n.Case)
	case n.Group != nil:
		return c.expression(n.Group)
	case n.Named.Call:
		return c.call(n.Pos, n.Named.Name, compileAll(n.Named.Args, c.expression))
	case n.Named.Literal == "":
		return c.path(n.Pos, n.Named)
	case strings.EqualFold(n.Named.Name, "DATE"), strings.EqualFold(n.Named.Name, "TIMESTAMP"):
		return c.convert(n.Pos, constant(textValue([]byte(unquote(n.Named.Literal)))), kindInstant)
	default:
		return c.fail(n.Pos, "an operator is missing between %.40s and %.40s", n.Named.Name, n.Named.Literal)
	}
}

func (c *compiler) choice(pos lexer.Position, n *caseNode) expr {
	var subject expr
	if n.Subject != nil {
		subject = c.expression(n.Subject)
	}
	whens, thens := compileAll(n.Whens, c.expression), compileAll(n.Thens, c.expression)
	otherwise := constant(value{})
	if n.Else != nil {
		otherwise = c.expression(n.Else)
	}
	if n.Subject != nil {
		return c.switchOn(pos, subject, whens, thens, otherwise)
	}
	for i := range whens {
		whens[i] = c.condition(n.Whens[i].Pos, whens[i])
	}
	return expr{eval: func(e *Evaluator) (value, error) {
		for i := range whens {
			if holds, err := whens[i].eval(e); err != nil {
				return value{}, err
			} else if holds.isTrue() {
				return thens[i].eval(e)
			}
		}
		return otherwise.eval(e)
	}}
}

// switchOn is CASE subject WHEN …. Like IN and BETWEEN it evaluates its subject
// once, or nesting them would cost exponential time.
func (c *compiler) switchOn(pos lexer.Position, subject expr, whens, thens []expr, otherwise expr) expr {
	for i := range whens {
		whens[i] = c.convert(pos, whens[i], subject.kind)
	}
	return expr{eval: func(e *Evaluator) (value, error) {
		v, err := subject.eval(e)
		if err != nil {
			return value{}, err
		}
		for i := range whens {
			if same, err := e.test(&v, equal, whens[i].eval); err != nil {
				return value{}, err
			} else if same.isTrue() {
				return thens[i].eval(e)
			}
		}
		return otherwise.eval(e)
	}}
}
