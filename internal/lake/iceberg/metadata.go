package iceberg

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	ice "github.com/apache/iceberg-go"

	"tarn/internal/storage"
)

const (
	formatVersion = 2
	mainBranch    = "main"
	// metadataLogLength caps the list of earlier metadata files.
	metadataLogLength = 10
)

// metadata is the table metadata file of the Iceberg specification, version 2.
type metadata struct {
	FormatVersion      int                 `json:"format-version"`
	UUID               string              `json:"table-uuid"`
	Location           string              `json:"location"`
	LastSequenceNumber int64               `json:"last-sequence-number"`
	LastUpdatedMS      int64               `json:"last-updated-ms"`
	LastColumnID       int                 `json:"last-column-id"`
	CurrentSchemaID    int                 `json:"current-schema-id"`
	Schemas            []storedSchema      `json:"schemas"`
	DefaultSpecID      int                 `json:"default-spec-id"`
	Specs              []ice.PartitionSpec `json:"partition-specs"`
	LastPartitionID    int                 `json:"last-partition-id"`
	DefaultSortOrderID int                 `json:"default-sort-order-id"`
	SortOrders         json.RawMessage     `json:"sort-orders"`
	Properties         map[string]string   `json:"properties"`
	CurrentSnapshotID  int64               `json:"current-snapshot-id"`
	Refs               map[string]ref      `json:"refs"`
	Snapshots          []snapshot          `json:"snapshots"`
	SnapshotLog        []snapshotLogEntry  `json:"snapshot-log"`
	MetadataLog        []metadataLogEntry  `json:"metadata-log"`
}

type ref struct {
	SnapshotID int64  `json:"snapshot-id"`
	Type       string `json:"type"`
}

type snapshot struct {
	ID           int64   `json:"snapshot-id"`
	ParentID     int64   `json:"parent-snapshot-id,omitempty"`
	Sequence     int64   `json:"sequence-number"`
	TimestampMS  int64   `json:"timestamp-ms"`
	ManifestList string  `json:"manifest-list"`
	SchemaID     int     `json:"schema-id"`
	Summary      summary `json:"summary"`
}

type snapshotLogEntry struct {
	SnapshotID  int64 `json:"snapshot-id"`
	TimestampMS int64 `json:"timestamp-ms"`
}

type metadataLogEntry struct {
	File        string `json:"metadata-file"`
	TimestampMS int64  `json:"timestamp-ms"`
}

// storedSchema keeps a schema as its JSON, since a commit only passes it on.
type storedSchema struct {
	id   int
	text []byte
}

func (s *storedSchema) MarshalJSON() ([]byte, error) { return s.text, nil }

func (s *storedSchema) UnmarshalJSON(text []byte) error {
	var header struct {
		ID int `json:"schema-id"`
	}
	if err := json.Unmarshal(text, &header); err != nil {
		return fmt.Errorf("decode schema: %w", err)
	}
	s.id, s.text = header.ID, bytes.Clone(text)
	return nil
}

func emptyMetadata(uuid string) *metadata {
	const noSnapshot = -1
	return &metadata{
		FormatVersion:     formatVersion,
		UUID:              uuid,
		LastPartitionID:   partitionField - 1,
		SortOrders:        json.RawMessage(`[{"order-id":0,"fields":[]}]`),
		CurrentSnapshotID: noSnapshot,
		Refs:              map[string]ref{},
		Snapshots:         []snapshot{},
		SnapshotLog:       []snapshotLogEntry{},
		MetadataLog:       []metadataLogEntry{},
	}
}

// ReadMetadata returns the JSON of the metadata file at a URL in a table's folder.
func ReadMetadata(ctx context.Context, store storage.Store, url string) ([]byte, error) {
	text, err := store.Get(ctx, nameOf(url))
	if err != nil {
		return nil, fmt.Errorf("read Iceberg metadata: %w", err)
	}
	return text, nil
}

// ReadMetadataOfRefs is ReadMetadata with only the snapshots that a branch or tag points to.
func ReadMetadataOfRefs(ctx context.Context, store storage.Store, url string) ([]byte, error) {
	m, err := loadMetadata(ctx, store, url)
	if err != nil {
		return nil, err
	}
	referenced := map[int64]bool{}
	for _, ref := range m.Refs {
		referenced[ref.SnapshotID] = true
	}
	m.Snapshots = slices.DeleteFunc(m.Snapshots, func(s snapshot) bool { return !referenced[s.ID] })
	return m.encode()
}

func (m *metadata) encode() ([]byte, error) {
	text, err := json.Marshal(m)
	if err != nil {
		return nil, fmt.Errorf("encode Iceberg metadata: %w", err)
	}
	return text, nil
}

func loadMetadata(ctx context.Context, store storage.Store, url string) (*metadata, error) {
	text, err := ReadMetadata(ctx, store, url)
	if err != nil {
		return nil, err
	}
	var m metadata
	if err := json.Unmarshal(text, &m); err != nil {
		return nil, fmt.Errorf("decode %s: %w", url, err)
	}
	return &m, nil
}

// current returns the current snapshot, which is always the last, or nil.
func (m *metadata) current() *snapshot {
	if len(m.Snapshots) == 0 {
		return nil
	}
	return &m.Snapshots[len(m.Snapshots)-1]
}

// reshape makes l the current schema and spec, and drops the schemas that no snapshot uses.
func (m *metadata) reshape(l *layout) error {
	used := map[int]bool{l.SchemaID: true}
	for i := range m.Snapshots {
		used[m.Snapshots[i].SchemaID] = true
	}
	m.Schemas = slices.DeleteFunc(slices.Clone(m.Schemas), func(s storedSchema) bool { return !used[s.id] })
	if !slices.ContainsFunc(m.Schemas, func(s storedSchema) bool { return s.id == l.SchemaID }) {
		text, err := json.Marshal(l.schema)
		if err != nil {
			return fmt.Errorf("encode schema: %w", err)
		}
		m.Schemas = append(m.Schemas, storedSchema{id: l.SchemaID, text: text})
	}
	m.CurrentSchemaID, m.LastColumnID = l.SchemaID, l.Schema.LastID

	spec := l.spec(l.Partitioned)
	hadOther := slices.ContainsFunc(m.Specs, func(s ice.PartitionSpec) bool { return s.ID() != spec.ID() })
	if m.DefaultSpecID, m.Specs = spec.ID(), []ice.PartitionSpec{spec}; hadOther {
		m.Specs = []ice.PartitionSpec{l.spec(false), l.spec(true)}
	}
	if l.Partitioned {
		m.LastPartitionID = partitionField
	}
	return nil
}
