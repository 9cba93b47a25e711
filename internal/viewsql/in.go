package viewsql

import (
	"bytes"
	"slices"
	"time"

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
		if listKind == kindText {
			return bytes.Compare(a.bytes, b.bytes)
		}
		result, _ := compare(&a, &b) // parsed numbers always compare
		return result
	}
	slices.SortFunc(sorted, order)
	times := sortedTimes(sorted)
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
		if t, ok := v.asTime(); ok {
			_, found := slices.BinarySearchFunc(times, t, time.Time.Compare)
			return found, nil
		}
		_, found := slices.BinarySearchFunc(sorted, v, order)
		return found, nil
	})
}

// sortedTimes lists dates and timestamps apart, since they and other texts share no one order.
func sortedTimes(list []value) []time.Time {
	var times []time.Time
	for i := range list {
		if t, ok := list[i].asTime(); ok {
			times = append(times, t)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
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
