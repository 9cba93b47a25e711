package tables

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tarn/internal/storage"
)

// errUnshared stops a worker. Its shards would commit files that no other process can read.
var errUnshared = errors.New("every worker needs the same warehouse, at the same address: use a bucket or a shared mount")

// Each worker keeps a marker in the warehouse while it runs, so that a new one can prove that it sees the same storage.
func markerOf(worker string) string { return "_tarn/workers/" + worker }

// enterWarehouse waits out passing faults. It fails if the warehouse is unusable, or is not that of the live workers.
func (s *Supervisor) enterWarehouse(ctx context.Context) error {
	for warehouse := s.config.Warehouse; ctx.Err() == nil; sleep(ctx, time.Second) {
		err := warehouse.Put(ctx, markerOf(s.id), []byte(warehouse.URL("")))
		if err == nil {
			err = s.checkWarehouse(ctx, func(string) bool { return true })
		}
		if err == nil || ctx.Err() != nil {
			break
		}
		if errors.Is(err, errUnshared) || storage.NeedsOperator(err) {
			return fmt.Errorf("--warehouse: %w", err)
		}
		s.config.Logger.Warn("tables are waiting for the warehouse", "error", err)
	}
	return nil
}

// HasWarehouse reports whether this worker has reached the warehouse since it started, and so takes tables.
func (s *Supervisor) HasWarehouse() bool {
	select {
	case <-s.admitted:
		return true
	default:
		return false
	}
}

// recheckWarehouse catches workers that started at the same moment. The younger one gives way.
func (s *Supervisor) recheckWarehouse(ctx context.Context) error {
	sleep(ctx, s.member.ProofTime())
	if err := s.checkWarehouse(ctx, func(worker string) bool { return worker < s.id }); errors.Is(err, errUnshared) {
		return fmt.Errorf("--warehouse: %w", err)
	}
	return nil
}

func (s *Supervisor) checkWarehouse(ctx context.Context, matters func(worker string) bool) error {
	before, err := s.member.Heartbeats(ctx)
	if err != nil {
		return err
	}
	ours, strangers := s.config.Warehouse.URL(""), map[string]error{}
	for worker := range before {
		if !matters(worker) {
			continue
		}
		switch theirs, err := s.config.Warehouse.Get(ctx, markerOf(worker)); {
		case errors.Is(err, storage.ErrNotFound):
			strangers[worker] = fmt.Errorf("%s lacks what running worker %s wrote to its own; %w", ours, worker, errUnshared)
		case err != nil:
			return err
		case string(theirs) != ours:
			strangers[worker] = fmt.Errorf("%s is %s to running worker %s; %w", ours, theirs, worker, errUnshared)
		}
	}
	if len(strangers) == 0 {
		return nil
	}
	// Only a worker that is still alive counts, so that the warehouse can be changed after a crash.
	sleep(ctx, s.member.ProofTime())
	after, err := s.member.Heartbeats(ctx)
	for worker, cause := range strangers {
		if after[worker] > before[worker] {
			return cause
		}
	}
	return err
}

func (s *Supervisor) leaveWarehouse(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWordTime)
	defer cancel()
	if err := s.config.Warehouse.Delete(ctx, markerOf(s.id)); err != nil {
		s.config.Logger.Warn("this worker's marker stays in the warehouse", "error", err)
	}
}
