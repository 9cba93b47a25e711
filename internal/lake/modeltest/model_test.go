// Package modeltest holds a table, in both formats, to a plain map while workers race and crash.
package modeltest

import (
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"tarn/internal/delta/deltatest"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/laketest"
	"tarn/internal/lake/upkeep"
)

const (
	partitions = 2
	keys       = 12
	workers    = 3
	steps      = 140
	// scenarios is the number of ways in which a seed picks the kind of table.
	scenarios = 4
)

// record is a put, or a delete of its key.
type record struct {
	laketest.Row
	tombstone bool
}

// world is a topic, its table, and the workers that fight over that.
type world struct {
	*laketest.Fixture
	random  *rand.Rand
	topic   [partitions][]record
	workers [workers]*worker

	offsets map[int32]int64 // the furthest that the table has been seen to be
	expired map[laketest.Row]bool
	backup  head.Head
	// A reader that opened a state has a grace period to finish, and a catalog that holds one has for ever.
	reading, held *lake.State
	readingSince  time.Time
	deltaChecks   int
}

// TARN_TEST_SCALE multiplies the seeds.
func TestATableEqualsItsModelInBothFormats(t *testing.T) {
	scale, _ := strconv.Atoi(os.Getenv("TARN_TEST_SCALE"))
	for seed := range uint64(scenarios * max(1, scale)) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			w := newWorld(t, seed)
			for range steps {
				w.step()
				w.check()
			}
			w.settle()
		})
	}
}

func newWorld(t *testing.T, seed uint64) *world {
	settings := head.Settings{Partitioned: true, Compaction: true, RewriteNarrow: true, Retention: 20 * time.Minute}
	scenario := seed % scenarios
	if settings.CopyOnWrite = scenario == 2; scenario == 3 || seed%(2*scenarios) == scenarios {
		settings.DataRetention = 2 * time.Hour
	}
	w := &world{
		Fixture: laketest.NewIn(t, laketest.NewMemoryFolder(), scenario > 0, settings),
		random:  rand.New(rand.NewPCG(seed, 0)), expired: map[laketest.Row]bool{},
	}
	w.backup = w.Latest().Head
	for i := range w.workers {
		w.workers[i] = startWorker(w)
	}
	return w
}

func (w *world) must(err error) {
	w.TB.Helper()
	if err != nil {
		w.TB.Fatal(err)
	}
}

func (w *world) step() {
	w.produce()
	switch choice := w.random.IntN(100); {
	case choice < 6:
		w.Clock.Advance(time.Duration(w.random.IntN(70)) * time.Minute)
	case choice < 8:
		w.restoreNATS()
	case choice < 10:
		w.held = w.Latest()
		w.must(w.Hold(w.TB.Context(), "catalog", w.held.Head.Version))
	default:
		w.work()
	}
}

func (w *world) produce() {
	upsert := w.backup.Upsert
	for range w.random.IntN(4) {
		partition := w.random.Int32N(partitions)
		w.topic[partition] = append(w.topic[partition], record{
			tombstone: upsert && w.random.IntN(5) == 0,
			Row: laketest.Row{
				Partition: partition, Offset: int64(len(w.topic[partition])), Time: w.Clock.Now().UTC().Truncate(time.Microsecond),
				Key: strconv.Itoa(w.random.IntN(keys)), Value: w.random.Int64N(1000),
			},
		})
	}
}

// work has one worker act. It may crash at any write, lose an answer, or be overtaken just before its swap.
func (w *world) work() {
	i := w.random.IntN(workers)
	actor := w.workers[i]
	switch w.random.IntN(10) {
	case 0:
		actor.writesLeft.Store(w.random.Int64N(6))
	case 1:
		actor.js.LoseAnswer(func() {})
	case 2, 3:
		actor.js.Intercept(func(send func() error) error {
			w.workers[(i+1)%workers].act()
			return send()
		})
	}
	actor.act()
	actor.js.Next.Store(nil)
	if actor.writesLeft.Swap(healthy) < 0 {
		w.workers[i] = startWorker(w)
	}
}

// restoreNATS brings back an old head. One worker restarts, and the others never notice.
func (w *world) restoreNATS() {
	newest := w.Latest().Head
	_, err := w.Heads.Swap(w.TB.Context(), newest, w.backup)
	w.must(err)
	w.backup, w.workers[0] = newest, startWorker(w)
}

// model folds the topic, up to some offsets, into a map.
func (w *world) model(h head.Head) []laketest.Row {
	var all []laketest.Row
	for partition, records := range w.topic {
		rows := map[string]laketest.Row{}
		for _, r := range records[:h.Offsets[int32(partition)]] {
			switch {
			case !h.Upsert:
				rows[strconv.FormatInt(r.Offset, 10)] = r.Row
			case r.tombstone:
				delete(rows, r.Key)
			default:
				rows[r.Key] = r.Row
			}
		}
		all = slices.AppendSeq(all, maps.Values(rows))
	}
	laketest.Sort(all)
	return all
}

func (w *world) check() {
	s := w.Latest()
	for partition, offset := range w.offsets {
		if s.Head.Offsets[partition] < offset {
			w.TB.Fatalf("offsets moved back from %v to %v", w.offsets, s.Head.Offsets)
		}
	}
	w.offsets = s.Head.Offsets

	got := w.RowsAt(s)
	retention := s.Head.Settings.DataRetention
	want := slices.DeleteFunc(w.model(s.Head), func(row laketest.Row) bool {
		if retention > 0 && w.Clock.Now().Sub(row.Time) > retention && !slices.Contains(got, row) {
			w.expired[row] = true
		}
		return w.expired[row]
	})
	laketest.ExpectRows(w.TB, got, want)

	if w.reading == nil || w.Clock.Now().Sub(w.readingSince) >= upkeep.DefaultGrace {
		w.reading, w.readingSince = s, w.Clock.Now()
	}
	if w.random.IntN(10) == 0 {
		w.checkStored(s, w.reading, w.held)
	}
}

// checkStored reads states from storage alone.
func (w *world) checkStored(states ...*lake.State) {
	for _, s := range states {
		if s != nil {
			fresh := w.Reopen()
			stored, err := fresh.StateAt(w.TB.Context(), s.Head)
			w.must(err)
			laketest.ExpectRows(w.TB, fresh.RowsAt(stored), w.RowsAt(s))
		}
	}
}

// checkDelta is called when the log has just caught up with the table.
func (w *world) checkDelta() {
	w.deltaChecks++
	var got []laketest.Row
	for _, values := range deltatest.Open(w.TB, w.Folder).Rows() {
		got = append(got, laketest.RowOf(values))
	}
	laketest.Sort(got)
	laketest.ExpectRows(w.TB, got, w.Rows())
}

// settle lets one healthy worker finish, after which all records are in, and no other data file is left.
func (w *world) settle() {
	last := startWorker(w)
	for partition := range int32(partitions) {
		last.shards[partition] = nil
		w.must(errors.Join(last.read(partition), last.commit(partition)))
		if got, want := w.Latest().Head.Offsets[partition], int64(len(w.topic[partition])); got != want {
			w.TB.Fatalf("partition %d ends at %d, want %d", partition, got, want)
		}
	}
	w.must(w.Hold(w.TB.Context(), "catalog"))
	w.held = nil
	for range 12 {
		w.must(errors.Join(last.maintain(), last.sweep(), last.syncDelta()))
		w.check()
		w.Clock.Advance(upkeep.DefaultGrace + time.Minute)
	}
	if stored, live := len(w.Names("data/")), w.Latest().Head.Files; int64(stored) != live || w.deltaChecks < 13 {
		w.TB.Errorf("%d data files are stored and %d live; Delta was checked %d times", stored, live, w.deltaChecks)
	}
}
