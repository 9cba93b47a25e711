// Package columntest makes seeded random schemas and rows for property tests.
// Rows are ordinary values, in the forms that column.Vector.Value gives.
package columntest

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"tarn/internal/column"
)

// Row is one row, by column name.
type Row = map[string]any

var leafKinds = []column.Kind{
	column.Boolean, column.Int, column.Long, column.Float, column.Double, column.Date,
	column.Timestamp, column.TimestampTZ, column.Decimal, column.String, column.String, column.Binary,
}

// Generator draws schemas and rows. Each field keeps its own habits, so that every encoding is met.
type Generator struct {
	*rand.Rand
	habits map[int]*habit
}

type pattern int

const (
	constant pattern = iota
	fewValues
	counting
	smallRange
	anything
	fewThenAnything
	patterns
)

type habit struct {
	pattern pattern
	nulls   float64
	base    uint64
	drawn   uint64
	padding string
}

// NewGenerator returns the generator of a seed.
func NewGenerator(seed int) *Generator {
	return &Generator{Rand: rand.New(rand.NewPCG(uint64(seed), 0)), habits: map[int]*habit{}}
}

func pick[T any](g *Generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// Schema draws a schema nested up to depth levels.
func (g *Generator) Schema(depth int) column.Schema {
	var schema column.Schema
	schema.Fields = g.members(&schema, depth)
	return schema
}

// WideSchema is Schema with at least this many top-level columns, whose ids are above lastID.
func (g *Generator) WideSchema(depth, columns, lastID int) column.Schema {
	schema := column.Schema{LastID: lastID}
	for len(schema.Fields) < columns {
		schema.Fields = append(schema.Fields, g.members(&schema, depth)...)
	}
	return schema
}

func (g *Generator) members(schema *column.Schema, depth int) []column.Field {
	members := make([]column.Field, 1+g.IntN(4))
	for i := range members {
		members[i] = g.field(schema, "", depth)
	}
	return members
}

func (g *Generator) field(schema *column.Schema, name string, depth int) column.Field {
	field := column.Field{ID: schema.NextID(), Name: name, Kind: pick(g, leafKinds...)}
	if name == "" {
		field.Name = fmt.Sprint(pick(g, "f", "$$f-", "é "), field.ID)
	}
	if depth > 0 && g.IntN(2) == 0 {
		field.Kind = pick(g, column.Struct, column.List, column.Map)
	}
	switch field.Kind {
	case column.Decimal:
		field.Precision = pick(g, 1, 9, 10, 18, 19, 38, 1+g.IntN(38))
		field.Scale = g.IntN(field.Precision + 1)
	case column.Struct:
		field.Fields = g.members(schema, depth-1)
	case column.List:
		field.Fields = []column.Field{g.field(schema, "element", depth-1)}
	case column.Map:
		key := column.Field{ID: schema.NextID(), Name: "key", Kind: pick(g, column.String, column.Int), Required: true}
		field.Fields = []column.Field{key, g.field(schema, "value", depth-1)}
	default:
	}
	return field
}

// Evolve returns a newer schema, with members added and numbers widened at any depth.
func (g *Generator) Evolve(old column.Schema) column.Schema {
	schema := old.Clone()
	root := column.Field{Kind: column.Struct, Fields: schema.Fields}
	g.evolve(&schema, &root)
	schema.Fields = root.Fields
	return schema
}

func (g *Generator) evolve(schema *column.Schema, field *column.Field) {
	for i := range field.Fields {
		g.evolve(schema, &field.Fields[i])
	}
	if g.IntN(2) == 0 {
		return
	}
	switch field.Kind {
	case column.Int:
		field.Kind = column.Long
	case column.Float:
		field.Kind = column.Double
	case column.Decimal:
		field.Precision += g.IntN(39 - field.Precision)
	case column.Struct:
		field.Fields = append(field.Fields, g.field(schema, "", 1))
		g.Shuffle(len(field.Fields), func(i, j int) { field.Fields[i], field.Fields[j] = field.Fields[j], field.Fields[i] })
	default:
	}
}

// Rows draws rows of a schema.
func (g *Generator) Rows(schema column.Schema, count int) []Row {
	rows := make([]Row, count)
	for i := range rows {
		rows[i] = g.row(schema.Fields)
	}
	return rows
}

func (g *Generator) row(fields []column.Field) Row {
	row := make(Row, len(fields))
	for i := range fields {
		row[fields[i].Name] = g.value(&fields[i])
	}
	return row
}

func (g *Generator) habitOf(field *column.Field) *habit {
	h := g.habits[field.ID]
	if h == nil {
		h = &habit{
			pattern: pattern(g.IntN(int(patterns))), nulls: pick(g, 0, 0, 0, 0.01, 0.3, 0.3, 0.95, 1), base: g.Uint64() >> g.IntN(64),
			padding: strings.Repeat(pick(g, "x", "é", "\U0010FFFF", "\uD7FF"), pick(g, 0, 0, 0, 3, 12, 40)),
		}
		g.habits[field.ID] = h
	}
	return h
}

func (g *Generator) value(field *column.Field) any {
	h := g.habitOf(field)
	if !field.Required && g.Float64() < h.nulls {
		return nil
	}
	switch field.Kind {
	case column.Struct:
		return g.row(field.Fields)
	case column.List:
		elements := make([]any, g.length(h))
		for i := range elements {
			elements[i] = g.value(&field.Fields[0])
		}
		return elements
	case column.Map:
		entries := []column.Entry{}
		for range g.length(h) {
			key := g.value(&field.Fields[0])
			if !slices.ContainsFunc(entries, func(e column.Entry) bool { return e.Key == key }) {
				entries = append(entries, column.Entry{Key: key, Value: g.value(&field.Fields[1])})
			}
		}
		return entries
	default:
		return leafValue(field, h, g.number(h))
	}
}

func (g *Generator) length(h *habit) int {
	if h.pattern <= fewValues {
		return 1 + g.IntN(2)
	}
	return g.IntN(4)
}

func (g *Generator) number(h *habit) uint64 {
	h.drawn++
	switch {
	case h.pattern == constant:
		return h.base
	case h.pattern == fewValues, h.pattern == fewThenAnything && h.drawn < 40_000:
		return g.Uint64N(1+h.base%700) - h.base%3
	case h.pattern == counting:
		return h.base + h.drawn*(1+h.base%300)
	case h.pattern == smallRange:
		return g.Uint64N(1 << (16 + h.base%24))
	default:
		return g.Uint64()
	}
}

var oddFloats = []float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN()}

func leafValue(field *column.Field, h *habit, n uint64) any {
	switch field.Kind {
	case column.Boolean:
		return n&1 == 1
	case column.Int:
		return int64(int32(n))
	case column.Float, column.Double:
		value := float64(int64(n)) / 100
		if h.base%2 == 0 && n%97 < uint64(len(oddFloats)) {
			value = oddFloats[n%97]
		}
		if field.Kind == column.Float {
			return float64(float32(value))
		}
		return value
	case column.Date:
		return time.Unix(int64(n)%100_000*secondsPerDay, 0).UTC()
	case column.Timestamp, column.TimestampTZ:
		return time.UnixMicro(int64(n) % (1 << 52)).UTC()
	case column.Decimal:
		unscaled := new(big.Int).Exp(big.NewInt(int64(n)), big.NewInt(int64(1+h.base%2*2)), nil)
		return column.FormatDecimal(twosComplement(unscaled.Rem(unscaled, powerOfTen(field.Precision))), field.Scale)
	case column.String:
		return text(h, n)
	case column.Binary:
		return []byte(strings.NewReplacer("x", "\xff", "0", "\x00").Replace(text(h, n)))
	default:
		return int64(n)
	}
}

func text(h *habit, n uint64) string {
	switch h.base % 4 {
	case 0:
		return fmt.Sprintf("%s%016x", h.padding, n)
	case 1:
		return fmt.Sprintf("%016x%s", n, h.padding)
	case 2:
		return h.padding + strings.TrimLeft(fmt.Sprint(n), "01")
	default:
		return fmt.Sprint(int64(n), h.padding)
	}
}
