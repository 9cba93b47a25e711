package decode

import (
	"errors"
	"fmt"

	"tarn/internal/column"
	"tarn/internal/decode/avro"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/json"
	"tarn/internal/decode/protobuf"
	"tarn/internal/decode/shape"
	"tarn/internal/registry"
)

// compiler is a parsed schema of any format.
type compiler interface {
	Shape() *shape.Type
	Compile(to *shape.Binding) cell.Program
}

// writer is one type that producers write keys or values in, with the programs compiled for it.
type writer struct {
	compiler
	// isJSON says that the values are JSON text, and untyped that the schema leaves their types to inference.
	isJSON, untyped bool

	// table holds the program for each side, for the Decoder's schema of that generation.
	table [2]bound
	// alone decodes one value by itself.
	alone *Payload
}

type bound struct {
	generation int
	program    cell.Program
	// err is why there is no program.
	err error
	// beside decodes a key into only the columns that the value left null.
	beside *besideValue
}

// writers is a parsed schema: one writer, or for Protobuf one for each message.
type writers struct {
	// only is the writer of data that names no message.
	only *writer
	// message returns the writer of the message that data starts by naming, and the rest of data.
	message func(data []byte) (*writer, []byte, error)
	// err is why the schema cannot be used.
	err error
}

func parse(source *registry.Schema) *writers {
	switch source.Format {
	case registry.Avro:
		schema, err := avro.Parse(source)
		return &writers{only: &writer{compiler: schema}, err: err}
	case registry.JSON:
		schema, err := json.ParseSchema(source)
		untyped := err == nil && schema.Shape().Logical == shape.JSONText
		return &writers{only: &writer{compiler: schema, isJSON: true, untyped: untyped}, err: err}
	case registry.Protobuf:
		return parseProtobuf(source)
	default:
		return &writers{err: fmt.Errorf("the schema's type %q is not AVRO, PROTOBUF or JSON", source.Format)}
	}
}

func parseProtobuf(source *registry.Schema) *writers {
	file, err := protobuf.Parse(source)
	if err != nil {
		return &writers{err: err}
	}
	first := file.First()
	parsed := &writers{only: &writer{compiler: first}}
	others := map[*protobuf.Message]*writer{}
	parsed.message = func(data []byte) (*writer, []byte, error) {
		message, rest, err := file.Indexed(data)
		if err != nil || message == first {
			return parsed.only, rest, err
		}
		if others[message] == nil {
			others[message] = &writer{compiler: message}
		}
		return others[message], rest, nil
	}
	return parsed
}

// Columns returns the columns that a schema's values have, under the writer's own names,
// or why it does not parse. A Protobuf schema's are those of its first message.
func Columns(source *registry.Schema) (column.Schema, error) {
	parsed := parse(source)
	if parsed.err != nil {
		return column.Schema{}, parsed.err
	}
	merged, err := shape.Merge(column.Schema{}, parsed.only.Shape(), shape.Rules{Side: shape.Value, Verbatim: true})
	if fields := merged.Schema.Fields; len(fields) == 1 && fields[0].Kind == column.Struct {
		merged.Schema.Fields = fields[0].Fields
	}
	return merged.Schema, err
}

// decodeAlone decodes a value into columns of its own.
func (w *writer) decodeAlone(data []byte) (*Payload, error) {
	if w.alone == nil {
		merged, err := shape.Merge(column.Schema{}, w.Shape(), shape.Rules{Side: shape.Value, Verbatim: true})
		if err != nil {
			return nil, err
		}
		w.alone = newPayload(&merged, w.Compile(&merged.Binding))
	}
	return w.alone, w.alone.decode(data)
}

var errNoRegistry = errors.New("it names a registered schema, but no schema registry is configured")
