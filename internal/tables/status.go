package tables

import (
	"context"
	"fmt"

	"tarn/domain"
	"tarn/internal/lake/head"
	"tarn/projections"
)

const actor = "tarn-worker"

// status turns what one shard meets into events. It appends one only when the
// table's status would change, so a long outage costs a single event.
type status struct {
	runner *runner
	shard  int
}

func (r *runner) status(shard int) status { return status{runner: r, shard: shard} }

// report appends the event that decide makes of the table, if any. It asks the local
// projection first, so that having nothing to say costs no request.
func (s status) report(ctx context.Context, decide func(*domain.Table) domain.Event) error {
	ours, projection := s.runner.table, s.runner.supervisor.config.Projection
	decideIn := func(state *projections.State) domain.Event {
		if table := domain.Get[domain.Table](state, ours.Ref()); table != nil && table.ID == ours.ID {
			return decide(table)
		}
		return nil
	}
	if decideIn(projection.Current()) == nil {
		return nil
	}
	if err := projection.Report(ctx, actor, ours.Ref(), decideIn); err != nil {
		return fmt.Errorf("report the table's status: %w", err)
	}
	return nil
}

// mention is report for news that will come up again.
func (s status) mention(ctx context.Context, decide func(*domain.Table) domain.Event) {
	if err := s.report(ctx, decide); err != nil && ctx.Err() == nil {
		s.runner.logger.Warn("status is behind", "error", err)
	}
}

// current is false once a user has changed the table: what this runner met may no longer hold.
func (s status) current(table *domain.Table) bool {
	return table.Generation == s.runner.table.Generation
}

func (s status) Failed(ctx context.Context, failure domain.TableFailure) error {
	failure.Shard = s.shard
	return s.report(ctx, func(table *domain.Table) domain.Event {
		if !s.current(table) || !displaces(failure, table.Status.Failure) {
			return nil
		}
		return domain.TableFailed{TableID: table.ID, Failure: failure}
	})
}

func displaces(failure domain.TableFailure, known *domain.TableFailure) bool {
	return known == nil || !known.Suspends && (failure.Suspends || failure.Shard == known.Shard && failure.Code != known.Code)
}

func outageSubject(shard int) string { return fmt.Sprintf("shard %d", shard) }

func (s status) Outage(ctx context.Context, cause error) {
	s.raise(ctx, domain.WarningOutage, outageSubject(s.shard),
		fmt.Sprintf("The table is held up: %v. It keeps trying, and skips nothing.", cause))
}

func (s status) Healthy(ctx context.Context) {
	s.clear(ctx, domain.WarningOutage, outageSubject(s.shard))
	s.mention(ctx, func(table *domain.Table) domain.Event {
		failure := table.Status.Failure
		if !s.current(table) || table.Suspended || failure == nil || failure.Shard%table.Spec.Shards != s.shard {
			return nil
		}
		return domain.TableRunning{TableID: table.ID}
	})
}

// raise keeps a warning's first message for as long as its cause lasts.
func (s status) raise(ctx context.Context, code, subject, message string) {
	s.mention(ctx, func(table *domain.Table) domain.Event {
		if !s.current(table) || table.Status.Warning(code, subject) != nil {
			return nil
		}
		return domain.TableWarned{TableID: table.ID, Code: code, Subject: subject, Message: message}
	})
}

func (s status) clear(ctx context.Context, code, subject string) {
	s.mention(ctx, func(table *domain.Table) domain.Event {
		if !s.current(table) || table.Status.Warning(code, subject) == nil {
			return nil
		}
		return domain.TableWarningCleared{TableID: table.ID, Code: code, Subject: subject}
	})
}

// warnIf raises a warning about the whole table, or clears it.
func (s status) warnIf(ctx context.Context, holds bool, code, format string, args ...any) {
	if holds {
		s.raise(ctx, code, "", fmt.Sprintf(format, args...))
	} else {
		s.clear(ctx, code, "")
	}
}

// observer implements ingest.Observer.
type observer struct {
	status
	keeper *keeper // nil when another worker keeps the table
}

func (o *observer) Reading(ctx context.Context, ends map[int32]int64) {
	if o.keeper != nil && o.runner.table.Spec.Shards == 1 {
		o.keeper.sawEnds(ends)
	}
	o.mention(ctx, func(table *domain.Table) domain.Event {
		if !o.current(table) || table.Status.Phase != domain.TablePending {
			return nil
		}
		return domain.TableRunning{TableID: table.ID}
	})
}

func (o *observer) Saw(h head.Head) {
	if o.keeper != nil {
		o.keeper.sawHead(h)
	}
}

func (o *observer) Warn(ctx context.Context, warning domain.TableWarned) error {
	return o.report(ctx, func(table *domain.Table) domain.Event {
		if known := table.Status.Warning(warning.Code, warning.Subject); known != nil && known.Message == warning.Message {
			return nil
		}
		return warning
	})
}
