package schemaregistry_test

import (
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"tarn/internal/embedded/schemaregistry"
)

const money = `{"type": "record", "name": "Money", "fields": [{"name": "cents", "type": "long"}]}`

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func clientOf(s *schemaregistry.Server) *sr.Client { return must(sr.NewClient(sr.URLs(s.URL()))) }

func codeOf[T any](_ T, err error) int {
	if refusal, ok := errors.AsType[*sr.ResponseError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

func TestSchemasSurviveARestart(t *testing.T) {
	cfg := schemaregistry.Config{DataDir: t.TempDir()}
	first := must(schemaregistry.Start(cfg))
	before := first.Register(t, "a/b c", schemaregistry.Schema{Text: money})
	first.Close()

	second := must(schemaregistry.Start(cfg))
	t.Cleanup(second.Close)
	client := clientOf(second)
	if got := must(client.LookupSchema(t.Context(), "a/b c", sr.Schema{Schema: " " + money})); got.ID != before.ID || got.GUID != before.GUID {
		t.Errorf("found %+v, want %+v", got, before)
	}
	if got := must(client.CreateSchema(t.Context(), "other", sr.Schema{Schema: money})); got.ID != before.ID {
		t.Errorf("the same schema got id %d in another subject", got.ID)
	}
	if got := must(client.CreateSchema(t.Context(), "other", sr.Schema{Schema: `"string"`})); got.ID != before.ID+1 || got.Version != 2 {
		t.Errorf("a new schema got id %d, version %d", got.ID, got.Version)
	}
	if got := must(client.SchemaByGUID(t.Context(), before.GUID)); got.Schema.Schema != before.Text {
		t.Errorf("by GUID: %s", got.Schema.Schema)
	}
}

func TestNewerFileIsRefused(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "schemas.json"), []byte(`{"format": 2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := schemaregistry.Start(schemaregistry.Config{DataDir: dir}); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("got %v", err)
	}
}

func TestSchemasMustParseWithTheirReferences(t *testing.T) {
	client := clientOf(schemaregistry.ForTest(t))
	for _, c := range []struct {
		kind             sr.SchemaType
		name, base, user string
	}{
		{sr.TypeAvro, "Money", money, `{"type": "array", "items": "Money"}`},
		{sr.TypeJSON, "money.json", `{"type": "string", "pattern": "^(?!-)"}`, `{"$id": "http://localhost/a/b.json", "items": {"$ref": "money.json"}}`},
		{
			sr.TypeProtobuf, "money.proto", `syntax = "proto3"; message Money { int64 cents = 1; }`,
			`syntax = "proto3"; import "money.proto"; import "google/protobuf/empty.proto";
			message Order { Money total = 1; google.protobuf.Empty gift = 2; }`,
		},
	} {
		ctx := t.Context()
		for _, bad := range []string{"", "{", "not a schema", c.user} {
			if code := codeOf(client.CreateSchema(ctx, "bad", sr.Schema{Type: c.kind, Schema: bad})); code != 42201 {
				t.Errorf("%s %q: code %d", c.kind, bad, code)
			}
		}
		must(client.CreateSchema(ctx, c.name, sr.Schema{Type: c.kind, Schema: c.base}))
		refs := []sr.SchemaReference{{Name: c.name, Subject: c.name, Version: 1}}
		id := must(client.CreateSchema(ctx, "user of "+c.name, sr.Schema{Type: c.kind, Schema: c.user, References: refs})).ID
		if got := must(client.SchemaByID(ctx, id)); got.Type != c.kind || !slices.Equal(got.References, refs) {
			t.Errorf("%s: read back %+v", c.kind, got)
		}
		if code := codeOf(client.DeleteSubject(ctx, c.name, sr.SoftDelete)); code != 42206 {
			t.Errorf("%s: deleting a schema in use gave code %d", c.kind, code)
		}
	}
}

func TestSerializedDescriptorIsTaken(t *testing.T) {
	file := protodesc.ToFileDescriptorProto(timestamppb.File_google_protobuf_timestamp_proto)
	text := base64.StdEncoding.EncodeToString(must(proto.Marshal(file)))
	got := must(clientOf(schemaregistry.ForTest(t)).CreateSchema(t.Context(), "s", sr.Schema{Type: sr.TypeProtobuf, Schema: text}))
	if got.Schema.Schema != text {
		t.Errorf("read back %s", got.Schema.Schema)
	}
}

func TestDeletesTakeTwoSteps(t *testing.T) {
	ctx, client := t.Context(), clientOf(schemaregistry.ForTest(t))
	id := must(client.CreateSchema(ctx, "s", sr.Schema{Schema: money})).ID
	codes := []int{
		codeOf(client.SchemaByVersion(ctx, "s", 2)),
		codeOf(client.DeleteSubject(ctx, "s", sr.HardDelete)),
		codeOf(0, client.DeleteSchema(ctx, "s", 1, sr.HardDelete)),
		codeOf(client.DeleteSubject(ctx, "s", sr.SoftDelete)),
		codeOf(client.DeleteSubject(ctx, "s", sr.SoftDelete)),
		codeOf(0, client.DeleteSchema(ctx, "s", 1, sr.SoftDelete)),
		codeOf(client.SchemaByVersion(ctx, "s", -1)),
		codeOf(client.SchemaByID(ctx, id)),
		codeOf(client.DeleteSubject(ctx, "s", sr.HardDelete)),
		codeOf(client.SchemaByID(ctx, id)),
	}
	if want := []int{40402, 40405, 40407, 0, 40404, 40406, 40401, 0, 0, 40403}; !slices.Equal(codes, want) {
		t.Errorf("codes %v, want %v", codes, want)
	}
	if again := must(client.CreateSchema(ctx, "s", sr.Schema{Schema: `"int"`})); again.ID == id {
		t.Errorf("id %d was used again", id)
	}
}

func TestCompatibilityIsNeverPromised(t *testing.T) {
	ctx, client := t.Context(), clientOf(schemaregistry.ForTest(t))
	must(client.CreateSchema(ctx, "s", sr.Schema{Schema: money}))
	if got := client.Compatibility(ctx)[0]; got.Err != nil || got.Level != sr.CompatNone {
		t.Errorf("global level: %+v", got)
	}
	for level, want := range map[sr.CompatibilityLevel]int{sr.CompatNone: 0, sr.CompatBackward: 42203} {
		if code := codeOf(0, client.SetCompatibility(ctx, sr.SetCompatibility{Level: level}, "s")[0].Err); code != want {
			t.Errorf("setting %s: code %d, want %d", level, code, want)
		}
	}
	if code := codeOf(client.CheckCompatibility(ctx, "s", 1, sr.Schema{Schema: `"int"`})); code != 501 {
		t.Errorf("a check gave code %d", code)
	}
}
