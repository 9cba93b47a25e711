package protobuf

import (
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
)

const (
	structName    = "google.protobuf.Struct"
	valueName     = "google.protobuf.Value"
	listValueName = "google.protobuf.ListValue"
)

var wellKnown = map[protoreflect.FullName]opcode{
	"google.protobuf.Timestamp": opTimestamp, "google.type.Date": opDate, "google.type.TimeOfDay": opTimeOfDay,
	"confluent.type.Decimal": opDecimal, structName: opText, valueName: opText, listValueName: opText,
	"google.protobuf.BoolValue": opWrapper, "google.protobuf.BytesValue": opWrapper, "google.protobuf.StringValue": opWrapper,
	"google.protobuf.DoubleValue": opWrapper, "google.protobuf.FloatValue": opWrapper,
	"google.protobuf.Int32Value": opWrapper, "google.protobuf.Int64Value": opWrapper,
	"google.protobuf.UInt32Value": opWrapper, "google.protobuf.UInt64Value": opWrapper,
}

// wellKnown returns how a message is stored, which for most is opMessage.
func (t *messageType) wellKnown() opcode {
	code := wellKnown[t.name]
	if code == opWrapper && (len(t.fields) != 1 || t.fields[0].message != nil || t.fields[0].repeated || t.fields[0].oneof != "") {
		return opMessage
	}
	return code
}

// parts holds a small message's fields by number: its varints, and the bytes of a decimal.
type parts struct {
	numbers [5]int64
	content []byte
}

func (p *parts) read(row *cell.Row, code opcode, data []byte) error {
	last := [...]protowire.Number{opTimestamp: 2, opDate: 3, opTimeOfDay: 4, opDecimal: 3}[code]
	var v value
	for pos := 0; pos < len(data); {
		if pos = v.readField(data, pos); pos < 0 {
			return errWire
		}
		switch isBytes := code == opDecimal && v.number == 1; {
		case isBytes && v.wire == protowire.BytesType:
			p.content = v.content
		case isBytes || v.wire != protowire.VarintType || v.number > last:
			row.NeedsRaw = true
		case code == opTimestamp && v.number == 1:
			p.numbers[1] = int64(v.bits)
		default:
			p.numbers[v.number] = int64(int32(v.bits))
		}
	}
	return nil
}

// storeWellKnown writes a message that is one value. One that is out of its type's range is rescued as JSON.
func (o *op) storeWellKnown(row *cell.Row, data []byte, columns []*column.Vector, slot int) (err error) {
	to := columns[o.column]
	switch o.code {
	case opWrapper:
		return o.body.decode(row, data, columns, slot)
	case opText:
		to.Bytes, err = o.text.transcribe(row, to.Bytes, o.message, data)
		to.EndBytes()
		return err
	default:
	}
	var p parts
	if err := p.read(row, o.code, data); err != nil {
		return err
	}
	if o.code == opDecimal {
		return row.Decimal(to, p.content, int(p.numbers[3]))
	}
	if !o.storeTime(row, &p, columns, slot) {
		to.AppendNull()
		row.Rescued, err = o.text.transcribe(row, row.Rescued, o.message, data)
	}
	return err
}

const (
	secondsPerDay = 24 * 60 * 60
	// maxSeconds is the last whose microseconds fit a long.
	maxSeconds = (1<<63-1)/1_000_000 - 1
	maxNanos   = 999_999_999
	maxYear    = 9999
)

func within(n, low, high int64) bool { return low <= n && n <= high }

func (o *op) storeTime(row *cell.Row, p *parts, columns []*column.Vector, slot int) (ok bool) {
	switch n := &p.numbers; o.code {
	case opTimestamp:
		if ok = within(n[1], -maxSeconds, maxSeconds) && within(n[2], 0, maxNanos); ok {
			row.Instant(o.to, columns, slot, time.Unix(n[1], n[2]))
		}
	case opDate:
		day := time.Date(int(n[1]), time.Month(n[2]), int(n[3]), 0, 0, 0, 0, time.UTC)
		if ok = within(n[1], 1, maxYear) && within(n[2], 1, 12) && within(n[3], 1, 31) && int64(day.Day()) == n[3]; ok {
			columns[o.column].AppendInt(day.Unix() / secondsPerDay)
		}
	default:
		if ok = within(n[1], 0, 24) && within(n[2], 0, 59) && within(n[3], 0, 59) && within(n[4], 0, maxNanos); ok {
			row.Integer(o.to, columns, slot, ((n[1]*60+n[2])*60+n[3])*int64(time.Second)+n[4])
		}
	}
	return ok
}
