package service

import (
	"context"

	"tarn/internal/config"
	"tarn/internal/jobs"
)

// NewWorker gathers every feature's work into one task.
func (c *Core) NewWorker(ctx context.Context, settings config.Worker) (Task, error) {
	if err := settings.Check(); err != nil {
		return nil, err
	}
	w := &Worker{Core: c, Settings: settings, Jobs: jobs.NewRunner(c.ID, c.JetStream, c.Projection, c.Logger, jobs.Config{})}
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
