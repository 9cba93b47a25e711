package events_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tarn/domain"
	"tarn/events"
)

var update = flag.Bool("update", false, "write the golden files of new types and new fields")

const updateHint = "run: go test ./events -run Golden -update"

var goldenTime = time.Date(2026, 1, 2, 3, 4, 5, 6_000_000, time.UTC)

// A golden file is a stored message with every field set. Logs and subscribers depend on it,
// so it may only gain fields, also under -update. Any other change needs a new type.
func TestGoldenMessagesAreStillReadAndWrittenWhole(t *testing.T) {
	files, err := filepath.Glob("testdata/*/*.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		golden := readFile(t, file)
		message, err := events.Decode(1, golden)
		if err != nil || message.Change == nil {
			t.Errorf("%s can no longer be read: %v", file, err)
			continue
		}
		if file != goldenFile(message) {
			t.Errorf("%s has changed between command and event", file)
		}
		rewritten := leaves(t, encode(t, message))
		for path, want := range leaves(t, golden) {
			if got := rewritten[path]; got != want {
				t.Errorf("%s: %s was %#v, and is now %#v", file, path, want, got)
			}
		}
	}
	if t.Failed() {
		return
	}
	for _, changeType := range domain.Types() {
		checkGoldenIsComplete(t, sample(t, changeType))
	}
}

func checkGoldenIsComplete(t *testing.T, message *events.Message) {
	file, full := goldenFile(message), encode(t, message)
	golden, err := os.ReadFile(file)
	if err != nil {
		golden = []byte("{}")
	}
	known := leaves(t, golden)
	for path := range leaves(t, full) {
		if _, found := known[path]; found {
			continue
		}
		if !*update {
			t.Errorf("%s is absent or lacks %s; %s", file, path, updateHint)
		} else if err := os.WriteFile(file, full, 0o600); err != nil {
			t.Fatal(err)
		}
		return
	}
}

// The log is written with encoding/json and read with a faster decoder, which must agree with it.
func TestEveryTypeDecodesAsTheStandardLibraryWould(t *testing.T) {
	const awkward = `"é😀 \"q\" \\ \n \u003c\u0000\u2028\ud83d\ude00"`
	texts := regexp.MustCompile(`:"[a-z_A-Z]*"|"key"`)
	for _, changeType := range domain.Types() {
		change := sample(t, changeType).Change
		full, _ := json.Marshal(change)
		zero, _ := json.Marshal(reflect.Zero(reflect.TypeOf(change)).Interface())
		escaped := texts.ReplaceAllFunc(full, func(text []byte) []byte {
			return append(bytes.Clone(text[:bytes.IndexByte(text, '"')]), awkward...)
		})
		emptied := regexp.MustCompile(`\["\w*"\]`).ReplaceAll(full, []byte("[]"))
		for _, data := range [][]byte{full, zero, escaped, emptied} {
			want := reflect.New(reflect.TypeOf(change))
			if err := json.Unmarshal(data, want.Interface()); err != nil {
				t.Fatalf("%s: %v", data, err)
			}
			if got, err := domain.Decode(changeType, data); err != nil || !reflect.DeepEqual(got, want.Elem().Interface()) {
				t.Errorf("%s: %s became %+v, %v", changeType, data, got, err)
			}
		}
	}
}

func TestTheManualHasEveryTypeAndNoOther(t *testing.T) {
	var documented []string
	for _, match := range regexp.MustCompile("`(tarn\\.[a-z.-]+\\.v\\d+)`").FindAllSubmatch(readFile(t, "../docs/events.md"), -1) {
		documented = append(documented, string(match[1]))
		if !slices.Contains(domain.Types(), string(match[1])) {
			t.Errorf("docs/events.md has %s, which is no type", match[1])
		}
	}
	for _, changeType := range domain.Types() {
		if !slices.Contains(documented, changeType) {
			t.Errorf("docs/events.md lacks %s", changeType)
		}
	}
}

func TestGoldenSubjects(t *testing.T) {
	for ref, want := range map[domain.Ref]string{
		domain.TopicRef("lkc-local", "orders.v1"): "tarn.evt.topic.lkc-local:orders%2Ev1",
		domain.EntryRef("lkc-local", "ü >"):       "tarn.evt.topic-entry.lkc-local:%C3%BC%20%3E",
		domain.APIKeyRef("admin"):                 "tarn.evt.api-key.admin",
	} {
		if got := events.EventSubject(ref); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func goldenFile(message *events.Message) string {
	if message.IsCommand() {
		return filepath.Join("testdata", "commands", message.Change.Type()+".json")
	}
	return filepath.Join("testdata", "events", message.Change.Type()+".json")
}

// sample returns a message of this type with every field set, each text to its field's name.
func sample(t *testing.T, changeType string) *events.Message {
	zero, err := domain.Decode(changeType, []byte("{}"))
	if err != nil {
		t.Fatal(err)
	}
	change := reflect.New(reflect.TypeOf(zero)).Elem()
	fill(t, change, changeType, nil)
	message := &events.Message{
		ID: "01KDYB3V4E0000000000000002", Time: goldenTime, Actor: "admin", Change: change.Interface().(domain.Change),
		Resource: domain.Ref{Kind: "kind", Cluster: "cluster", Name: "name"},
	}
	if message.IsCommand() {
		message.Fingerprint = "fingerprint"
	} else {
		message.Job, message.Progress = "01KDYB3V4E0000000000000001", domain.JobProgress{State: domain.JobFailed, Attempt: 1, Error: "error"}
	}
	return message
}

// fill sets all that a value holds. open has the structs that it lies within, to end a recursion.
func fill(t *testing.T, value reflect.Value, name string, open []reflect.Type) {
	switch kind := value.Kind(); {
	case value.Type() == reflect.TypeFor[time.Time]():
		value.Set(reflect.ValueOf(goldenTime))
	case value.Type() == reflect.TypeFor[json.RawMessage]():
		value.SetBytes([]byte(`{"any":"JSON"}`))
	case kind == reflect.Struct:
		fillStruct(t, value, open)
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(t, value.Elem(), name, open)
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(t, value.Index(0), name, open)
	case kind == reflect.Map:
		key, item := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
		fill(t, key, "key", open)
		fill(t, item, name, open)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, item)
	case kind == reflect.String:
		value.SetString(name)
	case kind == reflect.Bool:
		value.SetBool(true)
	case value.CanInt():
		// The largest, so that a narrower type can no longer read it.
		value.SetInt(largestInt(value.Type()))
	case value.CanUint():
		value.SetUint(1<<value.Type().Bits() - 1)
	case value.CanFloat():
		value.SetFloat(1.5)
	default:
		t.Fatalf("%s is a %s, which has no sample yet", name, value.Type())
	}
}

func largestInt(of reflect.Type) int64 {
	if of.Kind() == reflect.Int {
		return 1<<31 - 1 // on every platform
	}
	return 1<<(of.Bits()-1) - 1
}

func fillStruct(t *testing.T, value reflect.Value, open []reflect.Type) {
	const repeats = 2
	if len(slices.DeleteFunc(slices.Clone(open), func(outer reflect.Type) bool { return outer != value.Type() })) == repeats {
		return
	}
	for i := range value.NumField() {
		if field := value.Type().Field(i); field.IsExported() || field.Anonymous && field.Type.Kind() == reflect.Struct {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			fill(t, value.Field(i), name, append(slices.Clip(open), value.Type()))
		}
	}
}

func encode(t *testing.T, message *events.Message) []byte {
	// A command that came to name its resource differently would part it from its history.
	if command, ok := message.Change.(domain.Command); ok {
		message.Resource = command.Target()
	}
	data, err := events.Encode(message)
	var indented bytes.Buffer
	if err == nil {
		err = json.Indent(&indented, data, "", "  ")
	}
	if err != nil {
		t.Fatal(err)
	}
	return append(indented.Bytes(), '\n')
}

// leaves returns each plain value of a JSON document by its path.
func leaves(t *testing.T, document []byte) map[string]any {
	var root any
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	if err := decoder.Decode(&root); err != nil {
		t.Fatal(err)
	}
	found := map[string]any{}
	var walk func(string, any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for name, member := range value {
				walk(path+"/"+name, member)
			}
		case []any:
			for i, item := range value {
				walk(fmt.Sprint(path, "/", i), item)
			}
		default:
			found[path] = value
		}
	}
	walk("", root)
	return found
}

func readFile(t *testing.T, name string) []byte {
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
