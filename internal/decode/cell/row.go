// Package cell holds what the formats' decoders share while they write one
// row: its limits, its rescued values, and the conversions of logical types.
package cell

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"

	"tarn/internal/column"
)

// Limits on one key or value.
const (
	// MaxDepth bounds nesting.
	MaxDepth = 256
	// A record may fill baseCells cells, and cellsPerByte more for each of its bytes.
	baseCells    = 1 << 21
	cellsPerByte = 8
)

// ErrNeedsColumns means that the table's schema must evolve before it can hold the record.
var ErrNeedsColumns = errors.New("the record needs columns that the table lacks")

// Faults of a record that every format can have.
var (
	ErrShort    = errors.New("the data ends before the value does")
	ErrNotUTF8  = errors.New("a string is not valid UTF-8")
	ErrTooDeep  = fmt.Errorf("values nest more than %d deep", MaxDepth)
	ErrTooLarge = fmt.Errorf("it expands to more than %d values and %d for each of its bytes", baseCells, cellsPerByte)
)

// Program decodes one writer's values into columns of one schema.
type Program interface {
	// Decode writes data to slot of the columns. Any error but ErrNeedsColumns is the data's
	// fault, quotes none of it, and leaves the caller to roll the row back.
	Decode(row *Row, data []byte, columns []*column.Vector, slot int) error
}

// Row is the state of the key or value that is being decoded.
type Row struct {
	// Rescued is JSON that mirrors the record, with only the values that their columns cannot hold.
	// A value's decoder appends it, and on the way out each container calls Label and Close.
	Rescued []byte
	// NeedsRaw says that the record holds something that neither columns nor Rescued do.
	NeedsRaw bool
	// Inlined counts the structs that were present and bound inline.
	Inlined int

	cells   int
	scratch []byte
	number  big.Int
	hashes  []uint64
}

// Reset starts on a key or value of this many bytes.
func (r *Row) Reset(size int) {
	r.Rescued, r.NeedsRaw, r.Inlined = r.Rescued[:0], false, 0
	r.cells = baseCells + cellsPerByte*size
}

// Spend accounts for count values of this width, and reports whether the record is still within its limit.
func (r *Row) Spend(count, width int) bool {
	if count > r.cells {
		return false
	}
	r.cells -= count * width
	return r.cells >= 0
}

// BeginStruct starts a struct in the column with this index, which must be at slot, and returns where its members go.
func (r *Row) BeginStruct(index int, columns []*column.Vector, slot int) ([]*column.Vector, int) {
	if index < 0 {
		r.Inlined++
		return columns, slot
	}
	return columns[index].Children, columns[index].BeginStruct()
}

// Label makes what was rescued since mark, if anything, the member of an object with this name.
func Label[Name string | []byte](r *Row, mark int, name Name) {
	if len(r.Rescued) != mark {
		r.label(mark, []byte(name))
	}
}

// LabelIndex is Label for a list's element.
func (r *Row) LabelIndex(mark, index int) {
	if len(r.Rescued) != mark {
		r.label(mark, []byte(strconv.Itoa(index)))
	}
}

func (r *Row) label(mark int, name []byte) {
	r.scratch = append(AppendQuoted(append(r.scratch[:0], ','), name), ':')
	r.Rescued = slices.Insert(r.Rescued, mark, r.scratch...)
}

// Close makes the members labelled since mark, if any, an object.
func (r *Row) Close(mark int) {
	if len(r.Rescued) != mark {
		r.Rescued[mark] = '{'
		r.Rescued = append(r.Rescued, '}')
	}
}
