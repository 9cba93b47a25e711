package service

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"tarn/internal/config"
	"tarn/internal/jobs"
)

// NewWorker gathers every feature's work into one task.
func (c *Core) NewWorker(ctx context.Context, settings config.Worker) (Task, error) {
	if err := settings.Check(); err != nil {
		return nil, err
	}
	w := &Worker{Core: c, Settings: settings, Jobs: jobs.NewRunner(c.ID, c.JetStream, c.Projection, c.Logger, jobs.Config{})}
	c.Metrics.MustRegister(prometheus.NewCounterFunc(prometheus.CounterOpts{
		Name: "tarn_job_retries_total", Help: "Attempts in this worker that met a passing fault.",
	}, func() float64 { return float64(w.Jobs.Retries()) }))
	for _, feature := range features {
		if feature.work != nil {
			if err := feature.work(ctx, w); err != nil {
				return nil, err
			}
		}
	}
	return func(ctx context.Context) error {
		if _, err := c.CatchUp(ctx); err != nil {
			return err
		}
		c.Logger.Info("worker is ready", "worker", c.ID)
		return together(append(w.Tasks, w.Jobs.Run)...)(ctx)
	}, nil
}
