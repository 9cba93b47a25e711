package assign

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// session is an unbroken stretch of membership. Its times are all the NATS
// server's, so that workers' clocks need not agree.
type session struct {
	*Member
	bucket    jetstream.KeyValue
	beats     map[string]time.Time
	rejoining bool
	// settledAt is when the others have had time to show that they outlived an outage too.
	settledAt time.Time
	plannedAt time.Time
	// written is the revision of the last plan written, and seen that of the last entry read.
	written, seen uint64
}

func (s *session) run(ctx context.Context) error {
	watchCtx, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	watcher, err := s.bucket.WatchAll(watchCtx)
	if err != nil {
		return fmt.Errorf("watch the workers: %w", err)
	}
	defer func() {
		// The watcher's callback blocks while its channel is full.
		stopWatching()
		go func() {
			for range watcher.Updates() {
			}
		}()
	}()
	ticker := time.NewTicker(s.config.Heartbeat)
	defer ticker.Stop()
	for err = s.beat(ctx); err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			err = s.beat(ctx)
		case <-s.replan:
			err = s.lead(ctx)
		case entry, open := <-watcher.Updates():
			if !open {
				return errors.New("the watch of the workers ended")
			}
			if err = s.read(entry); err == nil && len(watcher.Updates()) == 0 {
				err = s.lead(ctx)
			}
		}
	}
	return err
}

func (s *session) put(ctx context.Context, key string, value []byte) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, deadAfter*max(s.config.Heartbeat, time.Second))
	defer cancel()
	revision, err := s.bucket.Put(ctx, key, value)
	if err != nil {
		return 0, fmt.Errorf("write %s: %w", key, err)
	}
	return revision, nil
}

func (s *session) beat(ctx context.Context) error {
	s.endHandovers()
	_, err := s.put(ctx, workerPrefix+s.config.ID, nil)
	return err
}

func (s *session) leave(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, settleFor*time.Second)
	defer cancel()
	if err := s.bucket.Delete(ctx, workerPrefix+s.config.ID); err != nil {
		s.config.Logger.Warn("the other workers will take over only after a timeout", "error", err)
	}
}

func (s *session) read(entry jetstream.KeyValueEntry) error {
	if entry == nil {
		return nil
	}
	s.seen = entry.Revision()
	worker, isWorker := strings.CutPrefix(entry.Key(), workerPrefix)
	switch {
	case entry.Operation() != jetstream.KeyValuePut:
		delete(s.beats, worker)
	case isWorker:
		s.hear(worker, entry.Created())
	case entry.Key() == planKey:
		var stored storedPlan
		if err := json.Unmarshal(entry.Value(), &stored); err != nil {
			return fmt.Errorf("read the plan: %w", err)
		}
		if stored.FormatVersion > formatVersion {
			return fmt.Errorf("the plan has format version %d, from a newer Tarn; upgrade this worker", stored.FormatVersion)
		}
		s.plannedAt = entry.Created()
		s.follow(stored.Tables)
	}
	return nil
}

func (s *session) hear(worker string, at time.Time) {
	last, heard := s.beats[worker]
	if worker == s.config.ID && (s.rejoining || heard && at.Sub(last) > (deadAfter-settleFor)*s.config.Heartbeat) {
		s.settledAt, s.rejoining = at.Add(settleFor*s.config.Heartbeat), false
	}
	s.beats[worker] = at
}

// alive goes by this worker's own last heartbeat, so nobody seems dead while NATS is away.
func (s *session) alive(worker string) bool {
	last, heard := s.beats[worker]
	return heard && s.beats[s.config.ID].Sub(last) < deadAfter*s.config.Heartbeat
}

func (s *session) follow(plan Plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if plan.equal(s.plan) {
		return
	}
	for table, owners := range plan {
		for index, owner := range owners {
			if before := s.plan.owner(table, index); owner == s.config.ID && before != owner && s.alive(before) {
				s.handedAt[shard{table, index}] = time.Now()
			}
		}
	}
	s.plan = plan
	signal(s.changed)
}

// lead writes a new plan if that falls to this worker.
func (s *session) lead(ctx context.Context) error {
	now, joined := s.beats[s.config.ID]
	if !joined {
		return nil
	}
	var live []string
	for worker := range s.beats {
		if s.alive(worker) {
			live = append(live, worker)
		} else {
			delete(s.beats, worker)
		}
	}
	slices.Sort(live)
	s.mu.Lock()
	s.live = live
	current, wanted := s.plan, s.wanted
	s.mu.Unlock()
	if live[0] != s.config.ID || wanted == nil || now.Before(s.settledAt) || s.seen < s.written {
		return nil
	}
	plan := current.Balance(live, wanted)
	if plan.equal(current) && now.Sub(s.plannedAt) < refreshPlan*s.config.Heartbeat {
		return nil
	}
	data, err := json.Marshal(storedPlan{FormatVersion: formatVersion, Tables: plan})
	if err != nil {
		return fmt.Errorf("encode the plan: %w", err)
	}
	s.written, err = s.put(ctx, planKey, data)
	return err
}
