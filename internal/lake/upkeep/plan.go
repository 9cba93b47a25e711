package upkeep

import (
	"cmp"
	"slices"
	"time"

	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
)

const (
	// A file is rewritten without its deleted rows once they are one in foldShare.
	// While a table is quiet, a small file is at one in quietFoldShare, which costs little and speeds up scans.
	foldShare      = 3
	quietFoldShare = 20
	quietAfter     = 30 * time.Second
	smallFileSize  = 8 << 20
	// coldAfter is how long a partition must get no file before it is tidied for good.
	coldAfter = time.Hour
	// A file with rows on both sides of the data retention's cutoff is rewritten once the oldest
	// is overdue by a tenth of the retention, or by a day. Otherwise it would be on every pass.
	retentionSlackShare = 10
	maxRetentionSlack   = 24 * time.Hour
)

// job is files to rewrite as one, without the rows older than before, unless that is zero.
type job struct {
	files  []lake.File
	before time.Time
}

// plan decides what to rewrite. No file is in two jobs.
func plan(s *lake.State, now time.Time) []job {
	h := &s.Head
	var groups [][]lake.File
	byPartition := partitions(s)
	if h.Settings.Compaction {
		for _, files := range byPartition {
			groups = append(groups, merges(h, files, isCold(files, now))...)
		}
	}
	merged := map[string]bool{}
	for _, group := range groups {
		for i := range group {
			merged[group[i].Name] = true
		}
	}
	overdue := func(f lake.File) bool { return isOverdue(h, &f, now) }
	needsRewrite := func(f lake.File) bool {
		return !merged[f.Name] && (overdue(f) || shouldFold(h, &f, now) || h.Settings.RewriteNarrow && s.Narrow(f))
	}
	for _, files := range byPartition {
		groups = append(groups, rewrites(h, files, needsRewrite)...)
	}
	jobs := make([]job, len(groups))
	for i, group := range groups {
		if jobs[i].files = group; slices.ContainsFunc(group, overdue) {
			jobs[i].before = now.Add(-h.Settings.DataRetention)
		}
	}
	return jobs
}

// rewrites picks the files of a partition that need rewriting. With compaction on, neighbours are merged on the way, for free.
func rewrites(h *head.Head, files []lake.File, needed func(lake.File) bool) [][]lake.File {
	var groups [][]lake.File
	for start := 0; start < len(files); {
		if !needed(files[start]) {
			start++
			continue
		}
		end := start + 1
		for h.Settings.Compaction && end < len(files) && needed(files[end]) {
			end++
		}
		groups, start = append(groups, bySize(h, files[start:end], 1)...), end
	}
	return groups
}

// partitions groups the files that may be merged: an upsert table's in the
// order of their offsets, and an append table's from the largest to the smallest.
func partitions(s *lake.State) map[iceberg.Partition][]lake.File {
	h := &s.Head
	groups := map[iceberg.Partition][]lake.File{}
	for _, f := range s.Files() {
		key := f.Partition
		if h.Upsert {
			key = iceberg.Partition{Value: lake.SpanOf(h, &f).Partition}
		}
		groups[key] = append(groups[key], f)
	}
	for _, files := range groups {
		slices.SortStableFunc(files, func(a, b lake.File) int {
			if h.Upsert {
				return cmp.Compare(lake.SpanOf(h, &a).First, lake.SpanOf(h, &b).First)
			}
			// Full files go first, where they part no others.
			if isFull(h, &a) || isFull(h, &b) {
				return cmp.Compare(b.Size, a.Size)
			}
			return cmp.Compare(b.Rows, a.Rows)
		})
	}
	return groups
}

func isCold(files []lake.File, now time.Time) bool {
	return !slices.ContainsFunc(files, func(f lake.File) bool {
		created, _ := iceberg.CreatedAt(f.Name)
		return now.Sub(created) < coldAfter
	})
}

func shouldFold(h *head.Head, f *lake.File, now time.Time) bool {
	deleted, share := f.DeletedRows(), int64(foldShare)
	if f.Size <= smallFileSize && now.Sub(h.CommittedAt) >= quietAfter {
		share = quietFoldShare
	}
	return deleted > 0 && (h.Settings.CopyOnWrite || h.Settings.Compaction && deleted*share >= f.Rows)
}

func isOverdue(h *head.Head, f *lake.File, now time.Time) bool {
	retention := h.Settings.DataRetention
	if retention == 0 {
		return false
	}
	cutoff := now.Add(-retention)
	slack := min(retention/retentionSlackShare, maxRetentionSlack)
	oldest, _, known := f.Range(h.Columns.Timestamp)
	return lake.AllBefore(h, f, cutoff) || known && oldest < cutoff.Add(-slack).UnixMicro()
}
