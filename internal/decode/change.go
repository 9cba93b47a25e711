package decode

import (
	"errors"

	"tarn/internal/column"
	"tarn/internal/decode/shape"
)

// Op is what a record asks of a table that keeps one row for each key.
type Op uint8

// The operations.
const (
	Put Op = iota
	// Delete is a tombstone or Debezium's delete. The row has its key and metadata columns.
	Delete
	// Truncate is Debezium's emptying of the source table.
	Truncate
	// Ignore is a Debezium event that is not about a row.
	Ignore
)

// Change describes the row that was appended last.
type Change struct {
	Op Op
	// Unavailable holds the ids of the top-level columns in which Debezium left its marker
	// for a value that it did not read. It lasts until the next Append.
	Unavailable []int
	// At is when Debezium handled the event, in nanoseconds since the epoch, or zero.
	At int64
}

// Change describes the row that Append last added.
func (d *Decoder) Change() Change { return d.change }

var (
	operations = map[string]Op{"c": Put, "r": Put, "u": Put, "d": Delete, "t": Truncate, "m": Ignore}
	// nanosPerUnit follows the times in shape.EnvelopeFields.
	nanosPerUnit = [...]int64{1, 1e3, 1e6}

	errUnknownOp = errors.New("its `op` is not one of Debezium's: c, r, u, d, t or m")
	errNoAfter   = errors.New("it creates or updates a row, but has no `after`")
)

func (d *Decoder) readEnvelope(slot int) error {
	name := d.envelope[0]
	if name.IsNull(slot) {
		return badRecord(shape.Value, shape.ErrNotEnvelope)
	}
	op, known := operations[string(name.BytesAt(name.Present()-1))]
	// The envelope is one inline struct, and `after` the other.
	if !known {
		return badRecord(shape.Value, errUnknownOp)
	} else if op == Put && d.row.Inlined < 2 {
		return badRecord(shape.Value, errNoAfter)
	}
	d.change.Op = op
	for i, v := range d.envelope[1:] {
		if !v.IsNull(slot) {
			d.change.At = v.Numbers[len(v.Numbers)-1] * nanosPerUnit[i]
			break
		}
	}
	for _, v := range d.batch.Root.Children {
		if !v.IsNull(slot) && isUnavailable(v) {
			d.change.Unavailable = append(d.change.Unavailable, v.Field.ID)
		}
	}
	return nil
}

const (
	unavailable = "__debezium_unavailable_value"
	// Bytes become text in JSON with no schema, and under Debezium's binary.handling.mode.
	unavailableBase64 = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
	unavailableHex    = "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"
	// unavailableObject is an hstore as JSON text.
	unavailableObject = `{"` + unavailable + `":"` + unavailable + `"}`
	// unavailableUUID stands in an array of UUIDs. It is the MD5-based UUID of the marker.
	unavailableUUID = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
)

// isUnavailable reports whether a column's newest value is the marker, in the form that Debezium gives its type.
func isUnavailable(v *column.Vector) bool {
	last := len(v.Offsets) - 2
	switch v.Field.Kind {
	case column.Binary:
		return string(v.BytesAt(last)) == unavailable
	case column.String:
		switch string(v.BytesAt(last)) {
		case unavailable, unavailableBase64, unavailableHex, unavailableObject:
			return true
		}
		return false
	case column.Struct:
		// Inference takes an hstore for a struct, and the marker for one more member.
		for _, member := range v.Children {
			if member.Field.Name == unavailable {
				return !member.IsNull(v.Present()-1) && isUnavailable(member)
			}
		}
		return false
	case column.List, column.Map:
		child, from, to := v.Children[0], int(v.Offsets[last]), int(v.Offsets[last+1])
		if to-from == 1 && !child.IsNull(from) && child.Offsets != nil && child.Children == nil {
			return isUnavailable(child) || string(child.BytesAt(child.Present()-1)) == unavailableUUID
		}
		return to-from == len(unavailable) && spellsUnavailable(child.Numbers)
	default:
		return false
	}
}

// spellsUnavailable recognizes an array of integers, which gets the marker's bytes as its elements.
func spellsUnavailable(numbers []int64) bool {
	if len(numbers) < len(unavailable) {
		return false
	}
	for i, n := range numbers[len(numbers)-len(unavailable):] {
		if n != int64(unavailable[i]) {
			return false
		}
	}
	return true
}
