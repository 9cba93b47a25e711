package decode_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tarn/internal/column"
	"tarn/internal/decode"
	"tarn/internal/decode/cell"
	plainjson "tarn/internal/decode/json"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/record"
	"tarn/internal/registry"
)

// producer writes JSON as programs do: members in one order and with one spacing, and seldom an odd value.
type producer struct {
	dice
	open, comma, colon string
}

func newProducer(d dice) producer {
	return oneOf(d, producer{d, "", ",", ":"}, producer{d, "", ", ", ": "}, producer{d, "\n  ", ",\n  ", " : "})
}

func (p producer) digits(count int) string {
	text := strconv.Itoa(1 + p.IntN(9))
	for len(text) < count {
		text += strconv.Itoa(p.IntN(10))
	}
	return oneOf(p.dice, "", "", "-") + oneOf(p.dice, text, text, text, "0")
}

func (p producer) scalar() jsonType {
	most := 1 + p.IntN(18)
	return oneOf(p.dice,
		jsonType{`{"type":"string"}`, func() string { return `"` + strings.Repeat(oneOf(p.dice, "a", "é", "n", "}"), p.IntN(4*most)) + `"` }},
		jsonType{`{"type":"integer"}`, func() string { return p.digits(1 + p.IntN(most)) }},
		jsonType{`{"type":"number"}`, func() string {
			return p.digits(1+p.IntN(most/2+1)) + fmt.Sprintf(".%010d", p.Uint32())[:2+p.IntN(most/2+1)]
		}},
		jsonType{`{"type":"boolean"}`, func() string { return oneOf(p.dice, "true", "false") }},
		jsonType{`{"type":"null"}`, func() string { return "null" }})
}

func (p producer) object(depth int) jsonType {
	var names, texts []string
	var members []jsonType
	for _, i := range p.Perm(1 + p.IntN(8)) {
		member := p.scalar()
		switch kind := p.IntN(40); {
		case kind == 0:
			member = p.jsonType(1)
		case kind < 3:
			member = p.jsonType(0)
		case kind < 6:
			item := member
			member = jsonType{`{"type":"array","items":` + item.schema + `}`, func() string { return "[" + item.write() + p.comma + item.write() + "]" }}
		case kind < 12 && depth > 0:
			member = p.object(depth - 1)
		}
		name := p.quoted(fmt.Sprint("f", i, strings.Repeat("x", oneOf(p.dice, 0, 0, p.IntN(20)))))
		names, texts, members = append(names, name), append(texts, name+":"+member.schema), append(members, member)
	}
	optional := p.Uint32() & p.Uint32() &^ 1
	return jsonType{`{"type":"object","properties":{` + strings.Join(texts, ",") + `}}`, func() string {
		var items []string
		for i, member := range members {
			value, isOptional := member.write(), optional>>i&1 == 1
			switch {
			case isOptional && p.IntN(3) == 0:
				continue
			case isOptional && p.IntN(3) == 0:
				value = "null"
			case p.IntN(5000) == 0:
				value = p.anyValue(1)
			}
			items = append(items, names[i]+p.colon+value)
		}
		return "{" + p.open + strings.Join(items, p.comma) + p.open + "}"
	}}
}

// produced returns a random schema and a source of its values.
func produced(d dice) (schema string, payload func() []byte) {
	root := newProducer(d).object(2)
	return `{"definitions":{"small":{"type":"integer","connect.type":"int32"}},` + root.schema[1:], func() []byte { return []byte(root.write()) }
}

func TestRunsGiveTheRowsOfSingleRecordsInBareJSON(t *testing.T) {
	for _, typing := range []string{"inferred", "pinned"} {
		t.Run(typing, func(t *testing.T) {
			checkTopics(t, 60, 5, func(t *table, d dice) []record.Record {
				schema, payload := produced(d)
				if typing == "pinned" {
					t.restart(pinnedJSON(schema))
				}
				return topicOf(d, nil, payload)
			})
		})
	}
}

// around puts a record amid usual ones, so that it falls in a run.
func around(usual string, odd record.Record) []record.Record {
	others := slices.Repeat([]record.Record{recordOf([]byte(usual))}, 6)
	return slices.Concat(others, []record.Record{odd}, others)
}

const usualJSON = `{"n":1,"d":0.5,"b":true,"s":"x","o":{"k":2},"z":null}`

var oddJSON = []string{
	``, `{}`, `{ }`, `null`, `7`, `[]`, "\uFEFF" + usualJSON, " " + usualJSON, usualJSON + "\n", usualJSON + "}", usualJSON + usualJSON,
	`{"n":1`, `{"n":1,`, `{"n":1,}`, `{,"n":1}`, `{"n":1"d":0.5}`, `{"n":1,,"d":0.5}`, `{"n":1{"d":0.5}`, `{"n":}`, `{"n"}`, `{"n":null"d":0.5}`,
	`{"n":1,"n":2}`, `{"n":1,"n":null}`, `{"n":1,"\u006e":2}`, `{"\u006e":2}`, `{"d":0.5,"n":1}`, `{"z":1}`, `{"new":null}`, `{"\ud800":null}`,
	`{"n":01}`, `{"n":-}`, `{"n":-0}`, `{"n":-01}`, `{"n":+1}`, `{"n":1.0}`, `{"n":1.5}`, `{"n":1e2}`, `{"n":"1"}`, `{"n":nul}`, `{"n":nulll}`,
	`{"n":999999999999999999}`, `{"n":9223372036854775807}`, `{"n":9223372036854775808}`, `{"n":18446744073709551617}`,
	`{"d":-0}`, `{"d":-0.0}`, `{"d":1.}`, `{"d":.5}`, `{"d":00.5}`, `{"d":1.5.5}`, `{"d":1.5E1}`, `{"d":0.00000000000001}`, `{"d":9007199254740993}`,
	`{"b":tru}`, `{"b":falsey}`, `{"b":1}`, `{"s":"x}`, `{"s":"\"}`, `{"s":"a\"b"}`, "{\"s\":\"a\tb\"}", "{\"s\":\"\xff\"}", `{"s":x"}`, `{"s":""}`,
	`{"o":{}}`, `{"o":{"k":2}`, `{"o":{"k":2,}}`, `{"o":[]}`, `{"o":{"k":2}"z":null}`, `{"o":{"new":1}}`,
	"{\"s\":\"\t" + strings.Repeat("a", 64) + `"}`, `{"` + strings.Repeat("k", 256) + `":null}`,
	`{"schema":null,"payload":` + usualJSON + `}`,
}

func TestAnOddJSONRecordInARunIsTakenAsItIsAlone(t *testing.T) {
	for _, odd := range append(oddJSON, usualJSON) {
		t.Run(odd, func(t *testing.T) {
			table := offline(decode.Options{})
			table.TB = t
			if inRuns := table.checkRuns(around(usualJSON, recordOf([]byte(odd)))); odd == usualJSON && inRuns == 0 {
				t.Error("no run took the usual records")
			}
		})
	}
}

func TestARunDoesNotFinishARecordFromTheNext(t *testing.T) {
	for cut := 1; cut < len(usualJSON); cut++ {
		table := offline(decode.Options{})
		table.TB = t
		records := around(usualJSON, recordOf([]byte(usualJSON[:cut])))
		records[len(records)/2+1] = recordOf([]byte(usualJSON[cut:]))
		table.checkRuns(records)
	}
}

func TestARunDoesNotFinishARecordFromSpareCapacity(t *testing.T) {
	for cut := 1; cut < len(usualJSON); cut++ {
		table := offline(decode.Options{})
		table.TB = t
		table.putJSON(usualJSON)
		records := around(usualJSON, record.Record{Value: []byte(usualJSON)[:cut]})
		if table.decoder.AppendRun(t.Context(), table.batch, records) != 0 {
			t.Errorf("a run took %s", usualJSON[:cut])
		}
	}
}

func TestARunHasTheDepthLimitOfOneRecord(t *testing.T) {
	for depth := cell.MaxDepth - 3; depth <= cell.MaxDepth; depth++ {
		table := offline(pinnedJSON(`{"type":"object","properties":{"any":{}}}`))
		table.TB = t
		deep := recordOf([]byte(`{"any":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `}`))
		table.checkRuns(around(`{"any":[]}`, deep))
	}
}

func TestARunLeavesObjectsToASchemaThatIsNotOfOneObject(t *testing.T) {
	for _, schema := range []string{`{"type":"string"}`, `{"type":"object","additionalProperties":{"type":"integer"}}`} {
		table := offline(pinnedJSON(schema))
		table.TB = t
		table.checkRuns(around(`{"n":null}`, recordOf([]byte(`{"n":null}`))))
	}
}

func TestRunsLeaveSparseObjectsToGoSingly(t *testing.T) {
	var records []record.Record
	for i := range 100 {
		records = append(records, recordOf(fmt.Appendf(nil, `{"m%d":1}`, i)))
	}
	table := offline(decode.Options{})
	table.TB = t
	if inRuns := table.checkRuns(records); inRuns != 0 {
		t.Errorf("runs took %d records", inRuns)
	}
}

func TestWhatRunsRememberOfKeysIsBounded(t *testing.T) {
	const objects, members = 80, 400
	var usual []string
	for o := range objects {
		usual = append(usual, fmt.Sprintf(`"o%d":{"n":1}`, o))
	}
	for name, key := range map[string]func(i int) string{
		"long names":   func(i int) string { return fmt.Sprintf(`"%0250d"`, i) },
		"padded names": func(i int) string { return `"z"` + strings.Repeat(" ", i) },
	} {
		t.Run(name, func(t *testing.T) {
			seed := offline(decode.Options{})
			seed.TB = t
			seed.putJSON("{" + strings.Join(usual, ",") + "}")
			schema := seed.batch.Schema
			program := plainjson.Plain{}.Compile(schema).(cell.RunProgram)
			batch, before := column.NewBatch(schema), liveHeap()
			for o := range objects {
				var nulls []string
				for i := range members {
					nulls = append(nulls, key(i)+":null")
				}
				data := fmt.Appendf(nil, `{"o%d":{%s}}`, o, strings.Join(nulls, ","))
				batch.Truncate(0)
				program.DecodeRun(&cell.Run{}, []*cell.Cursor{{Data: data, End: len(data)}}, batch.Root.Children, batch.Root.BeginStruct())
			}
			if held := liveHeap() - before; held > 3<<20 {
				t.Errorf("the program holds %d bytes", held)
			}
			runtime.KeepAlive(program)
		})
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func pinnedJSON(schema string) decode.Options {
	return decode.Options{Pinned: &registry.Schema{Format: registry.JSON, Text: schema}}
}

func TestConnectsWrapperIsNotTakenForASchemaID(t *testing.T) {
	table := offline(decode.Options{})
	table.TB = t
	// The odd record is not JSON. It has a payload where this one would if its payload came last.
	wrapped := `{"payload":{"n":1},"schema":{"type":"struct","fields":[{"field":"n","type":"int64"}]}}`
	table.putJSON(wrapped)
	table.wantBad([]byte(wrapped[:len(wrapped)-len(`{"n":1}`)]+`{"n":2}`), "not valid JSON")
}

func TestConnectsWrapperIsOpenedAfterBareJSON(t *testing.T) {
	table := offline(decode.Options{})
	table.TB = t
	table.putJSON(`{"payload":{"n":1}}`, `{"schema":null,"payload":{"n":2}}`)
	table.wantRows(`{"payload":{"n":1}}`, `{"n":2}`)
}

func TestConnectsWrapperIsOpenedThoughTheTableHasColumnsOfItsNames(t *testing.T) {
	table := offline(decode.Options{})
	table.TB = t
	table.checkRuns(around(`{"schema":null,"payload":{"n":1},"more":2}`, recordOf([]byte(`{"schema":null,"payload":{"n":3}}`))))
}

func TestASchemaInAHeaderDoesNotTypeTheBareRecordsAfterIt(t *testing.T) {
	table := newTable(t, decode.Options{})
	id := table.register(schemaregistry.JSON, `{"type":"object","properties":{"n":{"type":"integer"}}}`).ID
	named := record.Record{Value: []byte(`{"n":1}`), Headers: []record.Header{{Key: []byte("__value_schema_id"), Value: framed(id)}}}
	table.mustAdd(named)
	if taken := table.decoder.AppendRun(t.Context(), table.batch, around(`{"n":1}`, recordOf([]byte(`{"n":2}`)))); taken != 0 {
		t.Errorf("a run took %d records with the schema of another", taken)
	}
}

func TestRunsLearnTheOrderOfMembersThatAreLeftOut(t *testing.T) {
	var records []record.Record
	for d := newDice(1); len(records) < 3000; {
		members := object{"id": 1}
		for range 8 {
			members[string(rune('a'+d.IntN(16)))] = 1
		}
		records = append(records, recordOf(must(json.Marshal(members))))
	}
	table := offline(decode.Options{})
	table.TB = t
	if inRuns := table.checkRuns(records); inRuns < len(records)*3/4 {
		t.Errorf("runs took %d of %d records", inRuns, len(records))
	}
}

func FuzzJSONRuns(f *testing.F) {
	for _, odd := range oddJSON {
		f.Add([]byte(usualJSON), []byte(odd))
	}
	for seed := range 20 {
		_, payload := produced(newDice(seed))
		f.Add(payload(), payload())
	}
	f.Fuzz(func(t *testing.T, usual, odd []byte) {
		table := offline(decode.Options{})
		table.TB = t
		table.checkRuns(around(string(usual), recordOf(odd)))
	})
}
