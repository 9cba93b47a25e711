package tables

import (
	"github.com/prometheus/client_golang/prometheus"

	"tarn/domain"
)

var (
	shardsMetric   = prometheus.NewDesc("tarn_worker_shards", "Shards that this worker has taken on.", nil, nil)
	bufferedMetric = prometheus.NewDesc("tarn_worker_buffered_bytes", "Memory of rows read and not yet committed.", nil, nil)

	lagMetric     = tableMetric("tarn_table_lag_offsets", "Offsets in the topic that are not yet in the table.")
	rowsMetric    = tableMetric("tarn_table_rows", "Rows in the table.")
	skippedMetric = tableMetric("tarn_table_skipped_records_total", "Bad records left out of the table.")
	lostMetric    = tableMetric("tarn_table_lost_offsets_total", "Offsets that Kafka removed before they were read.")
	commitMetric  = tableMetric("tarn_table_last_commit_timestamp_seconds", "When the table last took records.")
)

func tableMetric(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"cluster", "topic"}, nil)
}

// Describe implements prometheus.Collector.
func (s *Supervisor) Describe(descriptions chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{shardsMetric, bufferedMetric, lagMetric, rowsMetric, skippedMetric, lostMetric, commitMetric} {
		descriptions <- d
	}
}

// Collect implements prometheus.Collector. A table's figures come from the worker that keeps it.
func (s *Supervisor) Collect(metrics chan<- prometheus.Metric) {
	metrics <- prometheus.MustNewConstMetric(shardsMetric, prometheus.GaugeValue, float64(s.Shards()))
	metrics <- prometheus.MustNewConstMetric(bufferedMetric, prometheus.GaugeValue, float64(s.BufferedBytes()))
	for _, k := range s.keepers() {
		progress, known := k.progress()
		if !known {
			continue
		}
		emit := func(d *prometheus.Desc, kind prometheus.ValueType, value int64) {
			metrics <- prometheus.MustNewConstMetric(d, kind, float64(value), k.table.Cluster, k.table.Topic)
		}
		emit(lagMetric, prometheus.GaugeValue, progress.Lag)
		emit(rowsMetric, prometheus.GaugeValue, progress.Rows)
		emit(skippedMetric, prometheus.CounterValue, progress.SkippedRecords)
		emit(lostMetric, prometheus.CounterValue, progress.LostOffsets)
		if !progress.LastCommitAt.IsZero() {
			emit(commitMetric, prometheus.GaugeValue, progress.LastCommitAt.Unix())
		}
	}
}

// keepers has one keeper for a topic, even while its deleted table is still stopping.
func (s *Supervisor) keepers() map[domain.Ref]*keeper {
	s.mu.Lock()
	defer s.mu.Unlock()
	keepers := map[domain.Ref]*keeper{}
	for _, runners := range s.runners {
		if k := runners[0].keeper.Load(); k != nil {
			keepers[k.table.Ref()] = k
		}
	}
	return keepers
}

// Shards counts the shards that this worker has taken on, those of suspended tables included.
func (s *Supervisor) Shards() (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, runners := range s.runners {
		if last := runners[len(runners)-1]; !last.halted {
			count += len(last.shards)
		}
	}
	return count
}

// BufferedBytes is the memory of the rows that have been read and not yet committed.
func (s *Supervisor) BufferedBytes() int64 { return s.budget.RowBytes() }
