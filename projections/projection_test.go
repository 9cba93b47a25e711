package projections

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/nats-io/nats.go/jetstream"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/embedded/natsserver"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func message(sequence uint64, command domain.Command) *events.Message {
	return &events.Message{Sequence: sequence, ID: fmt.Sprint("job-", sequence), Resource: command.Target(), Change: command}
}

func TestReadersShareOnlyALookupThatStartsAfterTheyArrive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		answers, got := make(chan uint64), make(chan uint64, 4)
		shared := sharedLookup{lookUp: func(context.Context) (uint64, error) { return <-answers, nil }}
		for range 4 {
			go func() { got <- must(shared.get(t.Context())) }()
			synctest.Wait()
		}
		answers <- 1
		synctest.Wait()
		answers <- 2
		if order := fmt.Sprint(<-got, <-got, <-got, <-got); order != "1 2 2 2" {
			t.Fatalf("the readers got %s", order)
		}
	})
}

func TestASnapshotAndItsIndexNeverChange(t *testing.T) {
	p := New(nil, nil)
	table := domain.TableIdentity{ID: "t", Cluster: "c", Topic: "orders"}
	users := domain.UsersOf(domain.TopicRef("c", "orders"))
	must(0, p.apply(message(1, domain.CreateTable{TableIdentity: table})))
	before := p.Current()
	must(0, p.apply(message(2, domain.DeleteTable{TableIdentity: table})))
	after := p.Current()
	if before.Resource(table.Target()) == nil || before.Count(users) != 1 || before.Job("job-2") != nil {
		t.Error("the earlier snapshot has changed")
	}
	if after.Resource(table.Target()) != nil || after.Count(users) != 0 || after.LastSequence(table.Target()) != 2 {
		t.Error("the later snapshot lacks the delete")
	}
}

func TestReachWakesAtItsSequenceAlsoWhenTheLogSkipsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, got := New(nil, nil), make(chan uint64, 1)
		go func() { got <- must(p.Reach(t.Context(), 3)).Sequence() }()
		for _, sequence := range []uint64{2, 5} {
			synctest.Wait()
			must(0, p.apply(message(sequence, domain.DeleteTag{ID: "a"})))
		}
		if sequence := <-got; sequence != 5 {
			t.Fatalf("it woke at %d", sequence)
		}
	})
}

func TestAMessageFromANewerTarnIsRefusedByName(t *testing.T) {
	stored := must(events.Encode(message(0, domain.DeleteTag{ID: "a"})))
	for name, change := range map[string][2]string{
		"format version 2":   {`"formatversion":1`, `"formatversion":2`},
		"tarn.tag.delete.v2": {"tarn.tag.delete.v1", "tarn.tag.delete.v2"},
	} {
		js := must(jetstream.New(natsserver.ForTest(t).Conn(t)))
		p := New(must(events.OpenLog(t.Context(), js, 1)), slog.Default())
		must(js.Publish(t.Context(), "tarn.cmd.tag.a", bytes.Replace(stored, []byte(change[0]), []byte(change[1]), 1)))
		if err := p.Run(t.Context()); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
