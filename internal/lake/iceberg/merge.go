package iceberg

import (
	"cmp"
	"slices"

	ice "github.com/apache/iceberg-go"
)

const (
	// manifestCapacity bounds what removing one file makes a commit rewrite.
	manifestCapacity = 1000
	// smallManifests is how many manifests of a kind may be under half full before some are merged.
	smallManifests = 8
)

// arrange decides a snapshot's manifests: those that it keeps, and the entries of each new one.
func arrange(manifests []*manifest, added, removed []File) (kept []*manifest, fresh [][]entry) {
	pending := map[manifestKind][]entry{}
	for i := range added {
		kind := kindOf(&added[i])
		pending[kind] = append(pending[kind], entry{status: ice.EntryStatusADDED, file: added[i]})
	}
	gone := make(map[string]bool, len(removed))
	for i := range removed {
		gone[removed[i].Name] = true
	}
	small := map[manifestKind][]*manifest{}
	for _, m := range manifests {
		if len(m.files) == 0 {
			continue
		}
		switch kind := kindOf(&m.files[0]); {
		case len(gone) > 0 && slices.ContainsFunc(m.files, func(f File) bool { return gone[f.Name] }):
			pending[kind] = carryOver(pending[kind], m, gone)
		case len(m.files) < manifestCapacity/2:
			small[kind] = append(small[kind], m)
		default:
			kept = append(kept, m)
		}
	}
	for _, kind := range []manifestKind{{}, {partitioned: true}, {deletes: true}, {deletes: true, partitioned: true}} {
		entries, rest := absorb(pending[kind], small[kind])
		kept = append(kept, rest...)
		slices.SortStableFunc(entries, func(a, b entry) int { return cmp.Compare(a.file.Partition.Value, b.file.Partition.Value) })
		fresh = slices.AppendSeq(fresh, slices.Chunk(entries, manifestCapacity))
	}
	return kept, fresh
}

// absorb merges small manifests into a new one while none dwarfs it. A manifest grows by half
// or more each time, so an entry is copied only a few times however long the table lives.
func absorb(entries []entry, small []*manifest) (merged []entry, rest []*manifest) {
	if len(entries) == 0 || len(small) < smallManifests {
		return entries, small
	}
	slices.SortStableFunc(small, func(a, b *manifest) int { return cmp.Compare(len(a.files), len(b.files)) })
	for len(small) > 0 && len(small[0].files) <= 2*len(entries) {
		entries, small = carryOver(entries, small[0], nil), small[1:]
	}
	return entries, small
}

func carryOver(entries []entry, from *manifest, gone map[string]bool) []entry {
	for i := range from.files {
		status := ice.EntryStatusEXISTING
		if gone[from.files[i].Name] {
			status = ice.EntryStatusDELETED
		}
		entries = append(entries, entry{status: status, file: from.files[i]})
	}
	return entries
}
