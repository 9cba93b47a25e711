package iceberg

// summary is a snapshot's summary, whose values the specification wants as strings.
type summary struct {
	Operation string `json:"operation"`

	AddedDataFiles         int64 `json:"added-data-files,string,omitempty"`
	AddedRecords           int64 `json:"added-records,string,omitempty"`
	AddedDeleteFiles       int64 `json:"added-delete-files,string,omitempty"`
	AddedPositionDeletes   int64 `json:"added-position-deletes,string,omitempty"`
	AddedSize              int64 `json:"added-files-size,string,omitempty"`
	RemovedDataFiles       int64 `json:"deleted-data-files,string,omitempty"`
	RemovedRecords         int64 `json:"deleted-records,string,omitempty"`
	RemovedDeleteFiles     int64 `json:"removed-delete-files,string,omitempty"`
	RemovedPositionDeletes int64 `json:"removed-position-deletes,string,omitempty"`
	RemovedSize            int64 `json:"removed-files-size,string,omitempty"`

	TotalDataFiles       int64 `json:"total-data-files,string"`
	TotalRecords         int64 `json:"total-records,string"`
	TotalDeleteFiles     int64 `json:"total-delete-files,string"`
	TotalPositionDeletes int64 `json:"total-position-deletes,string"`
	TotalEqualityDeletes int64 `json:"total-equality-deletes,string"`
	TotalSize            int64 `json:"total-files-size,string"`
}

type tally struct {
	dataFiles, records, deleteFiles, positions, size int64
}

func tallyOf(files []File) tally {
	var t tally
	for i := range files {
		t.size += files[i].Size
		if files[i].Target == "" {
			t.dataFiles++
			t.records += files[i].Rows
		} else {
			t.deleteFiles++
			t.positions += files[i].Rows
		}
	}
	return t
}

func summarize(parent summary, change *Change) summary {
	added, removed := tallyOf(change.Add), tallyOf(change.Remove)
	operation := "overwrite"
	switch {
	case change.SameRows:
		operation = "replace"
	case added.dataFiles == 0:
		operation = "delete"
	case added.deleteFiles == 0 && len(change.Remove) == 0:
		operation = "append"
	}
	return summary{
		Operation: operation,

		AddedDataFiles:         added.dataFiles,
		AddedRecords:           added.records,
		AddedDeleteFiles:       added.deleteFiles,
		AddedPositionDeletes:   added.positions,
		AddedSize:              added.size,
		RemovedDataFiles:       removed.dataFiles,
		RemovedRecords:         removed.records,
		RemovedDeleteFiles:     removed.deleteFiles,
		RemovedPositionDeletes: removed.positions,
		RemovedSize:            removed.size,

		TotalDataFiles:       parent.TotalDataFiles + added.dataFiles - removed.dataFiles,
		TotalRecords:         parent.TotalRecords + added.records - removed.records,
		TotalDeleteFiles:     parent.TotalDeleteFiles + added.deleteFiles - removed.deleteFiles,
		TotalPositionDeletes: parent.TotalPositionDeletes + added.positions - removed.positions,
		TotalSize:            parent.TotalSize + added.size - removed.size,
	}
}
