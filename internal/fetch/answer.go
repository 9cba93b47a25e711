package fetch

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Answer is one partition of a fetch response, for callers that send their own requests.
type Answer struct{ delivery *delivery }

// NewAnswer returns nil if the partition holds no whole batch past the position.
func NewAnswer(partition *kmsg.FetchResponseTopicPartition, position int64) *Answer {
	if d := newDelivery(partition, position); d != nil {
		return &Answer{d}
	}
	return nil
}

// Batches returns the whole batches that are not yet parsed, as the broker sent them.
func (a *Answer) Batches() []byte { return a.delivery.batches }

// End returns the offset after the last batch, and that batch's leader epoch.
func (a *Answer) End() (offset int64, leaderEpoch int32) { return a.delivery.to, a.delivery.lastEpoch }

// Done reports whether every chunk has been taken.
func (a *Answer) Done() bool { return a.delivery.done() }

// Chunks parses the records that are left, without markers and aborted records.
// A chunk is valid for one turn of the loop, and a *CorruptError comes last.
func (a *Answer) Chunks() iter.Seq2[Chunk, error] {
	return func(yield func(Chunk, error) bool) {
		p := newParser()
		defer p.release()
		for !a.Done() {
			if chunk, err := p.next(a.delivery); !yield(chunk, err) || err != nil {
				return
			}
		}
	}
}
