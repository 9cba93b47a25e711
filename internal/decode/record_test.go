package decode_test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"

	"tarn/internal/column"
	"tarn/internal/decode"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/record"
	"tarn/internal/registry"
)

func TestMetadataColumns(t *testing.T) {
	table := newTable(t, decode.Options{})
	table.mustAdd(
		record.Record{Partition: 3, Offset: 41, LeaderEpoch: 2, Timestamp: 1500, LogAppendTime: true, Key: []byte("k"), Value: []byte(`{"a":1}`),
			Headers: []record.Header{{Key: []byte("trace"), Value: []byte("x")}, {Key: []byte("none")}}},
		record.Record{Offset: 42, Timestamp: -1, Key: []byte{}},
	)
	for i, want := range []string{
		`{"$$headers":[{"key":"trace","value":"eA=="},{"key":"none","value":null}],"$$leader-epoch":2,"$$offset":41,"$$partition":3,"$$raw-key":"aw==",` +
			`"$$timestamp":"1970-01-01T00:00:01.5Z","$$timestamp-type":"LOG_APPEND_TIME","$$topic":"orders","a":1,"key":"aw=="}`,
		`{"$$headers":[],"$$leader-epoch":0,"$$offset":42,"$$partition":0,"$$raw-key":"","$$timestamp-type":"CREATE_TIME","$$topic":"orders","key":""}`,
	} {
		if got := string(must(json.Marshal(withoutNulls(table.batch.Row(i))))); got != want {
			t.Errorf("row %d is\n%s\nwant\n%s", i, got, want)
		}
	}
	if op := table.decoder.Change().Op; op != decode.Delete {
		t.Errorf("a tombstone's operation is %d", op)
	}
}

func TestPortableNames(t *testing.T) {
	table := newTable(t, decode.Options{})
	table.batch = column.NewBatch(decode.InitialSchema(true))
	table.putJSON(`{"cflt_metadata_offset":1}`)
	want := "key binary, value_cflt_metadata_offset long, cflt_metadata_topic string, cflt_metadata_partition int, cflt_metadata_headers <string: binary>, " +
		"cflt_metadata_leader_epoch int, cflt_metadata_offset long, cflt_metadata_timestamp timestamptz, cflt_metadata_timestamp_type string, " +
		"cflt_metadata_raw_key binary, cflt_metadata_raw_value binary, cflt_metadata_rescued string"
	if got := describeFields(table.batch.Schema.Fields); got != want {
		t.Errorf("the columns are %s", got)
	}
	if got := decode.Metadata(table.batch.Schema).Offset; got != table.batch.Column("cflt_metadata_offset").Field.ID {
		t.Errorf("the offset's id is %d", got)
	}
}

func TestHeadersThatNoMapHoldsAreRescued(t *testing.T) {
	table := newTable(t, decode.Options{})
	headers := []record.Header{{Key: []byte("h"), Value: []byte("1")}, {Key: []byte("h"), Value: []byte("2")}, {Key: []byte{0xff}}}
	table.mustAdd(record.Record{Value: []byte(`{"a":1}`), Headers: headers[:2]}, record.Record{Value: []byte(`{"a":"x"}`), Headers: headers[2:]})
	table.wantRows(`{"$$rescued":{"$$headers":[{"key":"h","value":"MQ=="},{"key":"h","value":"Mg=="}]},"a":1}`,
		`{"$$rescued":{"a":"x","$$headers":[{"key_base64":"/w=="}]}}`)
	if got := string(must(json.Marshal(table.batch.Row(0)["$$headers"]))); got != `[{"key":"h","value":"Mg=="}]` {
		t.Errorf("the headers are %s", got)
	}
}

func TestKeyColumns(t *testing.T) {
	table := newTable(t, decode.Options{})
	value := table.avro(avroRecord("id", `"long"`, "key", `"string"`))(object{"id": 2, "key": "v"})
	repeated := table.avro(avroRecord("id", `"long"`))(object{"id": 1})
	for _, c := range []struct {
		key                     []byte
		columns, row, tombstone string
	}{
		{[]byte("text"), "key_key binary, id long, key string", `{"id":2,"key":"v","key_key":"dGV4dA=="}`, `{"key_key":"dGV4dA=="}`},
		{table.avro(`"int"`)(7), "key_key int, id long, key string", `{"id":2,"key":"v","key_key":7}`, `{"key_key":7}`},
		{repeated, "id long, key string", `{"id":2,"key":"v"}`, `{"id":1}`},
		{table.protobuf(proto3 + `message K { int64 id = 1; string shop = 2; }`)(`id: 1`), "key_id long, shop string, id long, key string", `{"id":2,"key":"v","key_id":1,"shop":""}`, `{"key_id":1,"shop":""}`},
		{table.avro(avroRecord("id", `"string"`))(object{"id": "a"}), "key_id string, id long, key string", `{"id":2,"key":"v","key_id":"a"}`, `{"key_id":"a"}`},
	} {
		table.empty()
		table.mustAdd(record.Record{Key: c.key, Value: value}, record.Record{Key: c.key})
		table.wantColumns(c.columns)
		table.wantRows(c.row, c.tombstone)
	}
	table.empty()
	table.mustAdd(record.Record{Key: repeated})
	table.mustAdd(record.Record{Key: repeated, Value: value})
	table.wantColumns("id long, key string")
}

// front puts a handler of the test's before the table's registry, and counts the requests.
func (t *table) front(intercept func(http.ResponseWriter) bool) *atomic.Int64 {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1); !intercept(w) {
			t.server.Handler().ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	t.options.Registry = must(registry.New(registry.Options{URL: server.URL}))
	t.restart(t.options)
	return &requests
}

func TestBinaryKeysThatLookFramedStayBytes(t *testing.T) {
	table := newTable(t, decode.Options{})
	id := table.register(schemaregistry.Avro, avroRecord("other", `"string"`)).ID
	requests := table.front(func(http.ResponseWriter) bool { return false })
	records := []record.Record{{Key: framed(id, 0x7f, 0, 0)}, {Key: framed(999, 0, 0, 0)}, {Key: binary.BigEndian.AppendUint64(nil, 5)}}
	for i := range uint64(500) {
		records = append(records, record.Record{Key: binary.BigEndian.AppendUint64(nil, 1<<52+i<<32)})
	}
	table.mustAdd(records...)
	table.wantColumns("key binary")
	if n := requests.Load(); n > 100 {
		t.Errorf("%d keys took %d requests", len(records), n)
	}
}

func TestAnOutageIsNoBadRecord(t *testing.T) {
	table := newTable(t, decode.Options{})
	key, value := table.avro(`"string"`)("k"), table.avro(avroRecord("n", `"int"`))(object{"n": 1})
	var status atomic.Int64
	table.front(func(w http.ResponseWriter) bool {
		if code := int(status.Load()); code != 0 {
			http.Error(w, "no backend", code)
		}
		return status.Load() != 0
	})
	for _, code := range []int64{503, 404, 401, 200} {
		status.Store(code)
		for _, rec := range []record.Record{{Value: value}, {Key: key}} {
			err := table.add(rec)
			_, evolveErr := table.decoder.Evolve(t.Context(), table.batch.Schema, []record.Record{rec})
			if _, bad := errors.AsType[*decode.BadRecordError](err); err == nil || bad || evolveErr == nil {
				t.Errorf("HTTP %d gave %v and %v", code, err, evolveErr)
			}
		}
	}
	status.Store(0)
	table.mustAdd(record.Record{Key: key, Value: value})
	table.wantRows(`{"key":"k","n":1}`)
}

func TestSchemasNamedInHeaders(t *testing.T) {
	table := newTable(t, decode.Options{})
	header := func(name string, version schemaregistry.Version, indexes ...byte) record.Header {
		guid := uuid.MustParse(version.GUID)
		return record.Header{Key: []byte(name), Value: slices.Concat([]byte{1}, guid[:], indexes)}
	}
	messages := table.register(schemaregistry.Protobuf, proto3+`message A { int32 a = 1; } message B { int32 b = 1; }`)
	key := header("__key_schema_id", table.register(schemaregistry.Avro, `"int"`))
	table.mustAdd(
		record.Record{Key: wire(0), Value: []byte{8, 5}, Headers: []record.Header{key, header("__value_schema_id", messages, 2, 2)}},
		record.Record{Value: []byte{}, Headers: []record.Header{key, header("__value_schema_id", messages, 0)}},
		record.Record{Value: []byte{8, 6}, Headers: []record.Header{{Key: []byte("__value_schema_id"), Value: framed(messages.ID, 0)}}},
		record.Record{Value: append(header("", messages, 0).Value, 8, 7)},
	)
	table.wantRows(`{"b":5,"key":0}`, `{"a":0}`, `{"a":6}`, `{"a":7}`)
}

func TestAPinnedSchemaTypesValuesWithNoID(t *testing.T) {
	text := avroRecord("a", `["null","int"]`, "b", `"int"`, "c", `"int"`, "d", `"int"`, "e", `"int"`)
	table := newTable(t, decode.Options{Pinned: &registry.Schema{Format: registry.Avro, Text: text}})
	registered := table.avro(avroRecord("a", `"int"`))(object{"a": 9})
	// The second and third start like the ids 1, which is registered, and 2, which is not.
	table.put(wire(1, 1, 2, 3, 4, 5), wire(0, 0, 0, 0, -1), wire(0, 0, 0, 0, 1), registered)
	table.wantRows(`{"a":1,"b":2,"c":3,"d":4,"e":5}`, `{"b":0,"c":0,"d":0,"e":-1}`, `{"b":0,"c":0,"d":0,"e":1}`, `{"a":9}`)
}

func TestCausesQuoteNoData(t *testing.T) {
	table := newTable(t, decode.Options{})
	id := table.register(schemaregistry.Avro, avroRecord("m", `{"type":"map","values":"string"}`)).ID
	for _, value := range [][]byte{[]byte(`{"secret":secret}`), []byte("\x01secret secret secret"), framed(id, wire(1, "secret", "secret\xff", 0)...)} {
		bad, ok := errors.AsType[*decode.BadRecordError](table.add(recordOf(value)))
		if !ok || strings.Contains(bad.Cause, "secret") || strings.Contains(bad.Cause, "7365") {
			t.Errorf("%q gave %v", value, bad)
		}
	}
}
