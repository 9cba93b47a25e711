// Package projections folds the log into the state that Tarn answers from.
package projections

import (
	"cmp"
	"iter"
	"strings"

	"github.com/google/btree"

	"tarn/domain"
)

// treeDegree lets a node's slice, which doubles as it grows, end at just the size of a full node.
const treeDegree = 32

// State is every resource and job at one position of the log. It never
// changes, so any number of goroutines read it without locks.
type State struct {
	sequence uint64
	entries  *btree.BTreeG[*entry]
	index    *btree.BTreeG[indexed]
	counts   *btree.BTreeG[count]
	jobs     *btree.BTreeG[jobAt]
	jobIDs   *btree.BTreeG[jobID]
	openJobs *btree.BTreeG[uint64]
}

// entry outlives its resource, because the next append must still name its sequence.
type entry struct {
	ref      domain.Ref
	sequence uint64
	resource domain.Resource
	lastJob  uint64   // its sequence
	openJobs []uint64 // their sequences, oldest first
}

type indexed struct {
	key domain.IndexKey
	ref *domain.Ref
}

type count struct {
	key domain.IndexKey
	n   int
}

type jobAt struct {
	sequence uint64
	job      *domain.Job
}

type jobID struct {
	id       string
	sequence uint64
}

func compareRefs(a, b *domain.Ref) int {
	if a.Kind != b.Kind {
		return cmp.Compare(a.Kind, b.Kind)
	}
	if a.Cluster != b.Cluster {
		return strings.Compare(a.Cluster, b.Cluster)
	}
	return strings.Compare(a.Name, b.Name)
}

func newState() *State {
	return &State{
		entries: btree.NewG(treeDegree, func(a, b *entry) bool { return compareRefs(&a.ref, &b.ref) < 0 }),
		index: btree.NewG(treeDegree, func(a, b indexed) bool {
			return a.key < b.key || a.key == b.key && compareRefs(a.ref, b.ref) < 0
		}),
		counts:   btree.NewG(treeDegree, func(a, b count) bool { return a.key < b.key }),
		jobs:     btree.NewG(treeDegree, func(a, b jobAt) bool { return a.sequence < b.sequence }),
		openJobs: btree.NewOrderedG[uint64](treeDegree),
		jobIDs:   btree.NewG(treeDegree, func(a, b jobID) bool { return a.id < b.id }),
	}
}

// clone takes constant time: the trees share their nodes until one side writes.
func (s *State) clone() *State {
	return &State{s.sequence, s.entries.Clone(), s.index.Clone(), s.counts.Clone(), s.jobs.Clone(), s.jobIDs.Clone(), s.openJobs.Clone()}
}

// Sequence is the last message folded in.
func (s *State) Sequence() uint64 { return s.sequence }

func (s *State) entry(ref domain.Ref) *entry {
	blank := &entry{ref: ref}
	if found, ok := s.entries.Get(blank); ok {
		return found
	}
	return blank
}

// Resource implements domain.State.
func (s *State) Resource(ref domain.Ref) domain.Resource { return s.entry(ref).resource }

// LastSequence is the sequence of a resource's last message, or 0.
func (s *State) LastSequence(ref domain.Ref) uint64 { return s.entry(ref).sequence }

// LastScope is the scope of a resource's last command, if it has had one.
func (s *State) LastScope(ref domain.Ref) (domain.Scope, bool) {
	if job := s.JobAt(s.entry(ref).lastJob); job != nil {
		return job.Scope, true
	}
	return domain.Scope{}, false
}

// List yields a kind's resources, each a *T, ordered by cluster and name. An empty cluster means all.
func List[T any](s *State, kind domain.Kind, cluster string) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		s.entries.AscendGreaterOrEqual(&entry{ref: domain.Ref{Kind: kind, Cluster: cluster}}, func(e *entry) bool {
			if e.ref.Kind != kind || cluster != "" && e.ref.Cluster != cluster {
				return false
			}
			resource, exists := any(e.resource).(*T)
			return !exists || yield(resource)
		})
	}
}

// Find implements domain.State.
func (s *State) Find(key domain.IndexKey) iter.Seq[domain.Resource] {
	return s.FindAfter(key, domain.Ref{})
}

// FindAfter yields, in order, the resources with this index key that come after ref.
func (s *State) FindAfter(key domain.IndexKey, ref domain.Ref) iter.Seq[domain.Resource] {
	return s.walkIndex(s.index.AscendGreaterOrEqual, indexed{key, &ref})
}

// FindBefore yields, nearest first, the resources with this index key that come before ref.
func (s *State) FindBefore(key domain.IndexKey, ref domain.Ref) iter.Seq[domain.Resource] {
	return s.walkIndex(s.index.DescendLessOrEqual, indexed{key, &ref})
}

func (s *State) walkIndex(walk func(indexed, btree.ItemIteratorG[indexed]), from indexed) iter.Seq[domain.Resource] {
	return func(yield func(domain.Resource) bool) {
		walk(from, func(item indexed) bool {
			return item.key == from.key && (*item.ref == *from.ref || yield(s.Resource(*item.ref)))
		})
	}
}

// Count is how many resources have this index key.
func (s *State) Count(key domain.IndexKey) int {
	found, _ := s.counts.Get(count{key: key})
	return found.n
}

// Keys yields, in order, the index keys in use that start with prefix.
func (s *State) Keys(prefix domain.IndexKey) iter.Seq[domain.IndexKey] {
	return func(yield func(domain.IndexKey) bool) {
		s.counts.AscendGreaterOrEqual(count{key: prefix}, func(c count) bool {
			return strings.HasPrefix(string(c.key), string(prefix)) && yield(c.key)
		})
	}
}

// Job returns the job with this id, or nil.
func (s *State) Job(id string) *domain.Job {
	found, _ := s.jobIDs.Get(jobID{id: id})
	return s.JobAt(found.sequence)
}

// JobAt returns the job whose command has this sequence, or nil.
func (s *State) JobAt(sequence uint64) *domain.Job {
	found, _ := s.jobs.Get(jobAt{sequence: sequence})
	return found.job
}

// Jobs yields, newest first, the jobs whose sequence is at most from.
func (s *State) Jobs(from uint64) iter.Seq[*domain.Job] {
	return func(yield func(*domain.Job) bool) {
		s.jobs.DescendLessOrEqual(jobAt{sequence: from}, func(item jobAt) bool { return yield(item.job) })
	}
}

// OpenJobs yields a resource's jobs that have not ended, oldest first.
func (s *State) OpenJobs(ref domain.Ref) iter.Seq[*domain.Job] {
	return func(yield func(*domain.Job) bool) {
		for _, sequence := range s.entry(ref).openJobs {
			if !yield(s.JobAt(sequence)) {
				return
			}
		}
	}
}

// AllOpenJobs yields every job that has not ended, oldest first.
func (s *State) AllOpenJobs() iter.Seq[*domain.Job] {
	return func(yield func(*domain.Job) bool) {
		s.openJobs.Ascend(func(sequence uint64) bool { return yield(s.JobAt(sequence)) })
	}
}

// Busy reports whether a resource has a job that has not ended.
func (s *State) Busy(ref domain.Ref) bool { return len(s.entry(ref).openJobs) > 0 }
