// Randomtable writes a seeded table in both formats, for outside readers to be checked on. Its schema
// grows and widens half way. It prints the rows as JSON by column, and where the Iceberg metadata is.
package main

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/internal/column"
	"tarn/internal/column/columntest"
	"tarn/internal/delta"
	"tarn/internal/embedded/natsserver"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/upkeep"
	"tarn/internal/storage"
)

var (
	folder  = flag.String("folder", "", "where the table goes")
	seed    = flag.Int("seed", 0, "decides the schema and the rows")
	depth   = flag.Int("depth", 0, "how deeply columns may nest")
	columns = flag.Int("columns", 30, "the least number of top-level columns")
	rows    = flag.Int("rows", 1000, "the rows of each of two large commits")
	memory  = flag.Int("memory", 64<<20, "the writer's budget, which bounds a row group")
	deletes = flag.Bool("deletes", false, "make an upsert table, and delete rows by merge-on-read")
	deltas  = flag.Bool("deltas", false, "use the delta encoding of integers")
	tidy    = flag.Bool("upkeep", false, "compact, and rewrite the narrower files")
)

var place = head.Columns{Partition: 1, Offset: 2, Timestamp: 3}

const firstRandomID = 100

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

type table struct {
	*lake.Table
	random   *columntest.Generator
	follower *delta.Follower
	rows     []columntest.Row
	next     int64
}

func main() {
	flag.Parse()
	ctx := context.Background()
	dataDir := must(os.MkdirTemp("", "randomtable"))
	defer os.RemoveAll(dataDir)
	server := must(natsserver.Start(natsserver.Config{Addr: "127.0.0.1:0", DataDir: dataDir, NoSync: true}))
	defer server.Close()
	heads := must(head.Open(ctx, must(jetstream.New(must(nats.Connect(server.URL())))), head.Config{}))

	t := &table{random: columntest.NewGenerator(*seed)}
	schema := t.random.WideSchema(*depth, *columns, firstRandomID)
	t.Table = must(lake.Create(ctx, heads, storage.NewFolder(*folder), "random", lake.Definition{
		Schema: withPlace(schema), Columns: place, Upsert: *deletes, TopicID: "topic",
		Settings: head.Settings{Compaction: true, RewriteNarrow: true, DeltaEncodings: *deltas},
	}))
	t.follower = delta.NewFollower(t.Table, delta.Config{})
	t.commit(ctx, *rows)
	must(t.ChangeSchema(ctx, func(column.Schema) (column.Schema, error) { return withPlace(t.random.Evolve(schema)), nil }))
	t.commit(ctx, *rows)
	// Enough versions for readers to start from a checkpoint and go on from it.
	for range 11 {
		t.commit(ctx, 3)
	}
	if *tidy {
		must(upkeep.New(t.Table, upkeep.Config{}).RunOnce(ctx))
		must(t.follower.Sync(ctx))
	}
	t.print(must(t.Head(ctx)))
}

func withPlace(schema column.Schema) column.Schema {
	schema.Fields = slices.Concat(schema.Fields, []column.Field{
		{ID: place.Partition, Name: "$$partition", Kind: column.Int},
		{ID: place.Offset, Name: "$$offset", Kind: column.Long},
		{ID: place.Timestamp, Name: "$$timestamp", Kind: column.TimestampTZ},
	})
	return schema
}

func (t *table) commit(ctx context.Context, count int) {
	h := must(t.Head(ctx))
	commit := lake.Commit{TopicID: h.TopicID, From: map[int32]int64{0: t.next}, To: map[int32]int64{0: t.next + int64(count)}}
	writer := t.NewWriter(h, lake.WriterOptions{Memory: *memory})
	for added := range slices.Chunk(t.random.Rows(h.Schema, count), 2000) {
		for _, row := range added {
			row["$$partition"], row["$$offset"], row["$$timestamp"] = int64(0), t.next, time.UnixMilli(1_800_000_000_000+t.next/100).UTC()
			t.next++
		}
		must(0, writer.Write(ctx, columntest.Batch(h.Schema, added...)))
		t.rows = append(t.rows, added...)
	}
	commit.Files = must(writer.Finish(ctx))
	if *deletes {
		commit.Deletes = map[int32][]int64{}
		t.rows = slices.DeleteFunc(t.rows, func(row columntest.Row) bool {
			offset, _ := row["$$offset"].(int64)
			deleted := t.random.IntN(60) == 0
			if deleted {
				commit.Deletes[0] = append(commit.Deletes[0], offset)
			}
			return deleted
		})
	}
	must(t.Commit(ctx, commit))
	must(t.follower.Sync(ctx))
}

func (t *table) print(h head.Head) {
	byColumn := map[string][]any{}
	for _, row := range columntest.Project(h.Schema, t.rows) {
		for name, value := range row {
			byColumn[name] = append(byColumn[name], canonical(value))
		}
	}
	must(0, json.NewEncoder(os.Stdout).Encode(map[string]any{"metadata": h.Metadata, "columns": byColumn}))
}

// canonical gives a value in a form that JSON keeps exactly.
func canonical(value any) any {
	switch value := value.(type) {
	case float64:
		if math.IsNaN(value) {
			return "NaN"
		}
		return fmt.Sprintf("%016x", math.Float64bits(value))
	case time.Time:
		return value.UnixMicro()
	case []byte:
		return hex.EncodeToString(value)
	case column.Entry:
		return []any{canonical(value.Key), canonical(value.Value)}
	case columntest.Row:
		for name, member := range value {
			value[name] = canonical(member)
		}
		return value
	case []any:
		return canonicalList(value)
	case []column.Entry:
		return canonicalList(value)
	default:
		return value
	}
}

func canonicalList[T any](values []T) []any {
	list := make([]any, len(values))
	for i, value := range values {
		list[i] = canonical(value)
	}
	return list
}
