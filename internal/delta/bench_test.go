package delta_test

import (
	"syscall"
	"testing"
	"time"

	"tarn/internal/lake/head"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkHistory compares the cost of following late commits with that of early ones. They come ten seconds apart, with upkeep between.
func BenchmarkHistory(b *testing.B) {
	const commits, window = 5000, 200
	for b.Loop() {
		f := setup(b, false, head.Settings{Compaction: true})
		var early, late time.Duration
		for i := range commits {
			f.Clock.Advance(10 * time.Second)
			f.add(1)
			f.must(f.keeper.RunOnce(b.Context()))
			start := cpuTime(b)
			f.sync()
			if spent := cpuTime(b) - start; i < window {
				early += spent
			} else if i >= commits-window {
				late += spent
			}
		}
		b.ReportMetric(float64(late)/float64(early), "late/early")
		b.ReportMetric(float64(late.Microseconds())/window, "cpu-µs/commit")
		b.ReportMetric(float64(len(f.Names("_delta_log/"))), "log-files")
	}
}
