package projections

import (
	"fmt"
	"slices"

	"tarn/domain"
	"tarn/events"
)

// fold applies one message. Only the projection's own working copy is ever folded into.
func (s *State) fold(m *events.Message) error {
	if m.Change == nil {
		return fmt.Errorf("log message %d: %w", m.Sequence, &domain.UnknownTypeError{Type: m.Type})
	}
	old := s.entry(m.Resource)
	next, stamp := *old, m.Stamp()
	if command, ok := m.Change.(domain.Command); ok {
		next.scope = &s.openJob(m, command).Scope
		next.openJobs = append(slices.Clip(old.openJobs), m.Sequence)
	} else if job := s.Job(m.Job); job != nil {
		job = job.Advance(m.Change, m.Progress, stamp)
		s.jobs.ReplaceOrInsert(job)
		if job.State.Final() {
			s.openJobs.Delete(job.Sequence)
			next.openJobs = without(old.openJobs, job.Sequence)
		}
	}
	next.sequence, next.resource = m.Sequence, m.Change.Apply(old.resource, stamp)
	if next.resource != old.resource {
		s.reindex(m.Resource, indexKeys(old.resource), indexKeys(next.resource))
	}
	s.entries.ReplaceOrInsert(&next)
	s.sequence = m.Sequence
	return nil
}

func without(sequences []uint64, ended uint64) []uint64 {
	if len(sequences) > 0 && sequences[0] == ended {
		return sequences[1:]
	}
	return slices.DeleteFunc(slices.Clone(sequences), func(sequence uint64) bool { return sequence == ended })
}

func (s *State) openJob(m *events.Message, command domain.Command) *domain.Job {
	job := &domain.Job{
		ID: m.ID, Sequence: m.Sequence, Type: command.Type(), Target: m.Resource, Scope: command.Scope(), Actor: m.Actor,
		CreatedAt: m.Time, UpdatedAt: m.Time, Fingerprint: m.Fingerprint, State: domain.JobQueued, Command: command,
	}
	// The verdict changes no resource here. A worker acts on it, by an event.
	if contested, ok := command.(domain.Contested); ok {
		job.Contest = contested.Recheck(s)
	}
	s.jobs.ReplaceOrInsert(job)
	s.openJobs.ReplaceOrInsert(job.Sequence)
	s.jobIDs.ReplaceOrInsert(jobID{job.ID, job.Sequence})
	return job
}

func indexKeys(resource domain.Resource) []domain.IndexKey {
	if withKeys, ok := resource.(domain.Indexed); ok {
		return slices.Compact(slices.Sorted(slices.Values(withKeys.IndexKeys())))
	}
	return nil
}

func (s *State) reindex(ref domain.Ref, before, after []domain.IndexKey) {
	for _, key := range before {
		if _, kept := slices.BinarySearch(after, key); !kept {
			s.index.Delete(indexed{key, &ref})
			s.addToCount(key, -1)
		}
	}
	for _, key := range after {
		if _, had := slices.BinarySearch(before, key); !had {
			s.index.ReplaceOrInsert(indexed{key, &ref})
			s.addToCount(key, 1)
		}
	}
}

func (s *State) addToCount(key domain.IndexKey, delta int) {
	if n := s.Count(key) + delta; n > 0 {
		s.counts.ReplaceOrInsert(count{key, n})
	} else {
		s.counts.Delete(count{key: key})
	}
}
