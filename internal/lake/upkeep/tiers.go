package upkeep

import (
	"slices"

	"tarn/internal/lake"
	"tarn/internal/lake/head"
)

const (
	// fanout files of a tier make one of the next, so a row is rewritten once per eightfold growth.
	fanout = 8
	// tierWidth is how many times smaller than a tier's largest file its others may be.
	tierWidth = 5
)

// merges picks the groups of neighbouring files to merge in one partition.
func merges(h *head.Head, files []lake.File, cold bool) [][]lake.File {
	var groups [][]lake.File
	for len(files) > 0 {
		end := slices.IndexFunc(files, func(f lake.File) bool { return isFull(h, &f) })
		if end < 0 {
			return append(groups, mergeRun(h, files, cold)...)
		}
		// No new file will ever lie between these and the full one.
		groups, files = append(groups, mergeRun(h, files[:end], true)...), files[end+1:]
	}
	return groups
}

// mergeRun merges the tiers that have filled up; or, of files that will get no more company, all that is worthwhile.
func mergeRun(h *head.Head, files []lake.File, final bool) [][]lake.File {
	var groups [][]lake.File
	if final {
		for len(files) > 1 && oneDominates(files) {
			files = files[1:]
		}
		if groups = bySize(h, files, 2); len(groups) > 0 {
			return groups
		}
	}
	for len(files) > 0 {
		tier := firstTier(files)
		groups, files = append(groups, bySize(h, tier, fanout)...), files[len(tier):]
	}
	return groups
}

// firstTier runs from the first file to the last that is of a size with the largest.
// Smaller ones in between go with it, since only neighbours can be merged.
func firstTier(files []lake.File) []lake.File {
	largest, _ := measure(files)
	end := len(files)
	for files[end-1].LiveRows()*tierWidth < largest {
		end--
	}
	return files[:end]
}

// oneDominates reports whether merging would mostly copy one file.
func oneDominates(files []lake.File) bool {
	largest, total := measure(files)
	return 3*largest > 2*total
}

func measure(files []lake.File) (largestRows, totalRows int64) {
	for i := range files {
		rows := files[i].LiveRows()
		largestRows, totalRows = max(largestRows, rows), totalRows+rows
	}
	return largestRows, totalRows
}

// bySize cuts files into groups of the target size. What is left over is a group if it has enough files.
func bySize(h *head.Head, files []lake.File, enough int) [][]lake.File {
	var (
		groups [][]lake.File
		start  int
		size   int64
	)
	for i := range files {
		if size += liveSize(files[i]); size >= lake.TargetFileSize(h) {
			groups, start, size = append(groups, files[start:i+1]), i+1, 0
		}
	}
	if len(files)-start >= enough {
		groups = append(groups, files[start:])
	}
	return groups
}

// isFull reports whether a file is large enough never to be merged.
func isFull(h *head.Head, f *lake.File) bool { return 2*liveSize(*f) >= lake.TargetFileSize(h) }

func liveSize(files ...lake.File) int64 {
	var size float64
	for i := range files {
		size += float64(files[i].Size) * float64(files[i].LiveRows()) / float64(files[i].Rows)
	}
	return int64(size)
}
