package decode_test

import (
	"encoding/binary"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/twmb/avro"

	"tarn/internal/column"
	"tarn/internal/decode"
	"tarn/internal/registry"
)

// avroType is a random schema, with a way to write random values of it and to turn the library's reading into a column's value.
type avroType struct {
	schema string
	// branch names it in a union, which may hold each name once.
	branch string
	write  func() []byte
	expect func(read any) any
}

type avroDice struct {
	dice
	names int
}

func (d *avroDice) name() string {
	d.names++
	return fmt.Sprintf("N%d", d.names)
}

func (d *avroDice) raw(size int) []byte {
	data := make([]byte, size)
	for i := range data {
		data[i] = byte(d.Uint32())
	}
	return data
}

func asItIs(read any) any { return read }

func (d *avroDice) leaf() avroType {
	integer := func(bits int) func() []byte { return func() []byte { return binary.AppendVarint(nil, d.bits(bits)) } }
	logical := func(base, name string, write func() []byte, expect func(any) any) avroType {
		return avroType{fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name), base, write, expect}
	}
	name, size := d.name(), 1+d.IntN(20)
	precision := size * 5 / 2
	precision, scale := precision+1, d.IntN(precision)
	return oneOf(d.dice,
		avroType{`"boolean"`, "boolean", func() []byte { return []byte{byte(d.IntN(2))} }, asItIs},
		avroType{`"int"`, "int", integer(32), func(read any) any { return int64(read.(int32)) }},
		avroType{`"long"`, "long", integer(64), asItIs},
		avroType{`"float"`, "float", func() []byte { return d.raw(4) }, func(read any) any { return float64(read.(float32)) }},
		avroType{`"double"`, "double", func() []byte { return d.raw(8) }, asItIs},
		avroType{`"string"`, "string", func() []byte { return wire(d.text()) }, asItIs},
		avroType{`"bytes"`, "bytes", func() []byte { return wire(string(d.raw(d.IntN(9)))) }, asItIs},
		avroType{fmt.Sprintf(`{"type":"fixed","name":%q,"size":%d}`, name, size), name, func() []byte { return d.raw(size) }, asItIs},
		avroType{fmt.Sprintf(`{"type":"enum","name":%q,"symbols":["A","B","C"]}`, name), name, func() []byte { return wire(d.IntN(3)) }, asItIs},
		logical("int", "date", integer(24), asItIs),
		logical("long", oneOf(d.dice, "timestamp-millis", "timestamp-micros", "local-timestamp-millis", "local-timestamp-micros"), integer(50), asItIs),
		logical("long", "time-micros", func() []byte { return wire(d.IntN(86_400_000)*1000 + 1 + d.IntN(999)) }, func(read any) any {
			return time.Time{}.Add(read.(time.Duration)).Format("15:04:05.000000")
		}),
		avroType{
			fmt.Sprintf(`{"type":"bytes","logicalType":"decimal","precision":%d,"scale":%d}`, precision, scale), "bytes",
			func() []byte { return wire(string(d.raw(1 + d.IntN(size)))) },
			func(read any) any {
				text := read.(*big.Rat).FloatString(scale)
				if precision > 38 {
					return text
				}
				return column.DecimalText(text)
			},
		},
	)
}

func (d *avroDice) anyType(depth int) avroType {
	if depth == 0 || d.IntN(2) == 0 {
		return d.leaf()
	}
	return oneOf(d.dice, d.record, d.union, d.array, d.mapping)(depth - 1)
}

func (d *avroDice) record(depth int) avroType {
	fields, texts := make([]avroType, d.IntN(7)), []string{}
	for i := range fields {
		fields[i] = d.anyType(depth)
		texts = append(texts, fmt.Sprintf(`{"name":"f%d","type":%s}`, i, fields[i].schema))
	}
	name := d.name()
	return avroType{fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(texts, ",")), name, func() (data []byte) {
		for _, field := range fields {
			data = append(data, field.write()...)
		}
		return data
	}, func(read any) any {
		want := object{}
		for i, field := range fields {
			want[fmt.Sprint("f", i)] = field.expect(read.(object)[fmt.Sprint("f", i)])
		}
		return want
	}}
}

func (d *avroDice) union(depth int) avroType {
	var branches []avroType
	byName := map[string]avroType{}
	for len(branches) == 0 || d.IntN(2) == 0 {
		if branch := d.anyType(depth); branch.branch != "" && byName[branch.branch].schema == "" {
			branches, byName[branch.branch] = append(branches, branch), branch
		}
	}
	if d.IntN(4) > 0 {
		branches = append(branches, avroType{schema: `"null"`, write: func() []byte { return nil }})
	}
	d.Shuffle(len(branches), func(i, j int) { branches[i], branches[j] = branches[j], branches[i] })
	var texts []string
	for _, branch := range branches {
		texts = append(texts, branch.schema)
	}
	return avroType{"[" + strings.Join(texts, ",") + "]", "", func() []byte {
		index := d.IntN(len(branches))
		return wire(index, branches[index].write())
	}, func(read any) any {
		tagged, _ := read.(object)
		for name, value := range tagged {
			if len(byName) == 1 {
				return byName[name].expect(value)
			}
			return object{name: byName[name].expect(value)}
		}
		return nil
	}}
}

// blocks writes entries in several blocks, some with their size.
func (d *avroDice) blocks(entry func() []byte) (data []byte) {
	for range d.IntN(3) {
		count, block := 1+d.IntN(oneOf(d.dice, 2, 2, 2, 12)), []byte{}
		for range count {
			block = append(block, entry()...)
		}
		data = append(data, oneOf(d.dice, wire(count, block), wire(-count, len(block), block))...)
	}
	return append(data, 0)
}

func (d *avroDice) array(depth int) avroType {
	item := d.anyType(depth)
	return avroType{`{"type":"array","items":` + item.schema + `}`, "array", func() []byte { return d.blocks(item.write) }, func(read any) any {
		want := []any{}
		for _, element := range read.([]any) {
			want = append(want, item.expect(element))
		}
		return want
	}}
}

func (d *avroDice) mapping(depth int) avroType {
	item := d.anyType(depth)
	return avroType{`{"type":"map","values":` + item.schema + `}`, "map", func() []byte {
		return d.blocks(func() []byte { return wire(d.text(), item.write()) })
	}, func(read any) any {
		want := map[any]any{}
		for key, value := range read.(object) {
			want[key] = item.expect(value)
		}
		return want
	}}
}

func pinned(format registry.Format, text string) *table {
	return offline(decode.Options{Pinned: &registry.Schema{Format: format, Text: text}})
}

func TestAvroAgreesWithTheLibrary(t *testing.T) {
	for seed := range rounds(300) {
		root := (&avroDice{dice: newDice(seed)}).record(3)
		table, library := pinned(registry.Avro, root.schema), avro.MustParse(root.schema)
		table.TB = t
		for range 10 {
			data := root.write()
			// A record that is cut short must leave nothing behind for the next.
			if len(data) > 0 {
				if _, err := table.try(data[:len(data)*2/3]); err == nil {
					t.Fatalf("seed %d: part of a record was taken", seed)
				}
			}
			var read any
			must(library.Decode(data, &read, avro.TaggedUnions()))
			if d := difference(must(table.try(data)), root.expect(read)); d != "" {
				t.Fatalf("seed %d: row%s\n%s", seed, d, root.schema)
			}
		}
	}
}
