// Package shape describes a writer's schema in the terms of the column model,
// whatever its format, and merges it into a table's schema.
package shape

import (
	"strconv"

	"tarn/internal/column"
)

// Limits on the columns that one writer's schema gives. Records past them are kept as JSON text.
const (
	MaxDepth   = 32
	MaxColumns = 5000
)

// MaxPrecision is the most digits that a decimal column holds.
const MaxPrecision = 38

// Logical says how a value on the wire becomes its column's value.
type Logical uint8

// The conversions.
const (
	Plain           Logical = iota
	Millis                  // a timestamp in milliseconds
	Nanos                   // a timestamp to the nanosecond, whose last three digits get a column beside it
	ISOInstant              // a timestamp as RFC 3339 text
	TimeMillis              // a time of day, kept as text
	TimeMicros              // likewise
	TimeNanos               // likewise
	Unscaled                // a decimal as two's complement bytes, kept as a decimal or as text
	VariableDecimal         // a decimal that carries its own scale, kept as text
	JSONText                // anything, kept as JSON
)

// Type is a writer's type. The zero Type has only null values, and gets no column.
type Type struct {
	Kind      column.Kind
	Logical   Logical
	Precision int
	Scale     int
	// Oneof marks a struct that only groups fields of its parent, of which at most one is set.
	Oneof bool
	// Members holds a struct's members, a list's element, or a map's key and value.
	Members []Member
}

// Member is a writer's field.
type Member struct {
	Name string
	Doc  string
	// Aliases are the field's former names.
	Aliases []string
	// Number, where the format has one, identifies the field whatever it is called.
	Number string
	Type   Type
}

// Text is the type of values that are kept as JSON.
func Text() Type { return Type{Kind: column.String, Logical: JSONText} }

// ListOf returns the type of a list.
func ListOf(element Type) Type {
	return Type{Kind: column.List, Members: []Member{{Name: "element", Type: element.orString()}}}
}

// MapOf returns the type of a map.
func MapOf(key, value Type) Type {
	return Type{Kind: column.Map, Members: []Member{{Name: "key", Type: key}, {Name: "value", Type: value.orString()}}}
}

func (t Type) orString() Type {
	if t.Kind == "" {
		t.Kind = column.String
	}
	return t
}

// Decimal returns the type of a decimal: text, where no decimal column could hold it.
func Decimal(precision, scale int) Type {
	precision = max(precision, scale, 1)
	if precision > MaxPrecision || scale < 0 {
		return Type{Kind: column.String, Logical: Unscaled, Scale: scale}
	}
	return Type{Kind: column.Decimal, Logical: Unscaled, Precision: precision, Scale: scale}
}

// Named returns the type for one of Kafka Connect's or Debezium's names, if carrier is what that name is written as.
func Named(name string, carrier column.Kind, parameters map[string]any) (Type, bool) {
	if name == "org.apache.kafka.connect.data.Decimal" && carrier == column.Binary {
		scale, hasScale := IntParameter(parameters, "scale")
		precision, hasPrecision := IntParameter(parameters, "connect.decimal.precision")
		if !hasPrecision {
			precision = MaxPrecision
		}
		return Decimal(precision, scale), hasScale
	}
	if carrier == column.Int {
		carrier = column.Long
	}
	named, ok := namedTypes[name]
	return Type{Kind: named.kind, Logical: named.logical}, ok && named.carrier == carrier
}

// IntParameter reads one of Kafka Connect's schema parameters, which are strings, as a number.
func IntParameter(parameters map[string]any, name string) (int, bool) {
	text, _ := parameters[name].(string)
	n, err := strconv.ParseInt(text, 10, 32)
	return int(n), err == nil
}

var namedTypes = map[string]struct {
	carrier, kind column.Kind
	logical       Logical
}{
	"org.apache.kafka.connect.data.Date":      {column.Long, column.Date, Plain},
	"org.apache.kafka.connect.data.Time":      {column.Long, column.String, TimeMillis},
	"org.apache.kafka.connect.data.Timestamp": {column.Long, column.TimestampTZ, Millis},
	"io.debezium.time.Date":                   {column.Long, column.Date, Plain},
	"io.debezium.time.Time":                   {column.Long, column.String, TimeMillis},
	"io.debezium.time.MicroTime":              {column.Long, column.String, TimeMicros},
	"io.debezium.time.NanoTime":               {column.Long, column.String, TimeNanos},
	"io.debezium.time.Timestamp":              {column.Long, column.Timestamp, Millis},
	"io.debezium.time.MicroTimestamp":         {column.Long, column.Timestamp, Plain},
	"io.debezium.time.NanoTimestamp":          {column.Long, column.Timestamp, Nanos},
	"io.debezium.time.ZonedTimestamp":         {column.String, column.TimestampTZ, ISOInstant},
	"io.debezium.data.VariableScaleDecimal":   {column.Struct, column.String, VariableDecimal},
}

// Expansion keeps a schema's tree of columns finite while a format unfolds its named types into it.
type Expansion[Named comparable] struct {
	open    map[Named]bool
	depth   int
	columns int
}

// Nested returns what expand makes of a type with this many members, or Text at a point of recursion or past a limit.
func (e *Expansion[Named]) Nested(named Named, members int, expand func() Type) Type {
	if e.open[named] || e.depth >= MaxDepth || (e.depth > 0 && e.columns+members > MaxColumns) {
		return Text()
	}
	if e.open == nil {
		e.open = map[Named]bool{}
	}
	e.open[named] = true
	e.depth++
	e.columns += members
	expanded := expand()
	e.depth--
	delete(e.open, named)
	return expanded
}
