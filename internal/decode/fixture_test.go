package decode_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/avro"

	"tarn/internal/column"
	"tarn/internal/decode"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/record"
	"tarn/internal/registry"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rounds is how many seeds a property test tries: TARN_ROUNDS, or else a quick run.
func rounds(quick int) int {
	if n, err := strconv.Atoi(os.Getenv("TARN_ROUNDS")); err == nil {
		return n
	}
	return quick
}

// table drives a decoder as a shard does.
type table struct {
	testing.TB
	server   *schemaregistry.Server
	options  decode.Options
	decoder  *decode.Decoder
	batch    *column.Batch
	replaced []decode.Replacement
	subjects int
}

func newTable(tb testing.TB, options decode.Options) *table {
	t := &table{TB: tb, server: schemaregistry.ForTest(tb)}
	options.Topic = "orders"
	options.Registry = must(registry.New(registry.Options{URL: t.server.URL()}))
	t.restart(options)
	t.empty()
	return t
}

func (t *table) restart(options decode.Options) { t.options, t.decoder = options, decode.New(options) }

func (t *table) empty() { t.batch = column.NewBatch(decode.InitialSchema(false)) }

// add appends records, evolving the schema as they need, and stops at the first error.
func (t *table) add(records ...record.Record) error {
	t.Helper()
	evolved := false
	for i := 0; i < len(records); {
		rows := t.batch.Rows()
		err := t.decoder.Append(t.Context(), t.batch, &records[i])
		switch {
		case err == nil:
			i++
		case t.batch.Rows() != rows:
			t.Fatalf("a record that failed with %v left a row", err)
		case !errors.Is(err, decode.ErrNeedsColumns):
			return err
		case evolved:
			t.Fatalf("record %d still needs columns after Evolve: %s", i, t.columns())
		default:
			evolved = true
			t.evolve(records[i:])
		}
	}
	return nil
}

func (t *table) evolve(records []record.Record) {
	t.Helper()
	evolution := must(t.decoder.Evolve(t.Context(), t.batch.Schema, records))
	if !evolution.Changed {
		t.Fatalf("Append needs columns that Evolve does not add to %s", t.columns())
	}
	// Tables store their schemas as JSON.
	var stored column.Schema
	if err := json.Unmarshal(must(json.Marshal(evolution.Schema)), &stored); err != nil {
		t.Fatal(err)
	}
	wider := column.NewBatch(stored)
	// Rewriting the rows of a replaced column is the lake's job.
	if len(evolution.Replaced) == 0 {
		wider.AppendRows(t.batch, 0, t.batch.Rows())
	}
	t.batch, t.replaced = wider, append(t.replaced, evolution.Replaced...)
}

// put appends values in one batch.
func (t *table) put(values ...[]byte) {
	t.Helper()
	records := make([]record.Record, len(values))
	for i, value := range values {
		records[i].Value = value
	}
	t.mustAdd(records...)
}

func (t *table) mustAdd(records ...record.Record) {
	t.Helper()
	if err := t.add(records...); err != nil {
		t.Fatal(err)
	}
}

func (t *table) putJSON(texts ...string) {
	t.Helper()
	var values [][]byte
	for _, text := range texts {
		values = append(values, []byte(text))
	}
	t.put(values...)
}

func (t *table) wantBad(value []byte, cause string) {
	t.Helper()
	before := t.columns()
	err := t.add(record.Record{Value: value})
	if bad, ok := errors.AsType[*decode.BadRecordError](err); !ok || !strings.Contains(bad.Cause, cause) {
		t.Errorf("%.60q gave %v, want a bad record that says %q", value, err, cause)
	}
	if after := t.columns(); after != before {
		t.Errorf("a bad record changed the columns to %s", after)
	}
}

func (t *table) register(format, text string, references ...schemaregistry.Reference) schemaregistry.Version {
	t.Helper()
	t.subjects++
	return t.server.Register(t, "s"+strconv.Itoa(t.subjects), schemaregistry.Schema{Type: format, Text: text, References: references})
}

func framed(id int, payload ...byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), payload...)
}

// avro registers a schema and returns its serializer.
func (t *table) avro(text string) func(value any) []byte {
	t.Helper()
	id, schema := t.register(schemaregistry.Avro, text).ID, avro.MustParse(text)
	return func(value any) []byte { return must(schema.AppendEncode(framed(id), value)) }
}

func avroRecord(fields ...string) string {
	var list []string
	for i := 0; i < len(fields); i += 2 {
		list = append(list, fmt.Sprintf(`{"name":%q,"type":%s}`, fields[i], fields[i+1]))
	}
	return `{"type":"record","name":"R","fields":[` + strings.Join(list, ",") + `]}`
}

type object = map[string]any

// columns describes the schema without its metadata columns.
func (t *table) columns() string {
	var fields []column.Field
	for _, field := range t.batch.Schema.Fields {
		if field.ID > decode.InitialSchema(false).LastID {
			fields = append(fields, field)
		}
	}
	return describeFields(fields)
}

func describeFields(fields []column.Field) string {
	var parts []string
	for i := range fields {
		parts = append(parts, fields[i].Name+" "+describeType(&fields[i]))
	}
	return strings.Join(parts, ", ")
}

func describeType(field *column.Field) string {
	switch field.Kind {
	case column.Struct:
		return "{" + describeFields(field.Fields) + "}"
	case column.List:
		return "[" + describeType(&field.Fields[0]) + "]"
	case column.Map:
		return "<" + describeType(&field.Fields[0]) + ": " + describeType(&field.Fields[1]) + ">"
	default:
		return field.TypeName()
	}
}

func (t *table) wantColumns(want string) {
	t.Helper()
	if got := t.columns(); got != want {
		t.Errorf("columns are\n%s\nwant\n%s", got, want)
	}
}

// row returns a row without nulls, and without the metadata columns that every row has.
func (t *table) row(i int) object {
	row := t.batch.Row(i)
	for _, name := range []string{"topic", "partition", "headers", "leader-epoch", "offset", "timestamp", "timestamp-type", "raw-key"} {
		delete(row, "$$"+name)
	}
	return withoutNulls(row).(object)
}

func withoutNulls(value any) any {
	switch value := value.(type) {
	case object:
		for name, member := range value {
			if value[name] = withoutNulls(member); member == nil {
				delete(value, name)
			}
		}
	case []any:
		for i := range value {
			value[i] = withoutNulls(value[i])
		}
	case []column.Entry:
		for i := range value {
			value[i].Value = withoutNulls(value[i].Value)
		}
	}
	return value
}

// wantRows compares rows as JSON with sorted keys. Rescued values are shown as JSON, not as a string.
func (t *table) wantRows(want ...string) {
	t.Helper()
	if t.batch.Rows() != len(want) {
		t.Fatalf("there are %d rows, want %d", t.batch.Rows(), len(want))
	}
	for i := range want {
		row := t.row(i)
		if rescued, ok := row["$$rescued"].(string); ok {
			row["$$rescued"] = json.RawMessage(rescued)
		}
		if _, ok := row["$$raw-value"]; ok {
			row["$$raw-value"] = true
		}
		if got := string(must(json.Marshal(row))); got != want[i] {
			t.Errorf("row %d is\n%s\nwant\n%s", i, got, want[i])
		}
	}
}

func recordOf(value []byte) record.Record { return record.Record{Value: append([]byte{}, value...)} }
