package keyindex_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"golang.org/x/sync/semaphore"

	"tarn/internal/ingest/keyindex"
)

func TestAgreesWithAMap(t *testing.T) {
	t.Parallel()
	for name, memory := range map[string]int64{"in memory": 1 << 30, "spilled": 100 << 10} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			allowance, dir := semaphore.NewWeighted(memory), t.TempDir()
			index := keyindex.New(allowance, dir)
			type identity struct {
				partition int32
				key       string
			}
			model := map[identity]int64{}
			random := rand.New(rand.NewPCG(3, 4))
			for step := range int64(200_000) {
				id := identity{random.Int32N(3), fmt.Sprint(random.IntN(25_000))}
				want, known := model[id]
				if !known {
					want = keyindex.None
				}
				model[id] = step << random.IntN(30)
				if random.IntN(5) == 0 {
					model[id] = keyindex.None
				}
				if got, err := index.Get(id.partition, []byte(id.key)); got != want || err != nil {
					t.Fatalf("step %d: got %d, want %d, %v", step, got, want, err)
				}
				if got, err := index.Swap(id.partition, []byte(id.key), model[id]); got != want || err != nil {
					t.Fatalf("step %d: swapped out %d, want %d, %v", step, got, want, err)
				}
			}
			if index.Spilled() != (name == "spilled") {
				t.Errorf("spilled: %v", index.Spilled())
			}

			abandoned := filepath.Join(dir, "tarn-keys-1")
			if err := os.Mkdir(abandoned, 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(filepath.Join(abandoned, "LOCK"), nil, 0o600); err != nil {
				t.Fatal(err)
			}
			err := keyindex.RemoveAbandoned(dir)
			if left, _ := os.ReadDir(dir); err != nil || (len(left) == 1) != index.Spilled() {
				t.Errorf("clean-up left %v, %v", left, err)
			}

			err = index.Close()
			if left, _ := os.ReadDir(dir); err != nil || len(left) > 0 || !allowance.TryAcquire(memory) {
				t.Errorf("closing left %v or memory held, %v", left, err)
			}
		})
	}
}

func TestSwapAllIsSwapInTurn(t *testing.T) {
	t.Parallel()
	for _, memory := range []int64{1 << 30, 0} {
		together, singly := keyindex.New(semaphore.NewWeighted(memory), t.TempDir()), keyindex.New(semaphore.NewWeighted(1<<30), t.TempDir())
		random := rand.New(rand.NewPCG(5, 6))
		for range 1500 {
			// With few keys, one comes again within a call.
			rows, keys := make([]keyindex.Row, random.IntN(150)), []int{5, 100_000}[random.IntN(2)]
			var want []int64
			for i := range rows {
				rows[i] = keyindex.Row{Partition: random.Int32N(2), Key: fmt.Append(nil, random.IntN(keys)), Offset: random.Int64N(20) - 1}
				previous, err := singly.Swap(rows[i].Partition, rows[i].Key, rows[i].Offset)
				if err != nil {
					t.Fatal(err)
				}
				want = append(want, previous)
			}
			err := together.SwapAll(rows)
			if err != nil || !slices.EqualFunc(rows, want, func(row keyindex.Row, offset int64) bool { return row.Offset == offset }) {
				t.Fatalf("swapped out %v, want %v, %v", rows, want, err)
			}
		}
		if together.Spilled() != (memory == 0) {
			t.Errorf("spilled with %d bytes: %v", memory, together.Spilled())
		}
		if err := errors.Join(together.Close(), singly.Close()); err != nil {
			t.Fatal(err)
		}
	}
}

func TestLargeIndexKeepsEveryKey(t *testing.T) {
	t.Parallel()
	index := keyindex.New(semaphore.NewWeighted(1<<30), t.TempDir())
	const keys = 700_000
	for n := range int64(2 * keys) {
		if got, err := index.Swap(0, strconv.AppendInt(nil, n%keys, 10), n); got != max(n-keys, keyindex.None) || err != nil {
			t.Fatalf("record %d replaced %d, %v", n, got, err)
		}
	}
	if err := index.Close(); err != nil {
		t.Fatal(err)
	}
}
