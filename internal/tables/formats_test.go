package tables_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"tarn/domain"
	"tarn/internal/delta/deltatest"
	"tarn/internal/tables"
)

func (t *table) files(prefix string) (count int) {
	for _, err := range t.open().Store().List(t.ctx, prefix) {
		t.check(err)
		count++
	}
	return count
}

func (t *table) awaitDeltaRows(count int) {
	t.Helper()
	t.eventually("a Delta log", true, func() any { return t.files("_delta_log/0") > 0 })
	t.eventually("Delta rows", count, func() any { return len(deltatest.Open(t, t.open().Store()).Rows()) })
}

func TestDeltaFailsAloneAndCatchesUp(t *testing.T) {
	t.Parallel()
	f := setup(t)
	w := f.worker()
	table := f.topic("orders", 1).create()
	table.send(0, numbers(0, 3)...)
	table.settle()
	table.Spec.Formats = []domain.TableFormat{domain.Iceberg, domain.Delta}
	table.update(nil, false)
	table.awaitDeltaRows(3)

	w.intercept(func(url string) error {
		if strings.Contains(url, "_delta_log") {
			return errors.New("no space left")
		}
		return nil
	})
	table.send(0, numbers(3, 5)...)
	failing := func() any { return len(table.state().Status.FailingFormats) }
	f.eventually("failing formats", 1, failing)
	table.send(0, numbers(5, 7)...)
	table.settle()
	if status := table.state().Status; status.Phase != domain.TableRunningPhase || !strings.Contains(status.FailingFormats[0].Message, "no space") {
		t.Errorf("%+v", status)
	}
	w.mend()
	f.eventually("failing formats", 0, failing)
	table.awaitDeltaRows(7)

	table.Spec.Formats = []domain.TableFormat{domain.Iceberg}
	table.update(nil, false)
	f.eventually("files of the Delta log", 0, func() any { return table.files("_delta_log/") })
}

func TestUpkeepRunsBesideIngestion(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.worker(func(c *tables.Config) { c.SweepGrace = time.Second })
	table := f.topic("orders", 1)
	table.Spec.Formats, table.Spec.RetentionMs = []domain.TableFormat{domain.Delta}, 1
	table.create()
	const commits = 20
	for n := range commits {
		table.send(0, numbers(n, n+1)...)
		table.settle()
	}
	f.eventually("small files merged and swept", true, func() any { return table.files("data/") < commits })
	table.pause()
	table.resume()
	table.holds(span(0, commits)...)
	table.awaitDeltaRows(commits)
}
