package avro

import (
	"math"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
)

// This file is run's twin for many values at once. It leaves the rarer types to run.

const zigzag = true

// DecodeRun implements cell.RunProgram.
func (p *program) DecodeRun(r *cell.Run, values []*cell.Cursor, columns []*column.Vector, slot int) bool {
	return runColumns(r, p.ops, values, columns, slot, 0) && cell.Finished(values)
}

func runColumns(r *cell.Run, ops []op, values []*cell.Cursor, columns []*column.Vector, slot, depth int) bool {
	for i := range ops {
		var ok bool
		switch o := &ops[i]; {
		case o.code == opRecord && o.column == shape.Inline && !o.tagged:
			ok = runColumns(r, o.ops, values, columns, slot, depth)
		case o.takesRuns():
			columns[o.column].Seek(slot)
			ok = o.fill(r, values, columns[o.column], depth)
		default:
			ok = runEach(r, ops[i:i+1], values, columns, slot)
		}
		if !ok {
			return false
		}
	}
	return true
}

func (o *op) takesRuns() bool {
	isMillis := o.code == opLogicalInteger && o.node.wire == wireLong && o.to.Type.Logical == shape.Millis
	return o.column >= 0 && (o.code <= opEnum || o.code == opRecord || isMillis)
}

func runEach(r *cell.Run, ops []op, values []*cell.Cursor, columns []*column.Vector, slot int) bool {
	for i, c := range values {
		if c.At > c.End {
			return false
		}
		var err error
		if c.At, err = run(&r.Row, ops, c.Data[:c.End], c.At, columns, slot+i); err != nil {
			return false
		}
	}
	return true
}

// fill writes the next field of each value to v.
func (o *op) fill(r *cell.Run, values []*cell.Cursor, v *column.Vector, depth int) bool {
	valid := cell.AllPresent(len(values))
	if o.tagged {
		var ok bool
		if valid, values, ok = o.present(r.Subset(depth), values); !ok {
			return false
		}
	}
	switch numbers := r.Numbers[:len(values)]; o.code {
	case opRecord:
		return runColumns(r, o.ops, values, v.Children, v.BeginStructs(valid, len(values)), depth+1)
	case opString, opBytes:
		return cell.Lengths(numbers, values, zigzag) && cell.Strings(v, valid, values, numbers, o.code == opString)
	case opEnum:
		if !cell.Lengths(numbers, values, zigzag) || !within(numbers, 0, int64(len(o.node.Symbols))-1) {
			return false
		}
		ends := v.ExtendOffsets(valid, len(values))
		for i, index := range numbers {
			v.Bytes = append(v.Bytes, o.node.Symbols[index]...)
			ends[i] = int32(len(v.Bytes))
		}
		return true
	default:
		return o.numbers(v.ExtendNumbers(valid, len(values)), values)
	}
}

// present reads each value's branch of a union with null, and returns those that are not null.
func (o *op) present(subset *cell.Subset, values []*cell.Cursor) (valid []byte, present []*cell.Cursor, ok bool) {
	count, valid := 0, subset.Valid[:len(values)]
	for i, c := range values {
		if c.At >= len(c.Data) {
			return nil, nil, false
		}
		tag := int16(c.Data[c.At])
		c.At++
		if int(tag-o.nullTag)*int(tag-o.valueTag) != 0 { // one test, since nulls cannot be predicted
			return nil, nil, false
		}
		var has byte
		if tag == o.valueTag {
			has = 1
		}
		valid[i], subset.Present[uint(count)%cell.MaxRun] = has, c
		count += int(has)
	}
	return valid, subset.Present[:count], true
}

func (o *op) numbers(out []int64, values []*cell.Cursor) bool {
	switch o.code {
	case opLong:
		return cell.Varints(out, values, zigzag)
	case opInt:
		return cell.Varints(out, values, zigzag) && within(out, math.MinInt32, math.MaxInt32)
	case opDouble:
		return cell.Fixed64(out, values)
	case opFloat:
		return cell.Floats(out, values)
	case opBoolean:
		for i, c := range values {
			if c.At >= len(c.Data) || c.Data[c.At] > 1 {
				return false
			}
			out[i] = int64(c.Data[c.At])
			c.At++
		}
		return true
	default:
		const microsPerMilli = 1000
		ok := cell.Varints(out, values, zigzag) && within(out, math.MinInt64/microsPerMilli, math.MaxInt64/microsPerMilli)
		for i := range out {
			out[i] *= microsPerMilli
		}
		return ok
	}
}

func within(numbers []int64, low, high int64) bool {
	for _, n := range numbers {
		if n < low || n > high {
			return false
		}
	}
	return true
}
