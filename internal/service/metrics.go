package service

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tarn/domain"
)

var (
	logUp         = prometheus.NewDesc("tarn_log_up", "Whether the log's leader answers.", nil, nil)
	logMessages   = prometheus.NewDesc("tarn_log_messages", "Commands and events in the log.", nil, nil)
	projectionLag = prometheus.NewDesc("tarn_projection_lag_messages", "Messages of the log that this process has yet to read.", nil, nil)
	openJobs      = prometheus.NewDesc("tarn_jobs_open", "Jobs that have not ended.", []string{"state"}, nil)
	oldestJob     = prometheus.NewDesc("tarn_job_oldest_age_seconds", "Age of the oldest job that has not ended, or 0.", nil, nil)
)

// logMetrics reports the log and its jobs, as this process sees them.
type logMetrics struct{ core *Core }

func (logMetrics) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{logUp, logMessages, projectionLag, openJobs, oldestJob} {
		out <- desc
	}
}

func (m logMetrics) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), readyTimeout)
	defer cancel()
	last, err := m.core.Log.LastSequence(ctx)
	state := m.core.Projection.Current()
	if err != nil {
		gauge(logUp, 0)
	} else {
		gauge(logUp, 1)
		gauge(logMessages, float64(last))
		gauge(projectionLag, float64(last-min(last, state.Sequence())))
	}
	counts := map[domain.JobState]int{domain.JobQueued: 0, domain.JobRunning: 0, domain.JobRetrying: 0}
	var oldest time.Duration
	for job := range state.AllOpenJobs() {
		counts[job.State]++
		oldest = max(oldest, time.Since(job.CreatedAt))
	}
	for jobState, count := range counts {
		gauge(openJobs, float64(count), string(jobState))
	}
	gauge(oldestJob, oldest.Seconds())
}
