package decode_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"tarn/internal/column"
	"tarn/internal/decode"
	"tarn/internal/decode/shape"
	"tarn/internal/registry"
)

func (d dice) space() string { return oneOf(d, "", "", "", " ", "\n\t", "\r\n") }

func (d dice) quoted(text string) string {
	if d.IntN(4) > 0 {
		return string(must(json.Marshal(text)))
	}
	escaped := `"`
	for _, unit := range utf16.Encode([]rune(text)) {
		escaped += fmt.Sprintf(oneOf(d, `\u%04x`, `\u%04X`), unit)
	}
	return escaped + `"`
}

func (d dice) double() string {
	f := oneOf(d, float64(d.IntN(100_000))/100, d.NormFloat64(), d.NormFloat64()*math.Pow10(d.IntN(600)-300))
	return oneOf(d, strconv.FormatFloat(f, 'e', -1, 64), strconv.FormatFloat(f, 'E', 16, 64), strconv.FormatFloat(f/(1+math.Abs(f)/1e9), 'f', -1, 64))
}

func (d dice) sequence(brackets string, items []string) string {
	return brackets[:1] + d.space() + strings.Join(items, d.space()+","+d.space()) + d.space() + brackets[1:]
}

func (d dice) member(name, value string) string {
	return d.quoted(name) + d.space() + ":" + d.space() + value
}

// anyValue has no regard for types, so that many values miss their columns.
func (d dice) anyValue(depth int) string {
	var items []string
	switch kind := d.IntN(10); {
	case depth > 0 && kind < 3:
		return d.anyObject(depth - 1)
	case depth > 0 && kind < 5:
		for range d.IntN(4) {
			items = append(items, d.anyValue(depth-1))
		}
		return d.sequence("[]", items)
	default:
		return oneOf(d, "null", "true", "false", d.quoted(d.text()), d.double(), fmt.Sprint(d.bits(64)), fmt.Sprint(d.Uint64()),
			fmt.Sprintf("%d.%d", d.bits(40), d.Uint64()>>d.IntN(64)), fmt.Sprintf("%d.00e%d", d.bits(9), d.IntN(50)-5), "-0")
	}
}

func (d dice) anyObject(depth int) string {
	names := []string{"a", "A", "a.b", "a_b", "", "é", `q"`, "$$topic"}
	var items []string
	for _, i := range d.Perm(len(names))[:d.IntN(5)] {
		items = append(items, d.member(names[i], d.anyValue(depth)))
	}
	return d.sequence("{}", items)
}

func readJSON(data []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		panic(err)
	}
	return value
}

// loss describes what of the library's reading is neither in a column's value nor rescued.
func loss(field *column.Field, got, rescued, want any) string {
	if got == nil {
		if difference(rescued, want) == "" {
			return ""
		}
		return fmt.Sprintf(" is null with %v rescued, want %v", rescued, want)
	}
	within, _ := rescued.(object)
	switch field.Kind {
	case column.Struct:
		return membersLoss(field, got.(object), within, want)
	case column.List:
		list, wanted := got.([]any), want.([]any)
		for i := range max(len(list), len(wanted)) {
			if d := loss(&field.Fields[0], list[i], within[strconv.Itoa(i)], wanted[i]); d != "" {
				return fmt.Sprintf("[%d]%s", i, d)
			}
		}
		return ""
	case column.Map:
		members := object{}
		for _, entry := range got.([]column.Entry) {
			members[entry.Key.(string)] = entry.Value
		}
		for name, value := range want.(object) {
			if d := loss(&field.Fields[1], members[name], within[name], value); d != "" {
				return "." + name + d
			}
		}
		return difference(len(members), len(want.(object)))
	default:
		if number, ok := want.(json.Number); (ok && sameNumber(got, number)) || (!ok && got == want) {
			return ""
		}
		return fmt.Sprintf(" is %v, want %v", got, want)
	}
}

func membersLoss(field *column.Field, got, rescued object, want any) string {
	fields := map[string]*column.Field{}
	for i := range field.Fields {
		member := &field.Fields[i]
		if isBranch := !shape.IsInferred(member) && slices.Contains([]string{"string", "integer", "boolean", "array", "object"}, member.Name); isBranch && got[member.Name] != nil {
			return loss(member, got[member.Name], rescued[member.Name], want)
		}
		for _, name := range shape.Value.Names(member) {
			if fields[name] = member; got[member.Name] != nil && want.(object)[name] == nil {
				return "." + name + " came from nowhere"
			}
		}
	}
	for name, value := range want.(object) {
		var stored any
		if fields[name] != nil {
			stored = got[fields[name].Name]
		}
		if d := loss(fields[name], stored, rescued[name], value); d != "" {
			return "." + name + d
		}
	}
	return ""
}

func sameNumber(got any, want json.Number) bool {
	mantissa, _, _ := strings.Cut(strings.ToLower(string(want)), "e")
	digits := strings.Trim(strings.NewReplacer("-", "", ".", "").Replace(mantissa), "0")
	texts := []string{fmt.Sprint(got)}
	if f, ok := got.(float64); ok {
		texts = append(texts, strconv.FormatFloat(f, 'e', max(len(digits)-1, 0), 64))
	}
	for _, text := range texts {
		stored, ok := new(big.Rat).SetString(text)
		if ok && digits == "" {
			return stored.Sign() == 0
		}
		if written, _ := new(big.Rat).SetString(string(want)); ok && stored.Cmp(written) == 0 {
			return true
		}
	}
	return false
}

func (t *table) lossOf(row object, data []byte) string {
	var rescued any
	if text, ok := row["$$rescued"].(string); ok {
		rescued = readJSON([]byte(text))
	}
	want := readJSON(data)
	if _, isObject := want.(object); !isObject {
		want = object{"value": want}
	}
	return loss(&column.Field{Kind: column.Struct, Fields: t.batch.Schema.Fields}, row, rescued, want)
}

func TestPlainJSONLosesNothing(t *testing.T) {
	for seed := range rounds(200) {
		d, table := newDice(seed), offline(decode.Options{MayRetype: func(int) bool { return seed%4 == 0 }})
		table.TB = t
		for range 4 {
			var texts []string
			for range 1 + d.IntN(8) {
				texts = append(texts, d.space()+d.anyObject(3)+d.space())
			}
			table.putJSON(texts...)
			for _, text := range texts {
				if d := table.lossOf(must(table.try([]byte(text))), []byte(text)); d != "" {
					t.Fatalf("seed %d: row%s\n%s\n%s", seed, d, text, table.columns())
				}
			}
		}
	}
}

// jsonType is a random schema with a way to write values that are valid for it.
type jsonType struct {
	schema string
	write  func() string
}

func (d dice) jsonScalars() []jsonType {
	return []jsonType{
		{`{"type":"string"}`, func() string { return d.quoted(d.text()) }},
		{`{"type":"integer"}`, func() string { return fmt.Sprint(d.bits(64)) + oneOf(d, "", "", ".0") }},
		{`{"type":"boolean"}`, func() string { return oneOf(d, "true", "false") }},
	}
}

func (d dice) jsonType(depth int) jsonType {
	if depth == 0 || d.IntN(2) == 0 {
		return oneOf(d, append(d.jsonScalars(),
			jsonType{`{"type":["number","null"]}`, func() string { return oneOf(d, d.double(), "7", "null") }},
			jsonType{`{"enum":["x","y"]}`, func() string { return d.quoted(oneOf(d, "x", "y")) }},
			jsonType{`{"$ref":"#/definitions/small"}`, func() string { return fmt.Sprint(d.bits(32)) }})...)
	}
	item := d.jsonType(depth - 1)
	several := func(brackets string, write func(i int) string) func() string {
		return func() string {
			items := make([]string, d.IntN(4))
			for i := range items {
				items[i] = write(i)
			}
			return d.sequence(brackets, items)
		}
	}
	array := jsonType{`{"type":"array","items":` + item.schema + `}`, several("[]", func(int) string { return item.write() })}
	mapping := jsonType{`{"type":"object","additionalProperties":` + item.schema + `}`, several("{}", func(i int) string { return d.member(fmt.Sprint(i, d.text()), item.write()) })}
	a, b := oneOf(d, d.jsonScalars()...), oneOf(d, array, d.jsonObject(depth-1))
	union := jsonType{`{"oneOf":[` + a.schema + `,{"type":"null"},` + b.schema + `]}`, func() string { return oneOf(d, a.write(), b.write(), "null") }}
	return oneOf(d, array, mapping, union, d.jsonObject(depth-1))
}

func (d dice) jsonObject(depth int) jsonType {
	properties, texts := make([]jsonType, d.IntN(6)), []string{}
	for i := range properties {
		properties[i] = d.jsonType(depth)
		texts = append(texts, fmt.Sprintf(`"p%d":%s`, i, properties[i].schema))
	}
	return jsonType{`{"type":"object","properties":{` + strings.Join(texts, ",") + `}}`, func() string {
		var items []string
		for _, i := range d.Perm(len(properties)) {
			if d.IntN(5) > 0 {
				items = append(items, d.member(fmt.Sprint("p", i), properties[i].write()))
			}
		}
		return d.sequence("{}", items)
	}}
}

func TestJSONSchemaAgreesWithTheLibrary(t *testing.T) {
	for seed := range rounds(150) {
		root := newDice(seed).jsonObject(3)
		text := `{"definitions":{"small":{"type":"integer","connect.type":"int32"}},` + root.schema[1:]
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource("test:///schema", readJSON([]byte(text))); err != nil {
			t.Fatal(err)
		}
		table, library := pinned(registry.JSON, text), compiler.MustCompile("test:///schema")
		table.TB = t
		for range 10 {
			data := []byte(root.write())
			if err := library.Validate(readJSON(data)); err != nil {
				t.Fatal(err)
			}
			if _, err := table.try(data[:len(data)*2/3]); err == nil {
				t.Fatalf("seed %d: part of a record was taken", seed)
			}
			row := must(table.try(data))
			if d := table.lossOf(row, data); d != "" || row["$$rescued"] != nil {
				t.Fatalf("seed %d: row%s, rescued %v\n%s\n%s", seed, d, row["$$rescued"], data, text)
			}
		}
	}
}
