package lake

import "tarn/internal/lake/head"

// Span is the part of a topic that a file of an upsert table comes from. Such a file holds one Kafka
// partition's rows in the order of their offsets, and no two live files' spans overlap. So an offset
// leads to one file, and its rank among that file's offsets is the row's position.
type Span struct {
	Partition   int32
	First, Last int64
}

// SpanOf reads a file's span from its statistics.
func SpanOf(h *head.Head, f *File) Span {
	partition, _, _ := f.Range(h.Columns.Partition)
	first, last, _ := f.Range(h.Columns.Offset)
	return Span{Partition: int32(partition), First: first, Last: last}
}

func (s Span) overlaps(other Span) bool {
	return s.Partition == other.Partition && s.First <= other.Last && other.First <= s.Last
}

// holds reports whether no file reaches outside the span.
func (s Span) holds(h *head.Head, files []File) bool {
	for i := range files {
		if other := SpanOf(h, &files[i]); other.Partition != s.Partition || other.First < s.First || other.Last > s.Last {
			return false
		}
	}
	return true
}
