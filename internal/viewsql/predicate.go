package viewsql

import (
	"cmp"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

// connective is AND or OR, named by the truth value that decides it.
type connective bool

const (
	and connective = false
	or  connective = true
)

// verdict folds the terms of an AND or OR. A deciding term outweighs an error in
// any other, so the order of the terms never changes which records a view holds.
type verdict struct {
	connective connective
	decided    bool
	unknown    bool
	err        error
}

// add reports whether the result is now certain.
func (v *verdict) add(term value, err error) bool {
	switch {
	case err != nil:
		v.err = cmp.Or(v.err, err)
	case term.kind == kindNull:
		v.unknown = true
	case term.truth == bool(v.connective):
		v.decided = true
	}
	return v.decided
}

func (v *verdict) result() (value, error) {
	switch {
	case v.decided:
		return boolValue(bool(v.connective)), nil
	case v.unknown || v.err != nil:
		return value{}, v.err
	default:
		return boolValue(!bool(v.connective)), nil
	}
}

func (c *compiler) connect(pos lexer.Position, connective connective, terms []expr) expr {
	if len(terms) == 1 {
		return terms[0]
	}
	for i := range terms {
		terms[i] = c.condition(pos, terms[i])
	}
	return c.derive(pos, kindBool, func(e *Evaluator) (value, error) {
		all := verdict{connective: connective}
		for i := range terms {
			if all.add(terms[i].eval(e)) {
				break
			}
		}
		return all.result()
	}, terms...)
}

// condition makes an expression give a boolean or NULL.
func (c *compiler) condition(pos lexer.Position, x expr) expr {
	switch x.kind {
	case kindBool:
		return x
	case kindNumber, kindInstant:
		return c.fail(pos, "%s is used as true or false", x.kind)
	default:
		return c.unary(pos, x, func(v value) (bool, error) { return v.asBool() })
	}
}

// unary makes a test of one operand, which is NULL if the operand is.
func (c *compiler) unary(pos lexer.Position, x expr, test func(value) (bool, error)) expr {
	return c.derive(pos, kindBool, func(e *Evaluator) (value, error) {
		v, err := x.eval(e)
		if err != nil || v.kind == kindNull {
			return value{}, err
		}
		holds, err := test(v)
		return boolValue(holds), err
	}, x)
}

func (c *compiler) not(pos lexer.Position, x expr) expr {
	return c.unary(pos, c.condition(pos, x), func(v value) (bool, error) { return !v.truth, nil })
}

// relation is the set of orderings under which a comparison holds.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
)

var relations = map[string]relation{
	"=": equal, "<>": less | greater, "!=": less | greater,
	"<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

// test compares a value with what right gives.
func (e *Evaluator) test(left *value, holds relation, right evalFunc) (value, error) {
	other, err := right(e)
	if err != nil || left.kind == kindNull || other.kind == kindNull {
		return value{}, err
	}
	order, err := compare(left, &other)
	return boolValue(holds&(1<<(order+1)) != 0), err
}

// bound is one comparison of a subject.
type bound struct {
	holds relation
	with  expr
}

// compareTo joins comparisons of one subject: one for =, two for BETWEEN, many for IN.
func (c *compiler) compareTo(pos lexer.Position, subject expr, connective connective, bounds ...bound) expr {
	operands := []expr{subject}
	for i := range bounds {
		bounds[i].with = c.convert(pos, bounds[i].with, subject.kind)
		operands = append(operands, bounds[i].with)
	}
	return c.derive(pos, kindBool, func(e *Evaluator) (value, error) {
		v, err := subject.eval(e)
		if err != nil {
			return value{}, err
		}
		all := verdict{connective: connective}
		for i := range bounds {
			if all.add(e.test(&v, bounds[i].holds, bounds[i].with.eval)) {
				break
			}
		}
		return all.result()
	}, operands...)
}

func (c *compiler) predicate(n *predicate) expr {
	subject := c.sum(n.Left)
	var x expr
	switch {
	case n.Compare != nil:
		right := c.sum(n.Compare.Right)
		return c.compareTo(n.Pos, c.convert(n.Pos, subject, right.kind), and, bound{relations[n.Compare.Op], right})
	case n.Is != nil:
		return c.is(n.Pos, subject, n.Is)
	case n.In != nil:
		x = c.in(n.Pos, subject, compileAll(n.In, c.sum))
	case n.Between != nil:
		x = c.compareTo(n.Pos, subject, and, bound{greater | equal, c.sum(n.Between[0])}, bound{less | equal, c.sum(n.Between[1])})
	case n.Match != nil:
		x = c.match(subject, n.Match)
	default:
		return subject
	}
	if n.Not {
		return c.not(n.Pos, x)
	}
	return x
}

func (c *compiler) is(pos lexer.Position, subject expr, n *isTest) expr {
	wantKind, wantTruth := kindNull, strings.EqualFold(n.What, "TRUE")
	if !strings.EqualFold(n.What, "NULL") {
		subject, wantKind = c.condition(pos, subject), kindBool
	}
	return c.derive(pos, kindBool, func(e *Evaluator) (value, error) {
		v, err := subject.eval(e)
		return boolValue((v.kind == wantKind && v.truth == wantTruth) != n.Not), err
	}, subject)
}
