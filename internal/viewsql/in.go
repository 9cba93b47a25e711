package viewsql

import (
	"slices"

	"github.com/alecthomas/participle/v2/lexer"
)

// in searches a sorted list when the list is constants of one kind, so that a
// long list of ids costs little more than a short one.
func (c *compiler) in(pos lexer.Position, subject expr, list []expr) expr {
	bounds := make([]bound, len(list))
	var sorted []value
	listKind := list[0].kind
	for i, item := range list {
		bounds[i] = bound{equal, item}
		if item.constant != nil && item.kind == listKind {
			sorted = append(sorted, *item.constant)
		}
	}
	if len(sorted) < len(list) || (listKind != kindText && listKind != kindNumber) || (subject.kind != kindNull && subject.kind != listKind) {
		return c.compareTo(pos, subject, or, bounds...)
	}
	order := func(a, b value) int {
		result, _ := compare(&a, &b) // texts always compare, and so do parsed numbers
		return result
	}
	slices.SortFunc(sorted, order)
	return c.unary(pos, subject, func(v value) (bool, error) {
		if listKind == kindNumber {
			n, err := v.asNumber()
			if err != nil {
				return false, err
			}
			v = numberValue(n)
		}
		if v.kind != listKind {
			return equalsAny(&v, sorted)
		}
		_, found := slices.BinarySearchFunc(sorted, v, order)
		return found, nil
	})
}

func equalsAny(v *value, list []value) (bool, error) {
	some := verdict{connective: or}
	for i := range list {
		if order, err := compare(v, &list[i]); some.add(boolValue(order == 0), err) {
			return true, nil
		}
	}
	return false, some.err
}
