package decode

import (
	"bytes"
	"encoding/json"
	"strconv"
	"time"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
)

const secondsPerDay = 24 * 60 * 60

// renderer writes a Payload as JSON, with each rescued value back in its place.
type renderer struct {
	row *cell.Row
	out []byte
}

func (p *Payload) appendJSON(dst []byte) []byte {
	r := renderer{row: &p.row, out: dst}
	r.value(p.binding, p.batch.Root.Children, 0, rescuedMembers(p.Rescued)[shape.ValueName])
	return r.out
}

func rescuedMembers(rescued []byte) map[string]json.RawMessage {
	if len(rescued) == 0 {
		return nil
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(rescued, &members) != nil {
		return nil
	}
	return members
}

func (r *renderer) value(to *shape.Binding, columns []*column.Vector, slot int, rescued []byte) {
	switch {
	case len(rescued) > 0 && !to.Kind.Nested():
		r.out = append(r.out, rescued...)
	case to.Column < 0 || columns[to.Column].IsNull(slot):
		r.out = append(r.out, "null"...)
	case to.Kind == column.Struct:
		r.out = append(r.out, '{')
		r.members(to, columns[to.Column], slot, rescuedMembers(rescued))
		r.out = append(r.out, '}')
	case to.Kind.Nested():
		r.entries(to, columns[to.Column], slot, rescuedMembers(rescued))
	default:
		r.leaf(to, columns, slot)
	}
}

func (r *renderer) members(to *shape.Binding, v *column.Vector, slot int, rescued map[string]json.RawMessage) {
	slot = v.Rank(slot)
	for i := range to.Members {
		member := &to.Members[i]
		if !member.Type.Oneof {
			r.out = append(cell.AppendQuoted(cell.Separate(r.out), member.Name), ':')
			r.value(member, v.Children, slot, rescued[member.Name])
		} else if group := v.Children[member.Column]; !group.IsNull(slot) {
			r.members(member, group, slot, rescuedMembers(rescued[member.Name]))
		}
	}
}

func (r *renderer) entries(to *shape.Binding, v *column.Vector, slot int, rescued map[string]json.RawMessage) {
	brackets := "[]"
	if to.Kind == column.Map {
		brackets = "{}"
	}
	r.out = append(r.out, brackets[0])
	first, end := int(v.Offsets[v.Rank(slot)]), int(v.Offsets[v.Rank(slot)+1])
	for entry := first; entry < end; entry++ {
		var label string
		if r.out = cell.Separate(r.out); to.Kind == column.Map {
			var buffer [24]byte
			key := cell.KeyText(buffer[:0], v.Children[0], entry)
			if r.out = append(cell.AppendQuoted(r.out, key), ':'); rescued != nil {
				label = string(key)
			}
		} else if rescued != nil {
			label = strconv.Itoa(entry - first)
		}
		r.value(&to.Members[len(to.Members)-1], v.Children, entry, rescued[label])
	}
	r.out = append(r.out, brackets[1])
}

func (r *renderer) leaf(to *shape.Binding, columns []*column.Vector, slot int) {
	v := columns[to.Column]
	index := v.Rank(slot)
	switch to.Kind {
	case column.Boolean:
		r.out = strconv.AppendBool(r.out, v.Numbers[index] != 0)
	case column.Float:
		r.out = cell.AppendFloat(r.out, v.FloatAt(index), 32)
	case column.Double:
		r.out = cell.AppendFloat(r.out, v.FloatAt(index), 64)
	case column.Date:
		r.time(time.Unix(v.Numbers[index]*secondsPerDay, 0), time.DateOnly)
	case column.Timestamp, column.TimestampTZ:
		t := time.UnixMicro(v.Numbers[index])
		if to.Nanos >= 0 {
			t = t.Add(time.Duration(columns[to.Nanos].Numbers[columns[to.Nanos].Rank(slot)]))
		}
		if r.time(t, time.RFC3339Nano); to.Kind == column.Timestamp {
			r.out = append(bytes.TrimSuffix(r.out, []byte(`Z"`)), '"')
		}
	case column.Decimal:
		// A column's decimal is never too long.
		r.out, _ = r.row.AppendDecimalText(r.out, v.BytesAt(index), to.Scale)
	case column.Binary:
		r.out = cell.AppendBase64(r.out, v.BytesAt(index))
	case column.String:
		if logical := to.Type.Logical; logical == shape.JSONText || logical == shape.Unscaled || logical == shape.VariableDecimal {
			r.out = append(r.out, v.BytesAt(index)...)
		} else {
			r.out = cell.AppendQuoted(r.out, v.BytesAt(index))
		}
	default:
		r.out = strconv.AppendInt(r.out, v.Numbers[index], 10)
	}
}

func (r *renderer) time(t time.Time, layout string) {
	r.out = append(t.UTC().AppendFormat(append(r.out, '"'), layout), '"')
}
