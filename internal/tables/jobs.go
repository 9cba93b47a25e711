package tables

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tarn/domain"
	"tarn/internal/fetch"
	"tarn/internal/ingest"
	"tarn/internal/jobs"
	"tarn/internal/lake"
)

const (
	// missingTopicTries covers a broker that has not yet heard of a topic made a moment ago.
	missingTopicTries = 3
	// stragglerTime is ample for other workers to notice a deletion and drop the files that they were writing.
	stragglerTime = 2 * time.Second
)

// HandleJobs makes a job runner do the jobs of tables.
func (s *Supervisor) HandleJobs(runner *jobs.Runner) {
	jobs.Handle(runner, s.create)
	jobs.Handle(runner, s.update)
	jobs.Handle(runner, s.delete)
}

// tableOf returns the newest form of a job's table, or nil if it has since been deleted.
func tableOf(ctx context.Context, attempt *jobs.Attempt, identity domain.TableIdentity) (domain.State, *domain.Table, error) {
	state, err := attempt.Recheck(ctx)
	if err != nil {
		return nil, nil, err
	}
	if table := domain.Get[domain.Table](state, identity.Target()); table != nil && table.ID == identity.ID {
		return state, table, nil
	}
	return state, nil, nil
}

// needsPerson returns the failure that ends a job, or nil if the job should be retried.
func needsPerson(attempt *jobs.Attempt, err error) *domain.TableFailure {
	if errors.Is(err, fetch.ErrTopicMissing) && attempt.Number < missingTopicTries {
		return nil
	}
	return ingest.FailureOf(err)
}

// create succeeds once the table is in storage with its start position fixed.
func (s *Supervisor) create(ctx context.Context, attempt *jobs.Attempt, command domain.CreateTable) (domain.Event, error) {
	state, table, err := tableOf(ctx, attempt, command.TableIdentity)
	if table == nil {
		return nil, err
	}
	opened, cluster, err := s.open(ctx, state, table)
	if failure := needsPerson(attempt, err); failure != nil {
		var event domain.Event
		if displaces(*failure, table.Status.Failure) {
			event = domain.TableFailed{TableID: table.ID, Failure: *failure}
		}
		return event, jobs.Permanent(errors.New(failure.Message))
	} else if err != nil {
		return nil, err
	}
	h, err := opened.Head(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the table's head: %w", err)
	}
	return domain.TableAttached{TableID: table.ID, Source: sourceOf(ctx, cluster, table, h)}, nil
}

func (s *Supervisor) update(ctx context.Context, attempt *jobs.Attempt, command domain.UpdateTable) (domain.Event, error) {
	state, table, err := tableOf(ctx, attempt, command.TableIdentity)
	if table == nil {
		return nil, err
	}
	if err := s.awaitOlder(ctx, table.ID, attempt.Job.Sequence); err != nil {
		return nil, err
	}
	// A table that cannot be opened can still be paused. Its runner puts the spec in force later.
	if !table.Suspended {
		_, _, err = s.open(ctx, state, table)
	}
	if failure := needsPerson(attempt, err); failure != nil {
		return nil, jobs.Permanent(errors.New(failure.Message))
	} else if err != nil {
		return nil, err
	}
	event := domain.TableUpdated{TableID: table.ID, Spec: command.Spec, Suspended: table.Suspended}
	if command.Suspended != nil {
		if event.Suspended = *command.Suspended; !event.Suspended {
			event.Acknowledges = attempt.Job.Sequence
		}
	}
	return event, nil
}

func (s *Supervisor) delete(ctx context.Context, attempt *jobs.Attempt, command domain.DeleteTable) (domain.Event, error) {
	if err := s.config.Heads.Close(ctx, command.ID); err != nil {
		return nil, fmt.Errorf("close the table's head: %w", err)
	}
	if err := s.awaitOlder(ctx, command.ID, attempt.Job.Sequence); err != nil {
		return nil, err
	}
	s.forget(ctx, command.TableIdentity)
	event := domain.TableDeleted{TableID: command.ID}
	if !command.Purge {
		return event, nil
	}
	err := s.purge(ctx, command)
	if ingest.FailureOf(err) != nil {
		return event, jobs.Permanent(fmt.Errorf("the table is deleted, but files remain in %s: %w", command.Storage.Path, err))
	}
	event.Purged = true
	return event, err
}

func (s *Supervisor) purge(ctx context.Context, command domain.DeleteTable) error {
	if s.member.Workers() > 1 {
		sleep(ctx, stragglerTime)
	}
	store, err := s.config.Storage(ctx, command.Storage)
	if err == nil {
		err = lake.Purge(ctx, s.config.Heads, store, command.ID)
	}
	if err != nil {
		return fmt.Errorf("erase the table's files: %w", err)
	}
	return nil
}
