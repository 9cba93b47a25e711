package parquet

import (
	"math"

	"tarn/internal/column"
)

// physical is one of Parquet's storage types.
type physical int

const (
	typeBoolean physical = 0
	typeInt32   physical = 1
	typeInt64   physical = 2
	typeFloat   physical = 4
	typeDouble  physical = 5
	typeBytes   physical = 6
	typeFixed   physical = 7
)

// Values of the format's other enumerations.
const (
	repetitionRequired = 0
	repetitionOptional = 1
	repetitionRepeated = 2

	encodingPlain      = 0
	encodingRLE        = 3
	encodingDeltas     = 5
	encodingDictionary = 8

	pageData       = 0
	pageDictionary = 2

	codecZstd = 6

	convertedUTF8            = 0
	convertedMap             = 1
	convertedList            = 3
	convertedDecimal         = 5
	convertedDate            = 6
	convertedTimestampMicros = 10

	logicalString    = 1
	logicalMap       = 2
	logicalList      = 3
	logicalDecimal   = 5
	logicalDate      = 6
	logicalTimestamp = 8
)

const (
	maxInt32Digits = 9
	maxInt64Digits = 18
	maxDigits      = 38
)

// physicalType gives a leaf's storage type, and the width of a value where that is fixed and whole bytes.
func physicalType(field *column.Field) (kind physical, width int) {
	switch field.Kind {
	case column.Boolean:
		return typeBoolean, 0
	case column.Int, column.Date:
		return typeInt32, 4
	case column.Long, column.Timestamp, column.TimestampTZ:
		return typeInt64, 8
	case column.Float:
		return typeFloat, 4
	case column.Double:
		return typeDouble, 8
	case column.Decimal:
		return decimalType(field.Precision)
	default:
		return typeBytes, 0
	}
}

// decimalType follows Iceberg, which wants the least storage that holds the digits and a sign.
func decimalType(precision int) (kind physical, width int) {
	switch {
	case precision <= maxInt32Digits:
		return typeInt32, 4
	case precision <= maxInt64Digits:
		return typeInt64, 8
	default:
		return typeFixed, int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
	}
}

// widens reports whether every value of from is also one of to, with the same form in a column.Vector.
func widens(from, to *column.Field) bool {
	switch {
	case from.Kind == column.Decimal && to.Kind == column.Decimal:
		return from.Scale == to.Scale && from.Precision <= to.Precision
	case from.Kind == column.Int && to.Kind == column.Long, from.Kind == column.Float && to.Kind == column.Double:
		return true
	default:
		return from.Kind == to.Kind
	}
}
