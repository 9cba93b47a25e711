package fields_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/known/durationpb"

	"tarn/domain"
	"tarn/internal/describe/fields"
	"tarn/internal/registry"
)

// outline writes each field as name:TYPE, with its display type in place of a plain one and its children in brackets.
func outline(list []domain.MessageField) string {
	var parts []string
	for _, field := range list {
		part := field.Name + ":" + field.DataType
		if strings.Contains(field.DataTypeDisplay, "<") {
			part = field.Name + ":" + field.DataTypeDisplay
		}
		if len(field.Children) > 0 {
			part += "(" + outline(field.Children) + ")"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

func descriptorInBase64() string {
	serialized, _ := proto.Marshal(protodesc.ToFileDescriptorProto(durationpb.File_google_protobuf_duration_proto))
	return base64.StdEncoding.EncodeToString(serialized)
}

var cases = []struct{ name, schemaType, text, reference, want string }{
	{
		"nested Avro", "Avro", `{"type":"record","name":"shop.Order","fields":[{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"to","type":{"type":"record","name":"Address","fields":[{"name":"zip","type":["null","string"]}]}},{"name":"from","type":"shop.Address"},
		{"name":"lines","type":["null",{"type":"array","items":{"type":"record","name":"Line","fields":[{"name":"n","type":"int"}]}}]},
		{"name":"m","type":{"type":"map","values":{"type":"enum","name":"E","symbols":["A"]}}},{"name":"e","type":"E"},{"name":"u","type":["int","Line"]}]}`, "",
		"Order:RECORD(at:LONG to:RECORD(Address:RECORD(zip:UNION<null,string>)) from:RECORD(Address:RECORD) " +
			"lines:UNION<null,ARRAY<record>>(Line:RECORD(n:INT)) m:MAP e:ENUM u:UNION<int,record>)",
	},
	{"recursive Avro", "Avro", `{"type":"record","name":"N","fields":[{"name":"next","type":["null","N"]}]}`, "", "N:RECORD(next:UNION<null,record>(N:RECORD))"},
	{
		"Avro reference", "Avro", `{"type":"record","name":"A","fields":[{"name":"b","type":"x.B"},{"name":"c","type":"Absent"}]}`,
		`{"type":"record","name":"B","namespace":"x","fields":[{"name":"n","type":"int"}]}`, "A:RECORD(b:RECORD(B:RECORD(n:INT)) c:UNKNOWN)",
	},
	{"Avro primitive after a byte order mark", "Avro", "\uFEFF\"string\"", "", "string:STRING"},
	{
		"Protobuf named after the topic", "Protobuf", `syntax = "proto3"; package shop; import "google/protobuf/timestamp.proto"; import "other"; import "absent";
		message First {} message AddressBook { enum Kind { A = 0; } repeated sint64 n = 1; Kind kind = 2; AddressBook next = 3; map<string, fixed32> m = 4;
		google.protobuf.Timestamp at = 5; .lib.Money money = 6; Absent absent = 7; oneof o { bool b = 8; } }`, `package lib; message Money { optional double sum = 1; }`,
		"AddressBook:RECORD(n:INT kind:ENUM next:RECORD m:RECORD(key:STRING value:FIXED) at:RECORD(seconds:INT nanos:INT) money:RECORD(sum:DOUBLE) absent:UNKNOWN b:BOOLEAN)",
	},
	{"Protobuf named otherwise", "Protobuf", `message A { optional bytes b = 1; } message B {}`, "", "A:RECORD(b:BYTES)"},
	{"Protobuf descriptor", "Protobuf", descriptorInBase64(), "", "Duration:RECORD(seconds:INT nanos:INT)"},
	{
		"JSON Schema", "JSON", `{"title":"Order","type":"object","properties":{"z":{"type":"number","title":"Zed"},"a":{"type":["null","integer"]},"any":true,
		"u":{"type":["string","integer"]},"tags":{"type":"array","items":{"type":"string"}},"lines":{"type":"array","items":{"$ref":"#/$defs/a~1b"}},
		"after":{"oneOf":[{"type":"null"},{"$ref":"other"}]},"self":{"$ref":"#"},"far":{"$ref":"https://example.com/x"},"loop":{"$ref":"#/properties/loop"},
		"both":{"allOf":[{"$ref":"other"},{"properties":{"x":{"type":"null"}}}]}},"$defs":{"a/b":{"properties":{"n":{"type":"integer"}}}}}`,
		`{"type":"object","properties":{"ok":{"$ref":"#/$defs/flag"}},"$defs":{"flag":{"type":"boolean"}}}`,
		"Order:RECORD(z:FLOAT a:INT any:UNKNOWN u:UNION tags:ARRAY<STRING> lines:ARRAY<RECORD>(n:INT) after:RECORD(ok:BOOLEAN) self:RECORD " +
			"far:UNKNOWN loop:UNKNOWN both:RECORD(ok:BOOLEAN x:NULL))",
	},
	{"JSON Schema with no title", "JSON", `{"type":"object"}`, "", "default:RECORD"},
	{"broken Protobuf", "Protobuf", "message Person { ... }", "", ""},
	{"broken Avro", "Avro", `{"name":"A"}`, "", ""},
	{"broken JSON", "JSON", `{"type":`, "", ""},
	{"another language", "Other", `{"type":"object"}`, "", ""},
}

func TestDerive(t *testing.T) {
	for _, c := range cases {
		got := outline(fields.Derive("address_book", c.schemaType, c.text, []registry.Reference{{Name: "other", Text: c.reference}}))
		if got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
		}
	}
}

func TestATreeThatDoublesAtEachLevelIsCutShort(t *testing.T) {
	var protobuf, properties, allOf strings.Builder
	for i := range 60 {
		fmt.Fprintf(&protobuf, "message M%d { optional M%d a = 1; optional M%[2]d b = 2; }", i, i+1)
		next := fmt.Sprintf(`{"$ref":"#/M%d"}`, i+1)
		fmt.Fprintf(&properties, `,"M%d":{"description":"%s","properties":{"a":%s,"b":%[3]s}}`, i, strings.Repeat("x", 2000), next)
		fmt.Fprintf(&allOf, `,"M%d":{"type":"object","allOf":[%s,%[2]s]}`, i, next)
	}
	for _, c := range [][2]string{
		{"Protobuf", protobuf.String()}, {"JSON", `{"$ref":"#/M0"` + properties.String() + "}"}, {"JSON", `{"$ref":"#/M0"` + allOf.String() + "}"},
	} {
		derived := fields.Derive("t", c[0], c[1], nil)
		if encoded, _ := json.Marshal(derived); len(derived) != 1 || len(encoded) > 512<<10 {
			t.Errorf("%s gave %d roots in %d bytes", c[0], len(derived), len(encoded))
		}
	}
}

func TestWhatPeopleWroteOutlivesARenamedRecord(t *testing.T) {
	const text = `{"type":"record","name":"Old","fields":[{"name":"a","type":"int","doc":"Old."},{"name":"b","type":"int","doc":"Old."}]}`
	old := &domain.MessageSchema{Type: "Avro", Text: text, Fields: fields.Derive("t", "Avro", text, nil)}
	old.Fields[0].Children[1].Description = "Ours."
	root := fields.Rederive("t", old, &domain.MessageSchema{Type: "Avro", Text: strings.ReplaceAll(text, "Old", "New")}, nil)[0]
	if root.Name != "New" || root.Children[0].Description != "New." || root.Children[1].Description != "Ours." {
		t.Errorf("got %+v", root)
	}
	if old.Fields[0].Children[0].Description != "Old." {
		t.Errorf("the old schema was changed: %+v", old)
	}
}

func FuzzDerive(f *testing.F) {
	for _, c := range cases {
		f.Add(c.schemaType, c.text, c.reference)
	}
	f.Fuzz(func(t *testing.T, schemaType, text, reference string) {
		schema := &domain.MessageSchema{Fields: fields.Derive("t", schemaType, text, []registry.Reference{{Name: "other", Text: reference}})}
		for field := range schema.AllFields() {
			if length := utf8.RuneCountInString(field.Name); length == 0 || length > fields.MaxNameLength || field.DataType == "" {
				t.Errorf("a client would refuse %+v", field)
			}
		}
	})
}
