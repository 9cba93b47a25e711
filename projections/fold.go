package projections

import (
	"fmt"
	"slices"
	"strings"

	"tarn/domain"
	"tarn/events"
)

// fold applies one message. Only the projection's own working copy is ever folded into.
func (s *State) fold(m *events.Message) error {
	if m.Change == nil {
		return fmt.Errorf("log message %d: %w", m.Sequence, &domain.UnknownTypeError{Type: m.Type})
	}
	var opened *domain.Job
	if command, ok := m.Change.(domain.Command); ok {
		opened = s.openJob(m, command)
	}
	// One walk of the tree both finds the old entry and places the new one, which no snapshot has yet.
	next, stamp := &entry{ref: m.Resource}, m.Stamp()
	if old, found := s.entries.ReplaceOrInsert(next); found {
		*next = *old
	}
	if opened != nil {
		next.lastJob, next.openJobs = opened.Sequence, append(slices.Clip(next.openJobs), m.Sequence)
	} else if job := s.jobOf(m, next.openJobs); job != nil {
		job = job.Advance(m.Change, m.Progress, stamp)
		s.jobs.ReplaceOrInsert(jobAt{job.Sequence, job})
		if job.State.Final() {
			s.openJobs.Delete(job.Sequence)
			next.openJobs = without(next.openJobs, job.Sequence)
		}
	}
	before := next.resource
	next.sequence, next.resource = m.Sequence, m.Change.Apply(before, stamp)
	if next.resource != before {
		s.reindex(m.Resource, indexKeys(before), indexKeys(next.resource))
	}
	s.sequence = m.Sequence
	return nil
}

// jobOf returns an event's job, which is nearly always the oldest that its resource has open.
func (s *State) jobOf(m *events.Message, open []uint64) *domain.Job {
	if len(open) > 0 {
		if oldest := s.JobAt(open[0]); oldest.ID == m.Job {
			return oldest
		}
	}
	return s.Job(m.Job)
}

func without(sequences []uint64, ended uint64) []uint64 {
	if len(sequences) > 0 && sequences[0] == ended {
		return sequences[1:]
	}
	return slices.DeleteFunc(slices.Clone(sequences), func(sequence uint64) bool { return sequence == ended })
}

func (s *State) openJob(m *events.Message, command domain.Command) *domain.Job {
	job := &domain.Job{
		ID: m.ID, Sequence: m.Sequence, Type: command.Type(), Target: m.Resource, Scope: detached(command.Scope(), m.Resource), Actor: m.Actor,
		CreatedAt: m.Time, UpdatedAt: m.Time, Fingerprint: m.Fingerprint, State: domain.JobQueued, Command: command,
	}
	// The verdict changes no resource here. A worker acts on it, by an event.
	if contested, ok := command.(domain.Contested); ok {
		job.Contest = contested.Recheck(s)
	}
	s.jobs.ReplaceOrInsert(jobAt{job.Sequence, job})
	s.openJobs.ReplaceOrInsert(job.Sequence)
	s.jobIDs.ReplaceOrInsert(jobID{job.ID, job.Sequence})
	return job
}

// detached gives a scope its target's names, or copies. A job stays for good, and its own would keep its whole command in memory.
func detached(scope domain.Scope, target domain.Ref) domain.Scope {
	scope.Topics = slices.Clone(scope.Topics)
	for i, topic := range scope.Topics {
		if scope.Topics[i] = (domain.TopicName{Cluster: target.Cluster, Name: target.Name}); scope.Topics[i] != topic {
			scope.Topics[i] = domain.TopicName{Cluster: strings.Clone(topic.Cluster), Name: strings.Clone(topic.Name)}
		}
	}
	return scope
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
