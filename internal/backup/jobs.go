package backup

import (
	"context"
	"fmt"

	"tarn/domain"
	"tarn/events"
	"tarn/projections"
)

const (
	// actor signs what a restore appends.
	actor           = "tarn restore"
	abandonedReason = "the job was open in a backup that has been restored, and is not run again; send the request again if it is still wanted"
)

// abandonment returns the event that ends a job that could destroy something made since the backup, or nil.
func abandonment(command domain.Command) domain.Event {
	refusal := domain.BrokerRefusal{Code: "RESTORED_FROM_BACKUP", Message: abandonedReason}
	switch command := command.(type) {
	case domain.DeleteTopic:
		return domain.TopicDeleteRefused{BrokerRefusal: refusal}
	case domain.UpdateTopic: // an old retention would delete records
		return domain.TopicUpdateRefused{BrokerRefusal: refusal}
	case domain.DeleteView:
		return domain.JobEnded{}
	case domain.DeleteTable:
		if command.Purge {
			return domain.TableDeleted{TableID: command.ID}
		}
	}
	return nil
}

// abandonJobs fails the open jobs that must not run again, and returns them.
func abandonJobs(ctx context.Context, projection *projections.Projection) ([]*domain.Job, error) {
	state, err := projection.Sync(ctx)
	if err != nil {
		return nil, err
	}
	var abandoned []*domain.Job
	for job := range state.AllOpenJobs() {
		event := abandonment(job.Command)
		if event == nil {
			continue
		}
		_, err := projection.Append(ctx, projection.Current(), func(*projections.State) (*events.Message, error) {
			progress := domain.JobProgress{State: domain.JobFailed, Attempt: job.Attempts, Error: abandonedReason}
			return &events.Message{Resource: job.Target, Actor: actor, Job: job.ID, Progress: progress, Change: event}, nil
		})
		if err != nil {
			return abandoned, fmt.Errorf("end job %s: %w", job.ID, err)
		}
		abandoned = append(abandoned, job)
	}
	return abandoned, nil
}
