package decode_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"tarn/internal/decode"
	"tarn/internal/decode/protobuf"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/registry"
)

const proto3 = `syntax = "proto3"; `

func link(text string) protoreflect.FileDescriptor {
	return must(protobuf.Link(&registry.Schema{Text: text}))
}

func marshalText(descriptor protoreflect.MessageDescriptor, text string) []byte {
	message := dynamicpb.NewMessage(descriptor)
	if err := prototext.Unmarshal([]byte(text), message); err != nil {
		panic(err)
	}
	return must(proto.MarshalOptions{Deterministic: true}.Marshal(message))
}

// protobuf registers a schema and returns a serializer of its first message. Several parts are concatenated.
func (t *table) protobuf(text string) func(parts ...string) []byte {
	t.Helper()
	id, descriptor := t.register(schemaregistry.Protobuf, text).ID, link(text).Messages().Get(0)
	return func(parts ...string) []byte {
		data := framed(id, 0)
		for _, part := range parts {
			data = append(data, marshalText(descriptor, part)...)
		}
		return data
	}
}

const wellKnownImports = `import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
	import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto"; import "google/protobuf/empty.proto";
	import "google/type/date.proto"; import "google/type/timeofday.proto"; import "google/type/money.proto";
	import "confluent/meta.proto"; import "confluent/type/decimal.proto"; `

const scaleOptions = `[(confluent.field_meta) = {params: [{key: "precision", value: "5"}, {key: "scale", value: "2"}]}]`

func TestProtobufTypes(t *testing.T) {
	for _, c := range []struct{ field, value, columns, row string }{
		{`int32 x = 1; optional int32 y = 2`, ``, "x int, y int", `{"x":0}`},
		{`uint64 x = 1; fixed32 y = 2`, `x: 18446744073709551615 y: 4294967295`, "x decimal(20, 0), y long", `{"x":"18446744073709551615","y":4294967295}`},
		{`repeated E x = 1; enum E { A = 0; B = -1; }`, `x: [A, B, 7]`, "x [string]", `{"x":["A","B","7"]}`},
		{`oneof x { int32 a = 1; string b = 2; }`, `a: 0`, "x {a int, b string}", `{"x":{"a":0}}`},
		{`map<sint64, google.protobuf.Empty> x = 1`, `x {key: -1}`, "x <long: {_empty boolean}>", `{"x":[{"key":-1,"value":{}}]}`},
		{`google.protobuf.Timestamp x = 1`, `x {seconds: -1 nanos: 1002}`, "x timestamptz, x_nanos int", `{"x":"1969-12-31T23:59:59.000001Z","x_nanos":2}`},
		{`google.protobuf.Duration x = 1`, `x {seconds: 2}`, "x {seconds long, nanos int}", `{"x":{"nanos":0,"seconds":2}}`},
		{`google.protobuf.Int32Value x = 1; google.protobuf.StringValue y = 2`, `x {}`, "x int, y string", `{"x":0}`},
		{`google.type.Date x = 1; google.type.Date y = 2`, `x {year: 2024 month: 2 day: 29} y {month: 2 day: 3}`, "x date, y date", `{"$$rescued":{"y":{"month":2,"day":3}},"x":"2024-02-29T00:00:00Z"}`},
		{`google.type.TimeOfDay x = 1`, `x {hours: 9 nanos: 1}`, "x string", `{"x":"09:00:00.000000001"}`},
		{`google.type.Money x = 1`, `x {units: 1}`, "x {currency_code string, units long, nanos int}", `{"x":{"currency_code":"","nanos":0,"units":1}}`},
		{`confluent.type.Decimal x = 1`, `x {value: "\xff" scale: 3}`, "x string", `{"x":"-0.001"}`},
		{`repeated confluent.type.Decimal x = 1 ` + scaleOptions, `x [{value: "\x01" scale: 1}, {value: "\x01" scale: 3}]`, "x [decimal(5, 2)]", `{"$$rescued":{"x":{"1":0.001}},"x":["0.10",null]}`},
		{`google.protobuf.Struct x = 1`, `x {fields {key: "a" value {list_value {values [{number_value: 1.5}, {null_value: 0}, {struct_value {}}]}}}}`, "x string", `{"x":"{\"a\":[1.5,null,{}]}"}`},
		{`repeated M x = 1; map<bool, uint64> m = 2`, `x {x {} m {key: true value: 3}}`, "x [string], m <boolean: decimal(20, 0)>", `{"m":[],"x":["{\"x\":[{}],\"m\":{\"true\":3}}"]}`},
	} {
		table := newTable(t, decode.Options{})
		table.put(table.protobuf(proto3 + wellKnownImports + "message M {" + c.field + ";}")(c.value))
		table.wantColumns("key binary, " + c.columns)
		table.wantRows(c.row)
	}
}

func TestProto2(t *testing.T) {
	table := newTable(t, decode.Options{})
	serialize := table.protobuf(`syntax = "proto2"; message M { required int32 a = 1; optional int32 b = 2 [default = 7];
		repeated group Item = 3 { optional string s = 4; } repeated sint32 n = 5000; }`)
	table.put(serialize(`a: 1 Item {s: "x"} Item {} n: [-1, 2]`))
	table.wantRows(`{"a":1,"item":[{"s":"x"},{}],"n":[-1,2]}`)
}

func TestProtobufPartsMergeAndUnknownFieldsAreKept(t *testing.T) {
	table := newTable(t, decode.Options{})
	serialize := table.protobuf(proto3 + `message M { int32 n = 1; P p = 2; map<string, int32> m = 3; oneof o { P a = 4; int32 b = 5; } }
		message P { int32 x = 1; repeated int32 l = 2; }`)
	unknown := append(serialize(`n: 3`), 0x78, 1)
	table.put(serialize(`n: 1 p {x: 1 l: 1} m {key: "k" value: 1} b: 1`, `a {x: 9}`, `n: 2 p {l: 2} m {key: "k" value: 2} a {l: 3}`), unknown)
	table.wantRows(`{"m":[{"key":"k","value":2}],"n":2,"o":{"a":{"l":[3],"x":9}},"p":{"l":[1,2],"x":1}}`, `{"$$raw-value":true,"m":[],"n":3}`)
	if raw := table.row(1)["$$raw-value"]; !bytes.Equal(raw.([]byte), unknown) {
		t.Errorf("the raw value is %x", raw)
	}
}

func TestProtobufFieldsAreKnownByNumber(t *testing.T) {
	table := newTable(t, decode.Options{})
	v1 := table.protobuf(proto3 + `message M { int32 a = 1; int32 b = 2; E e = 3; } message E {}`)
	v2 := table.protobuf(proto3 + `message M { int32 b = 1; int64 renamed = 2; E e = 3; } message E { int32 n = 1; }`)
	other := table.protobuf(proto3 + `message Other { string note = 1; }`)
	table.put(v1(`a: 1 b: 2 e {}`), v1(``))
	table.put(v2(`b: 3 renamed: 4 e {n: 5}`), other(`note: "x"`))
	table.wantColumns("key binary, a int, b long, e {_empty boolean, n int}, note string")
	table.wantRows(`{"a":1,"b":2,"e":{}}`, `{"a":0,"b":0}`, `{"a":3,"b":4,"e":{"n":5}}`, `{"note":"x"}`)
}

func TestProtobufImportsAndMessageIndexes(t *testing.T) {
	table := newTable(t, decode.Options{})
	add := func(subject, text string, references ...schemaregistry.Reference) int {
		return table.server.Register(t, subject, schemaregistry.Schema{Type: schemaregistry.Protobuf, Text: text, References: references}).ID
	}
	serialized := must(proto.Marshal(protodesc.ToFileDescriptorProto(link(proto3 + `message C { int32 pinned = 1; int32 other = 2; }`))))
	add("c", base64.StdEncoding.EncodeToString(serialized))
	add("c", proto3+`message C { int32 newer = 1; }`)
	add("b", proto3+`import "c.proto"; message B { C c = 1; }`, schemaregistry.Reference{Name: "c.proto", Subject: "c", Version: 1})
	id := add("a", proto3+`import "dir/b.proto"; message First {} message Outer { map<int32, int32> m = 1; message Inner { B b = 1; } }`,
		schemaregistry.Reference{Name: "dir/b.proto", Subject: "b", Version: 1})
	// Java's serializer does not count the map's entry among Outer's messages, and Python's does.
	payload, row := []byte{0x0a, 4, 0x0a, 2, 0x08, 5}, `{"b":{"c":{"other":0,"pinned":5}}}`
	table.put(framed(id, wire(2, 1, 0, payload)...), framed(id, wire(2, 1, 1, payload)...))
	table.wantRows(row, row)
	for _, indexes := range [][]byte{nil, wire(1, 2), wire(1, -1), wire(1 << 50), wire(-1, 0), wire(2, 0, 0)} {
		table.wantBad(framed(id, indexes...), "message indexes")
	}
}

func TestProtobufAsConfluentsRegistryPrintsIt(t *testing.T) {
	table := newTable(t, decode.Options{})
	text := proto3 + wellKnownImports + `package shop;
		message M { repeated .shop.M.ByIdEntry by_id = 1; repeated Odd odd = 2; optional confluent.type.Decimal d = 3 ` + scaleOptions + `;
			message ByIdEntry { option map_entry = true; int32 key = 1; string value = 2; }
			message A { int32 a = 1; } message B { int32 b = 1; }
			message Odd { option map_entry = true; int32 key = 1; string value = 2; } }`
	table.front(func(w http.ResponseWriter) bool {
		return json.NewEncoder(w).Encode(object{"schemaType": "PROTOBUF", "schema": text}) == nil
	})
	table.put(framed(1, 0, 0x0a, 2, 0x08, 7), framed(1, append(wire(2, 0, 1), 0x08, 1)...), framed(1, append(wire(2, 0, 2), 0x08, 2)...))
	table.wantColumns("key binary, by_id <int: string>, odd [{key int, value string}], d decimal(5, 2), a int, b int")
	table.wantRows(`{"by_id":[{"key":7,"value":""}],"odd":[]}`, `{"a":1}`, `{"b":2}`)
}

func TestAMalformedDescriptorIsRefused(t *testing.T) {
	for name, spoil := range map[string]func(*descriptorpb.DescriptorProto){
		"a map with no value":    func(m *descriptorpb.DescriptorProto) { m.NestedType[0].Field = m.NestedType[0].Field[:1] },
		"an enum with no values": func(m *descriptorpb.DescriptorProto) { m.EnumType[0].Value = nil },
		"a number used twice":    func(m *descriptorpb.DescriptorProto) { m.Field[1].Number = m.Field[0].Number },
	} {
		file := protodesc.ToFileDescriptorProto(link(proto3 + `message M { map<int32, int32> m = 1; E e = 2; enum E { A = 0; } }`))
		spoil(file.MessageType[0])
		if _, err := decode.Columns(&registry.Schema{Format: registry.Protobuf, Text: base64.StdEncoding.EncodeToString(must(proto.Marshal(file)))}); err == nil {
			t.Errorf("%s was taken", name)
		}
	}
}

func TestHostileProtobuf(t *testing.T) {
	table := newTable(t, decode.Options{})
	prefix := table.protobuf(proto3 + `message M { string s = 1; M next = 2; repeated fixed32 n = 3; }`)()
	var deep []byte
	for range 1000 {
		deep = protowire.AppendBytes([]byte{0x12}, deep)
	}
	for _, c := range []struct {
		data  []byte
		cause string
	}{
		{[]byte{0x0a, 0xff, 0xff, 0xff, 0xff, 0x0f}, "cut short"},
		{[]byte{0x0a, 1, 0xff}, "in s: a string is not valid UTF-8"},
		{[]byte{0x1a, 3, 1, 2, 3}, "in n: a field is cut short"},
		{[]byte{0, 0}, "tag"},
		{[]byte{0x0f}, "tag"},
		{bytes.Repeat([]byte{0x7b}, 1<<20), "tag"},
		{deep, "nest more than"},
	} {
		table.wantBad(slices.Concat(prefix, c.data), c.cause)
	}
}
