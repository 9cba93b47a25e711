package modeltest

import (
	"errors"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"tarn/internal/column"
	"tarn/internal/delta"
	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
	"tarn/internal/lake/upkeep"
)

const healthy = math.MaxInt32

// worker is a process that believes that it owns every partition and all upkeep, as one does after a long pause.
type worker struct {
	world *world
	table *laketest.Fixture
	js    *laketest.Interceptor
	// writesLeft counts down to a crash, after which no write succeeds.
	writesLeft atomic.Int64

	keeper   *upkeep.Keeper
	follower *delta.Follower
	shards   [partitions]*shard
	rewrite  *lake.Rewrite
}

// shard is a worker's view of one partition.
type shard struct {
	next    int64
	index   map[string]int64 // each key's offset
	pending *lake.Commit
}

func startWorker(w *world) *worker {
	k := &worker{world: w, js: &laketest.Interceptor{JetStream: w.JS}}
	k.writesLeft.Store(healthy)
	folder := laketest.FaultyFolder{Store: w.Folder, Fails: func(string) bool { return k.writesLeft.Add(-1) < 0 }}
	k.table = w.ReopenOn(laketest.HeadsOn(w.TB, k.js), folder)
	k.keeper = upkeep.New(k.table.Table, upkeep.Config{Keep: delta.Keep(folder)})
	k.follower = delta.NewFollower(k.table.Table, delta.Config{})
	return k
}

func (k *worker) act() {
	random := k.world.random
	var err error
	switch choice, partition := random.IntN(100), random.Int32N(partitions); {
	case choice < 15:
		err = k.read(partition)
	case choice < 55:
		if err = k.read(partition); err == nil {
			err = k.commit(partition)
		}
	case choice < 63:
		err = k.maintain()
	case choice < 75:
		err = k.rewriteSlowly()
	case choice < 81:
		err = k.sweep()
	case choice < 93:
		err = k.syncDelta()
	case choice < 97:
		err = k.changeSchema()
	default:
		err = k.configure()
	}
	if !errors.Is(err, lake.ErrStale) && !errors.Is(err, laketest.ErrInjected) {
		k.world.must(err)
	}
}

// read turns a partition's new records into a pending commit, unless there is one.
func (k *worker) read(partition int32) error {
	ctx := k.world.TB.Context()
	s, err := k.table.Current(ctx)
	if err != nil {
		return err
	}
	if k.shards[partition] == nil {
		k.shards[partition] = &shard{next: s.Head.Offsets[partition], index: map[string]int64{}}
		for _, row := range k.table.RowsAt(s) {
			if row.Partition == partition {
				k.shards[partition].index[row.Key] = row.Offset
			}
		}
	}
	sh, records := k.shards[partition], k.world.topic[partition]
	if sh.pending != nil {
		return nil
	}
	commit := &lake.Commit{
		TopicID: s.Head.TopicID, From: map[int32]int64{partition: sh.next}, To: map[int32]int64{partition: int64(len(records))},
		Deletes: map[int32][]int64{},
	}
	var rows []laketest.Row
	for _, r := range records[sh.next:] {
		if earlier, known := sh.index[r.Key]; known && s.Head.Upsert {
			commit.Deletes[partition] = append(commit.Deletes[partition], earlier)
		}
		if delete(sh.index, r.Key); !r.tombstone {
			rows, sh.index[r.Key] = append(rows, r.Row), r.Offset
		}
	}
	writer := k.table.NewWriter(s.Head, lake.WriterOptions{})
	defer writer.Abort()
	if err := writer.Write(ctx, laketest.Batch(s.Head.Schema, rows...)); err != nil {
		return err
	}
	commit.Files, err = writer.Finish(ctx)
	sh.next, sh.pending = int64(len(records)), commit
	return err
}

func (k *worker) commit(partition int32) error {
	sh := k.shards[partition]
	_, err := k.table.Commit(k.world.TB.Context(), *sh.pending)
	if sh.pending = nil; err != nil {
		k.shards[partition] = nil
	}
	return err
}

func (k *worker) maintain() error {
	_, err := k.keeper.RunOnce(k.world.TB.Context())
	return err
}

func (k *worker) sweep() error {
	_, err := k.keeper.Sweep(k.world.TB.Context())
	return err
}

// rewriteSlowly prepares the merge of a partition's files, or commits the one that it prepared some steps ago.
func (k *worker) rewriteSlowly() error {
	ctx := k.world.TB.Context()
	if prepared := k.rewrite; prepared != nil {
		k.rewrite = nil
		_, err := k.table.CommitRewrites(ctx, *prepared)
		return err
	}
	s, err := k.table.State(ctx)
	if err != nil {
		return err
	}
	var files []lake.File
	partition := k.world.random.Int32N(partitions)
	for _, f := range s.Files() {
		if lake.SpanOf(&s.Head, &f).Partition == partition {
			files = append(files, f)
		}
	}
	if len(files) == 0 {
		return nil
	}
	prepared, err := k.table.PrepareRewrite(ctx, s, files, time.Time{})
	k.rewrite = &prepared
	return err
}

func (k *worker) syncDelta() error {
	report, err := k.follower.Sync(k.world.TB.Context())
	if err == nil && !report.Waiting {
		k.world.checkDelta()
	}
	return err
}

// changeSchema adds a column, or takes the value from int to long to double.
func (k *worker) changeSchema() error {
	ctx := k.world.TB.Context()
	h, err := k.table.Head(ctx)
	if err != nil {
		return err
	}
	retype := k.world.random.IntN(2) == 0
	if value := h.Schema.Fields[1]; retype && value.Kind == column.Long {
		_, err = k.table.ConvertToDouble(ctx, value.ID)
		return err
	}
	_, err = k.table.ChangeSchema(ctx, func(s column.Schema) (column.Schema, error) {
		if retype && s.Fields[1].Kind == column.Int {
			s.Fields[1].Kind = column.Long
		} else {
			id := s.NextID()
			s.Fields = append(s.Fields, column.Field{ID: id, Name: "added" + strconv.Itoa(id), Kind: column.String})
		}
		return s, nil
	})
	return err
}

func (k *worker) configure() error {
	h, err := k.table.Head(k.world.TB.Context())
	if err != nil {
		return err
	}
	settings := h.Settings
	if settings.Revision++; k.world.random.IntN(2) == 0 {
		settings.CopyOnWrite = h.Upsert && !settings.CopyOnWrite
	} else {
		settings.Partitioned = !settings.Partitioned
	}
	_, err = k.table.Configure(k.world.TB.Context(), settings)
	return err
}
