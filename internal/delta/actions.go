package delta

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
)

// action is one line of a commit, or one row of a checkpoint. One member is set.
// The names are the Delta protocol's, and the tags serve for both JSON and Parquet.
type action struct {
	CommitInfo  *commitInfo  `json:"commitInfo,omitempty" checkpoint:"-"`
	Protocol    *protocol    `json:"protocol,omitempty"`
	Metadata    *metadata    `json:"metaData,omitempty"`
	Transaction *transaction `json:"txn,omitempty"`
	Add         *addFile     `json:"add,omitempty"`
	Remove      *removeFile  `json:"remove,omitempty"`
}

type commitInfo struct {
	Timestamp           int64          `json:"timestamp"`
	Operation           string         `json:"operation"`
	OperationParameters map[string]any `json:"operationParameters"`
	IsBlindAppend       bool           `json:"isBlindAppend"`
	EngineInfo          string         `json:"engineInfo"`
	// Restart marks a version that follows a damaged log. It counts only through its checkpoint.
	Restart bool `json:"tarnRestart,omitempty"`
}

type protocol struct {
	MinReaderVersion int32    `json:"minReaderVersion"`
	MinWriterVersion int32    `json:"minWriterVersion"`
	ReaderFeatures   []string `json:"readerFeatures,omitempty"`
	WriterFeatures   []string `json:"writerFeatures,omitempty"`
}

type metadata struct {
	ID               string            `json:"id"`
	Name             *string           `json:"name,omitempty"`
	Description      *string           `json:"description,omitempty"`
	Format           fileFormat        `json:"format"`
	SchemaString     string            `json:"schemaString"`
	PartitionColumns []string          `json:"partitionColumns"`
	CreatedTime      int64             `json:"createdTime"`
	Configuration    map[string]string `json:"configuration"`
}

type fileFormat struct {
	Provider string            `json:"provider"`
	Options  map[string]string `json:"options"`
}

type transaction struct {
	AppID   string `json:"appId"`
	Version int64  `json:"version"`
}

type addFile struct {
	Path             string            `json:"path"`
	PartitionValues  map[string]string `json:"partitionValues"`
	Size             int64             `json:"size"`
	ModificationTime int64             `json:"modificationTime"`
	DataChange       bool              `json:"dataChange"`
	Stats            string            `json:"stats"`
	DeletionVector   *deletionVector   `json:"deletionVector,omitempty"`
}

type removeFile struct {
	Path                 string            `json:"path"`
	DeletionTimestamp    int64             `json:"deletionTimestamp"`
	DataChange           bool              `json:"dataChange"`
	ExtendedFileMetadata bool              `json:"extendedFileMetadata"`
	PartitionValues      map[string]string `json:"partitionValues"`
	Size                 int64             `json:"size"`
	DeletionVector       *deletionVector   `json:"deletionVector,omitempty"`
}

type deletionVector struct {
	StorageType    string `json:"storageType"`
	PathOrInlineDv string `json:"pathOrInlineDv"`
	Offset         int32  `json:"offset"`
	SizeInBytes    int32  `json:"sizeInBytes"`
	Cardinality    int64  `json:"cardinality"`
}

// logicalFile is what adds and removes are matched by: a data file together with its deletion vector.
type logicalFile struct{ path, vector string }

func logical(path string, vector *deletionVector) logicalFile {
	if vector == nil {
		return logicalFile{path: path}
	}
	return logicalFile{path, vector.StorageType + vector.PathOrInlineDv + "@" + strconv.Itoa(int(vector.Offset))}
}

func (a *addFile) deletedRows() int64 {
	if a.DeletionVector == nil {
		return 0
	}
	return a.DeletionVector.Cardinality
}

func encodeCommit(actions []action) ([]byte, error) {
	var lines bytes.Buffer
	encoder := json.NewEncoder(&lines)
	for _, a := range actions {
		if err := encoder.Encode(a); err != nil {
			return nil, err
		}
	}
	return lines.Bytes(), nil
}

func decodeCommit(data []byte) ([]action, error) {
	var actions []action
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var a action
		if err := decoder.Decode(&a); errors.Is(err, io.EOF) {
			return actions, nil
		} else if err != nil {
			return nil, err
		}
		actions = append(actions, a)
	}
}
