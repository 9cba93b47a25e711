package assign_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/internal/embedded/natsserver"
	"tarn/internal/tables/assign"
)

func spread(workers, owners []string) int {
	counts := make([]int, len(workers))
	for _, owner := range owners {
		counts[slices.Index(workers, owner)]++
	}
	return slices.Max(counts) - slices.Min(counts)
}

func TestBalanceIsEvenAndMovesLittle(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 6))
	workers, shards, plan := []string{"w"}, map[string]int{}, assign.Plan{}
	for step := range 600 {
		var total int
		for _, count := range shards {
			total += count
		}
		allowed := 2
		switch table := fmt.Sprint("t", random.IntN(60)); {
		case random.IntN(10) == 0 && len(workers) < 8:
			workers = append(workers, fmt.Sprint("w", step))
			allowed += total / len(workers)
		case random.IntN(10) == 0 && len(workers) > 1:
			gone := random.IntN(len(workers))
			workers = slices.Delete(workers, gone, gone+1)
		case shards[table] > 0:
			delete(shards, table)
		default:
			shards[table] = 1 + random.IntN(8)/7*random.IntN(6)
		}
		next := plan.Balance(workers, shards)
		var all []string
		moved := 0
		for table, count := range shards {
			if len(next[table]) != count || spread(workers, next[table]) > 1 {
				t.Fatalf("step %d: table has %v on %v", step, next[table], workers)
			}
			all = append(all, next[table]...)
			for index, before := range plan[table] {
				if slices.Contains(workers, before) && next[table][index] != before {
					moved++
				}
			}
		}
		if spread(workers, all) > 1 || moved > allowed+1 || len(next) != len(shards) {
			t.Fatalf("step %d: spread %d, %d moves of %d shards", step, spread(workers, all), moved, total)
		}
		if plan = next; !reflect.DeepEqual(plan.Balance(workers, shards), plan) {
			t.Fatalf("step %d: the plan does not rest", step)
		}
	}
}

type worker struct {
	*assign.Member
	conn *nats.Conn
	stop func()
}

func TestWorkersShareAndTakeOver(t *testing.T) {
	t.Parallel()
	server := natsserver.ForTest(t)
	tables := map[string]int{"hot": 3, "a": 1, "b": 1, "c": 1}
	start := func(id string, heartbeat time.Duration) worker {
		conn := server.Conn(t)
		js, err := jetstream.New(conn)
		if err != nil {
			t.Fatal(err)
		}
		member := assign.New(js, assign.Config{ID: id, Heartbeat: heartbeat, Logger: slog.New(slog.DiscardHandler)})
		member.Want(tables)
		ctx, cancel := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { member.Run(ctx) })
		t.Cleanup(running.Wait)
		return worker{member, conn, func() { cancel(); running.Wait() }}
	}
	await := func(each int, workers ...worker) {
		t.Helper()
		for deadline := time.After(time.Minute); ; {
			held, even := map[string]bool{}, true
			for _, w := range workers {
				before := len(held)
				for table := range tables {
					for _, index := range w.Shards(table) {
						held[fmt.Sprint(table, index)] = true
					}
				}
				even = even && len(held)-before == each
			}
			if even {
				return
			}
			select {
			case <-deadline:
				t.Fatalf("want %d shards each, have %v", each, held)
			case <-time.After(10 * time.Millisecond):
			}
		}
	}
	const quick = 100 * time.Millisecond
	first := start("1", quick)
	await(6, first)
	second, third := start("2", quick), start("3", quick)
	await(2, first, second, third)
	first.conn.Close()
	await(3, second, third)
	second.stop()
	await(6, third)

	// These would wait hours for a silent worker, so only leaving can hand over.
	server = natsserver.ForTest(t)
	leaving := start("4", time.Hour)
	await(6, leaving)
	leaving.stop()
	await(6, start("5", time.Hour))
}
