package lake_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"tarn/internal/column"
	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
)

func changeSchema(f *laketest.Fixture, edit func(*column.Schema)) error {
	_, err := f.ChangeSchema(f.TB.Context(), func(s column.Schema) (column.Schema, error) {
		edit(&s)
		return s, nil
	})
	return err
}

func addColumn(f *laketest.Fixture, name string) {
	f.TB.Helper()
	err := changeSchema(f, func(s *column.Schema) {
		list := column.Field{ID: s.NextID(), Name: name, Kind: column.List}
		list.Fields = []column.Field{{ID: s.NextID(), Name: "element", Kind: column.Long}}
		s.Fields = slices.Insert(s.Fields, 2, list)
	})
	if err != nil {
		f.TB.Fatal(err)
	}
}

func widenValue(s *column.Schema) { s.Fields[1].Kind = column.Long }

func TestRacingSchemaChangesNeverShareAFieldID(t *testing.T) {
	other := appendTable(t)
	f, js := intercepted(other)
	js.Intercept(func(send func() error) error {
		addColumn(other, "first")
		return send()
	})
	addColumn(f, "second")

	schemas := readMetadata(f).Schemas
	for name, want := range map[string]int{"key": laketest.KeyField, "first": 6, "first.element": 7, "second": 8, "second.element": 9} {
		if field, _ := schemas[len(schemas)-1].FindFieldByName(name); field.ID != want {
			t.Errorf("Iceberg has id %d for %s, want %d", field.ID, name, want)
		}
	}
}

func TestSchemaChangesThatWouldBreakOldFilesAreRefused(t *testing.T) {
	f := appendTable(t)
	for cause, edit := range map[string]func(*column.Schema){
		"would be dropped":   func(s *column.Schema) { s.Fields = s.Fields[1:] },
		"would be renamed":   func(s *column.Schema) { s.Fields[0].Name = "other" },
		"from int to double": func(s *column.Schema) { s.Fields[1].Kind = column.Double },
		"given out again":    func(s *column.Schema) { s.LastID-- },
		"not have a new id":  func(s *column.Schema) { s.Fields = append(s.Fields, column.Field{ID: 99, Name: "x", Kind: column.Int}) },
		"repeats a name": func(s *column.Schema) {
			s.Fields = append(s.Fields, column.Field{ID: s.NextID(), Name: "key", Kind: column.Int})
		},
	} {
		if err := changeSchema(f, edit); !errors.Is(err, lake.ErrSchemaChange) || !strings.Contains(err.Error(), cause) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}

func TestFilesFromBeforeAWideningStayReadableAndAreKnownAsNarrow(t *testing.T) {
	f := appendTable(t)
	inFlight := f.Prepare(series(0, 0, 2)...)
	if err := changeSchema(f, widenValue); err != nil {
		t.Fatal(err)
	}
	f.Apply(inFlight)
	wide := series(0, 2, 3)
	wide[0].Value = 1 << 40
	f.Append(wide...)

	f.Expect(series(0, 0, 2), wide)
	s := f.Reopen().Latest()
	if !s.Narrow(s.Files()[0]) || s.Narrow(s.Files()[1]) {
		t.Errorf("narrow: %t and %t", s.Narrow(s.Files()[0]), s.Narrow(s.Files()[1]))
	}
}

func TestAnIntegerColumnBecomesADoubleInOneCommit(t *testing.T) {
	underEachStrategy(t, func(t *testing.T, other *laketest.Fixture) {
		other.Append(slices.Concat(series(0, 0, 4), series(1, 0, 4))...)
		other.Delete(0, 1)
		ofOldSchema, planned := other.Prepare(series(2, 0, 1)...), lake.Rewrite{}
		f, js := intercepted(other)
		// The first swap reserves the id; the second finds that another shard has been at work.
		js.Intercept(func(reserve func() error) error {
			js.Intercept(func(send func() error) error {
				other.Delete(1, 2)
				other.Append(series(0, 10, 12)...)
				s := other.Latest()
				planned = must(other.PrepareRewrite(t.Context(), s, s.Files()[:1], s.Head.Cutoff))
				return send()
			})
			return reserve()
		})
		h := must(f.ConvertToDouble(t.Context(), laketest.ValueField))

		if value := h.Schema.Fields[1]; value.Name != "value" || value.Kind != column.Double || value.ID == laketest.ValueField {
			t.Errorf("the column is %+v", value)
		}
		expectRefusal(other, ofOldSchema, lake.ErrStale)
		if must(other.CommitRewrites(t.Context(), planned)) != 0 {
			t.Error("a compaction brought the integer column back")
		}
		f.Expect(series(0, 0, 1), series(0, 2, 4), series(0, 10, 12), series(1, 0, 2), series(1, 3, 4))
		if again := must(f.ConvertToDouble(t.Context(), laketest.ValueField)); again.Version != h.Version {
			t.Error("converting again changed the table")
		}
	})
}

func TestListElementsBecomeDoublesOnlyIfAllAreExact(t *testing.T) {
	for element, convertible := range map[int64]bool{1 << 53: true, 1<<53 + 1: false} {
		f := appendTable(t)
		addColumn(f, "list")
		h := f.Latest().Head
		batch := laketest.Batch(h.Schema, series(0, 0, 1)...)
		list := batch.Column("list")
		list.Children[0].AppendInt(-2)
		list.Children[0].AppendNull()
		list.Children[0].AppendInt(element)
		list.EndList()
		writer := f.NewWriter(h, lake.WriterOptions{})
		if err := writer.Write(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
		f.Apply(lake.Commit{TopicID: h.TopicID, To: map[int32]int64{0: 1}, Files: must(writer.Finish(t.Context()))})

		want, wantErr := []any{-2.0, nil, float64(element)}, error(nil)
		if !convertible {
			want, wantErr = []any{int64(-2), nil, element}, lake.ErrNotConvertible
		}
		if _, err := f.ConvertToDouble(t.Context(), list.Children[0].Field.ID); !errors.Is(err, wantErr) {
			t.Errorf("converting %d gave %v", element, err)
		}
		var got any
		err := f.Scan(t.Context(), f.Latest(), lake.ScanOptions{}, func(b *column.Batch) error {
			got = b.Row(0)["list"]
			return nil
		})
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("read %v (%v), want %v", got, err, want)
		}
	}
}

func TestThePartitionFieldGivesWayToAColumnOfItsName(t *testing.T) {
	f := appendTable(t)
	f.Append(series(0, 0, 2)...)
	addColumn(f, "_kafka_day")
	f.Append(series(0, 2, 4)...)
	if specs := readMetadata(f).Specs; len(specs) != 1 || specs[0].Field(0).Name != "_kafka_day_" {
		t.Errorf("the specs are %v", specs)
	}
	if partitions := rowsByPartition(f); len(partitions) != 1 {
		t.Errorf("one day's rows are in %v", partitions)
	}
}
