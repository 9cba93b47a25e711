// Package deltatest reads a Delta table as an outside reader does, sharing no code with package delta.
package deltatest

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/google/uuid"

	"tarn/internal/column"
	"tarn/internal/column/columntest"
	"tarn/internal/parquet"
	"tarn/internal/storage"
)

// Action is one line of a commit, with the members that a reader needs.
type Action struct {
	Protocol *Protocol
	MetaData *struct{ ID, SchemaString string }
	Add      *File
	Remove   *File
}

// Protocol is what a table asks of readers and writers.
type Protocol struct {
	MinReaderVersion, MinWriterVersion int
	ReaderFeatures, WriterFeatures     []string
}

// File is an add or a remove.
type File struct {
	Path, Stats    string
	Size           int64
	DataChange     bool
	DeletionVector *Vector
}

// Vector locates a deletion vector.
type Vector struct {
	PathOrInlineDv                   string
	Offset, SizeInBytes, Cardinality int
}

// Table is one version of a Delta table. Its methods end the test on any error.
type Table struct {
	Version      int64
	Protocol     Protocol
	ID           string
	SchemaString string
	// Files is keyed by path and deletion vector.
	Files map[string]*File

	tb    testing.TB
	store storage.Store
}

// Open reads the newest version, from the checkpoint that _last_checkpoint names. Its Version is -1 if there is no log.
func Open(tb testing.TB, store storage.Store) *Table {
	tb.Helper()
	t := &Table{Version: -1, Files: map[string]*File{}, tb: tb, store: store}
	if pointer, found := t.get("_delta_log/_last_checkpoint"); found {
		t.check(json.Unmarshal(pointer, &struct{ Version *int64 }{&t.Version}))
		for _, row := range t.readParquet(fmt.Sprintf("_delta_log/%020d.checkpoint.parquet", t.Version)) {
			var action Action
			line, err := json.Marshal(row)
			t.check(errors.Join(err, json.Unmarshal(line, &action)))
			t.apply(action)
		}
	}
	for ; t.Commit(t.Version+1) != nil; t.Version++ {
		for _, action := range t.Commit(t.Version + 1) {
			t.apply(action)
		}
	}
	return t
}

func (t *Table) check(err error) {
	t.tb.Helper()
	if err != nil {
		t.tb.Fatalf("read Delta version %d: %v", t.Version, err)
	}
}

func (t *Table) get(name string) (data []byte, found bool) {
	data, err := t.store.Get(t.tb.Context(), name)
	if errors.Is(err, storage.ErrNotFound) {
		return nil, false
	}
	t.check(err)
	return data, true
}

// Commit gives the actions of a version, or nil if the log lacks it.
func (t *Table) Commit(version int64) (actions []Action) {
	data, _ := t.get(fmt.Sprintf("_delta_log/%020d.json", version))
	for line := range bytes.Lines(data) {
		var action Action
		t.check(json.Unmarshal(line, &action))
		actions = append(actions, action)
	}
	return actions
}

func (t *Table) apply(action Action) {
	switch {
	case action.Protocol != nil:
		t.Protocol = *action.Protocol
	case action.MetaData != nil:
		t.ID, t.SchemaString = action.MetaData.ID, action.MetaData.SchemaString
	case action.Add != nil:
		t.Files[fmt.Sprint(action.Add.Path, action.Add.DeletionVector)] = action.Add
	case action.Remove != nil:
		delete(t.Files, fmt.Sprint(action.Remove.Path, action.Remove.DeletionVector))
	}
}

func (t *Table) readParquet(name string) []columntest.Row {
	data, err := t.store.Get(t.tb.Context(), name)
	t.check(err)
	file := bytes.NewReader(data)
	schema, err := parquet.ReadSchema(file, file.Size())
	t.check(err)
	reader, err := parquet.NewReader(file, file.Size(), schema)
	batch := column.NewBatch(schema)
	for err == nil {
		_, err = reader.Read(batch)
	}
	if !errors.Is(err, io.EOF) {
		t.check(err)
	}
	return columntest.Rows(batch)
}

// Rows gives the live rows in no set order, with columns matched by name.
func (t *Table) Rows() []columntest.Row {
	t.tb.Helper()
	var rows []columntest.Row
	for _, key := range slices.Sorted(maps.Keys(t.Files)) {
		file := t.Files[key]
		name, err := url.PathUnescape(file.Path)
		t.check(err)
		deleted := t.deleted(file.DeletionVector)
		for position, row := range t.readParquet(name) {
			if !deleted.ContainsInt(position) {
				rows = append(rows, row)
			}
		}
	}
	var schema any
	t.check(json.Unmarshal([]byte(t.SchemaString), &schema))
	return columntest.Project(column.Schema{Fields: namesIn(schema)}, rows)
}

// namesIn gives the fields of a Delta type, with names alone.
func namesIn(deltaType any) (fields []column.Field) {
	nested, _ := deltaType.(map[string]any)
	members, _ := nested["fields"].([]any)
	for _, member := range members {
		member, _ := member.(map[string]any)
		fields = append(fields, column.Field{Name: fmt.Sprint(member["name"]), Fields: namesIn(member["type"])})
	}
	for _, part := range []string{"elementType", "keyType", "valueType"} {
		if nested[part] != nil {
			fields = append(fields, column.Field{Fields: namesIn(nested[part])})
		}
	}
	return fields
}

func (t *Table) deleted(vector *Vector) *roaring64.Bitmap {
	const (
		digits    = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
		idLength  = 20
		bitmapTag = 1681511377
	)
	positions := roaring64.New()
	if vector == nil {
		return positions
	}
	split := len(vector.PathOrInlineDv) - idLength
	var id []byte
	for group := range slices.Chunk([]byte(vector.PathOrInlineDv[split:]), 5) {
		var value uint32
		for _, digit := range group {
			value = value*85 + uint32(strings.IndexByte(digits, digit))
		}
		id = binary.BigEndian.AppendUint32(id, value)
	}
	data, err := t.store.Get(t.tb.Context(), fmt.Sprintf("%s/deletion_vector_%s.bin", vector.PathOrInlineDv[:split], uuid.UUID(id)))
	t.check(err)
	bitmap := data[vector.Offset+4:][:vector.SizeInBytes]
	t.check(positions.UnmarshalBinary(bitmap[4:]))
	if !slices.Contains(t.Protocol.ReaderFeatures, "deletionVectors") || binary.LittleEndian.Uint32(bitmap) != bitmapTag ||
		binary.BigEndian.Uint32(data[vector.Offset+4+vector.SizeInBytes:]) != crc32.ChecksumIEEE(bitmap) ||
		int(positions.GetCardinality()) != vector.Cardinality {
		t.check(fmt.Errorf("deletion vector %+v is undeclared or malformed", vector))
	}
	return positions
}
