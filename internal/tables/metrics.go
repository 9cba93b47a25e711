package tables

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tarn/domain"
	"tarn/projections"
)

var (
	shardsMetric   = prometheus.NewDesc("tarn_worker_shards", "Shards that this worker has taken on.", nil, nil)
	bufferedMetric = prometheus.NewDesc("tarn_worker_buffered_bytes", "Memory of rows read and not yet committed.", nil, nil)

	lagMetric       = tableMetric("tarn_table_lag_offsets", "Offsets in the topic that are not yet in the table.")
	freshnessMetric = tableMetric("tarn_table_freshness_seconds", "How long the oldest record that is not yet committed has waited.")
	rowsMetric      = tableMetric("tarn_table_rows", "Rows in the table.")
	filesMetric     = tableMetric("tarn_table_files", "Live data files.")
	bytesMetric     = tableMetric("tarn_table_bytes", "Size of the live data files.")
	skippedMetric   = tableMetric("tarn_table_skipped_records_total", "Bad records left out of the table.")
	lostMetric      = tableMetric("tarn_table_lost_offsets_total", "Offsets that Kafka removed before they were read.")
	commitMetric    = tableMetric("tarn_table_last_commit_timestamp_seconds", "When the table last took records.")
	failedMetric    = tableMetric("tarn_table_failed", "1 while the table's phase is FAILED.")
	suspendedMetric = tableMetric("tarn_table_suspended", "1 while the table is paused, or waits to be resumed after a failure.")
	warningsMetric  = tableMetric("tarn_table_warnings", "Warnings in the table's status.")
	formatsMetric   = tableMetric("tarn_table_failing_formats", "Table formats that have fallen behind.")
)

func tableMetric(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, []string{"cluster", "topic"}, nil)
}

// Describe implements prometheus.Collector.
func (s *Supervisor) Describe(descriptions chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{
		shardsMetric, bufferedMetric, lagMetric, freshnessMetric, rowsMetric, filesMetric, bytesMetric, skippedMetric, lostMetric,
		commitMetric, failedMetric, suspendedMetric, warningsMetric, formatsMetric,
	} {
		descriptions <- d
	}
}

// Collect implements prometheus.Collector. A table's figures come from the worker that keeps it.
func (s *Supervisor) Collect(metrics chan<- prometheus.Metric) {
	metrics <- prometheus.MustNewConstMetric(shardsMetric, prometheus.GaugeValue, float64(s.Shards()))
	metrics <- prometheus.MustNewConstMetric(bufferedMetric, prometheus.GaugeValue, float64(s.BufferedBytes()))
	for table := range projections.List[domain.Table](s.config.Projection.Current(), domain.KindTable, "") {
		if r := s.keeping(table.ID); r != nil {
			collectTable(metrics, table, r.keeper.Load())
		}
	}
}

// keeping returns the runner of a table's first shard, if that is on this worker.
func (s *Supervisor) keeping(tableID string) *runner {
	s.mu.Lock()
	defer s.mu.Unlock()
	if runners := s.runners[tableID]; len(runners) > 0 && runners[0].shards[0] == 0 {
		return runners[0]
	}
	return nil
}

// collectTable gets no keeper for a table that cannot be opened.
func collectTable(metrics chan<- prometheus.Metric, table *domain.Table, k *keeper) {
	emit := func(d *prometheus.Desc, kind prometheus.ValueType, value float64) {
		metrics <- prometheus.MustNewConstMetric(d, kind, value, table.Cluster, table.Topic)
	}
	asNumber := map[bool]float64{true: 1}
	emit(failedMetric, prometheus.GaugeValue, asNumber[table.Status.Phase == domain.TableFailedPhase])
	emit(suspendedMetric, prometheus.GaugeValue, asNumber[table.Suspended])
	emit(warningsMetric, prometheus.GaugeValue, float64(len(table.Status.Warnings)))
	emit(formatsMetric, prometheus.GaugeValue, float64(len(table.Status.FailingFormats)))
	if k == nil {
		return
	}
	progress, known := k.progress()
	if !known {
		return
	}
	var waited time.Duration
	if !progress.BehindSince.IsZero() {
		waited = time.Since(progress.BehindSince)
	}
	emit(freshnessMetric, prometheus.GaugeValue, waited.Seconds())
	emit(lagMetric, prometheus.GaugeValue, float64(progress.Lag))
	emit(rowsMetric, prometheus.GaugeValue, float64(progress.Rows))
	emit(filesMetric, prometheus.GaugeValue, float64(progress.Files))
	emit(bytesMetric, prometheus.GaugeValue, float64(progress.Bytes))
	emit(skippedMetric, prometheus.CounterValue, float64(progress.SkippedRecords))
	emit(lostMetric, prometheus.CounterValue, float64(progress.LostOffsets))
	if !progress.LastCommitAt.IsZero() {
		emit(commitMetric, prometheus.GaugeValue, float64(progress.LastCommitAt.Unix()))
	}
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
