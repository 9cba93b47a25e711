package decode_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"tarn/internal/column"
	"tarn/internal/decode"
)

// dice makes the random choices of property tests.
type dice struct{ *rand.Rand }

func newDice(seed int) dice { return dice{rand.New(rand.NewPCG(uint64(seed), 4))} }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// bits returns an integer of any length up to this many bits, or one at the edge.
func (d dice) bits(n int) int64 {
	if d.IntN(8) == 0 {
		return oneOf[int64](d, 0, -1, math.MaxInt64, math.MinInt64) >> (64 - n)
	}
	return int64(d.Uint64()) >> (64 - 1 - d.IntN(n))
}

func (d dice) text() string {
	var text strings.Builder
	for range d.IntN(6) {
		text.WriteString(oneOf(d, "a", "plain text", `"`, `\`, "/", "\n", "\x00", "é", "尺", "😀", "\u2028", "\x7f", "\uFFFD"))
	}
	return text.String()
}

// anyJSON stands in an expected row for any JSON text.
type anyJSON struct{}

// difference describes where a column's value departs from the expected one. Maps are expected as map[any]any.
func difference(got, want any) string {
	switch want := want.(type) {
	case object:
		if members, ok := got.(object); ok {
			return membersDifference(members, want)
		}
	case []any:
		if list, ok := got.([]any); ok && len(list) == len(want) {
			for i := range want {
				if d := difference(list[i], want[i]); d != "" {
					return fmt.Sprintf("[%d]%s", i, d)
				}
			}
			return ""
		}
	case map[any]any:
		if entries, ok := got.([]column.Entry); ok && len(entries) == len(want) {
			for _, entry := range entries {
				if value, found := want[entry.Key]; !found || difference(entry.Value, value) != "" {
					return fmt.Sprintf("[%v]%s", entry.Key, difference(entry.Value, value))
				}
			}
			return ""
		}
	default:
		if sameLeaf(got, want) {
			return ""
		}
	}
	return fmt.Sprintf(" is %#v, want %#v", got, want)
}

func membersDifference(got, want object) string {
	for _, names := range []object{got, want} {
		for name := range names {
			if d := difference(got[name], want[name]); d != "" {
				return "." + name + d
			}
		}
	}
	return ""
}

func sameLeaf(got, want any) bool {
	switch want := want.(type) {
	case anyJSON:
		text, ok := got.(string)
		return ok && json.Valid([]byte(text))
	case float64:
		f, ok := got.(float64)
		return ok && (math.Float64bits(f) == math.Float64bits(want) || (math.IsNaN(f) && math.IsNaN(want)))
	case time.Time:
		t, ok := got.(time.Time)
		return ok && t.Equal(want)
	case []byte:
		b, ok := got.([]byte)
		return ok && slices.Equal(b, want)
	default:
		return reflect.DeepEqual(got, want)
	}
}

// try appends a value, and returns its row's value columns or its fault. It fails the test if the batch is left unsound.
func (t *table) try(value []byte) (object, error) {
	t.Helper()
	err := t.add(recordOf(value))
	t.batch.Seal()
	if fault := unsound(t.batch.Root, t.batch.Rows()); fault != "" {
		t.Fatalf("%q left %s", value, fault)
	}
	if err != nil {
		return nil, err
	}
	row := t.row(t.batch.Rows() - 1)
	if rescued, ok := row["$$rescued"].(string); ok && (rescued[0] != '{' || !json.Valid([]byte(rescued))) {
		t.Fatalf("%q rescued %s", value, rescued)
	}
	delete(row, "$$raw-value")
	return row, nil
}

// unsound checks what the Parquet writer relies on.
func unsound(v *column.Vector, slots int) string {
	if present := strings.Count(string(v.Valid), "\x01"); v.Len() != slots || v.Present() != present || (v.Field.Required && present != slots) {
		return fmt.Sprintf("%s with %d slots of %d, and %d values of %d", v.Field.Name, v.Len(), slots, v.Present(), present)
	}
	if v.Field.Kind == column.String && !utf8.Valid(v.Bytes) || v.Field.Kind == column.Decimal && len(v.Bytes) != column.DecimalSize*v.Present() {
		return v.Field.Name + " with bytes that are not of its type"
	}
	if slots = v.Present(); v.Offsets != nil {
		slots = int(v.Offsets[slots])
	}
	names := map[string]bool{}
	for _, child := range v.Children {
		names[strings.ToLower(child.Field.Name)] = true
		if fault := unsound(child, slots); fault != "" {
			return fault
		}
	}
	if len(names) != len(v.Children) || (v.Field.Kind == column.Struct && len(names) == 0) {
		return v.Field.Name + " without distinct members"
	}
	return ""
}

// offline returns a table that has no registry.
func offline(options decode.Options) *table {
	t := &table{}
	t.restart(options)
	t.empty()
	return t
}
