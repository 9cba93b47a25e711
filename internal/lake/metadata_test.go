package lake_test

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"

	ice "github.com/apache/iceberg-go"

	"tarn/internal/lake/head"
	"tarn/internal/lake/iceberg"
	"tarn/internal/lake/laketest"
	"tarn/internal/storage"
)

type snapshot struct {
	ID           int64             `json:"snapshot-id"`
	TimestampMS  int64             `json:"timestamp-ms"`
	ManifestList string            `json:"manifest-list"`
	Summary      map[string]string `json:"summary"`
}

type tableMetadata struct {
	Schemas     []*ice.Schema       `json:"schemas"`
	Specs       []ice.PartitionSpec `json:"partition-specs"`
	Properties  map[string]string   `json:"properties"`
	Snapshots   []snapshot          `json:"snapshots"`
	Refs        map[string]snapshot `json:"refs"`
	SnapshotLog []snapshot          `json:"snapshot-log"`
	MetadataLog []json.RawMessage   `json:"metadata-log"`
}

func readMetadata(f *laketest.Fixture) tableMetadata {
	var m tableMetadata
	if err := json.Unmarshal(must(iceberg.ReadMetadata(f.TB.Context(), f.Folder, f.Latest().Head.Metadata)), &m); err != nil {
		f.TB.Fatal(err)
	}
	return m
}

func TestMetadataStaysBoundedAsHistoryGrows(t *testing.T) {
	const commits = 150
	f := appendTable(t)
	for offset := range int64(commits) {
		f.Append(series(0, offset, offset+1)...)
	}
	f.Expect(series(0, 0, commits))

	m := readMetadata(f)
	list := must(f.Folder.Get(t.Context(), must(storage.Name(f.Folder, m.Snapshots[len(m.Snapshots)-1].ManifestList))))
	manifests := must(ice.ReadManifestList(bytes.NewReader(list)))
	if len(m.Snapshots) > 101 || len(m.MetadataLog) > 10 || len(manifests) > 12 {
		t.Errorf("%d snapshots, %d earlier metadata files, %d manifests", len(m.Snapshots), len(m.MetadataLog), len(manifests))
	}
}

func TestHourlyTagsReachBackToTheRetention(t *testing.T) {
	f := laketest.New(t, false, head.Settings{Retention: 24 * time.Hour})
	f.Clock.Advance(f.Clock.Now().Truncate(time.Hour).Add(time.Hour + time.Minute).Sub(f.Clock.Now()))
	standing := map[string]int64{} // the snapshot that stood at each full hour
	for offset := range int64(6 * 26) {
		f.Append(series(0, offset, offset+1)...)
		standing[f.Clock.Now().Add(time.Hour).UTC().Format("at-2006-01-02T15")] = f.Latest().Head.SnapshotID
		f.Clock.Advance(10 * time.Minute)
	}

	m := readMetadata(f)
	delete(m.Refs, "main")
	if len(m.Refs) != 24 {
		t.Errorf("%d tags, want 24", len(m.Refs))
	}
	for name, ref := range m.Refs {
		if ref.ID != standing[name] {
			t.Errorf("tag %s is snapshot %d, want %d", name, ref.ID, standing[name])
		}
	}
	if age := f.Clock.Now().Sub(time.UnixMilli(m.Snapshots[0].TimestampMS)); age > 24*time.Hour+11*time.Minute {
		t.Errorf("the oldest snapshot is %s old", age)
	}
	for i := 1; i < len(m.SnapshotLog); i++ {
		if gap := m.SnapshotLog[i].TimestampMS - m.SnapshotLog[i-1].TimestampMS; gap != (10 * time.Minute).Milliseconds() {
			t.Errorf("the snapshot log has a gap of %d ms", gap)
		}
	}
}

func TestTagsThinOutUnderALongRetention(t *testing.T) {
	f := laketest.New(t, false, head.Settings{Retention: 10 * 365 * 24 * time.Hour})
	for offset := range int64(120) {
		f.Append(series(0, offset, offset+1)...)
		f.Clock.Advance(time.Hour)
	}
	f.Clock.Advance(30 * 24 * time.Hour)
	f.Append(series(0, 120, 121)...)
	if tags := len(readMetadata(f).Refs) - 1; tags < 5 || tags > 6 {
		t.Errorf("five days have %d tags, want one a day", tags)
	}
}

func TestHistoryMovesForwardWhenAClockDoesNot(t *testing.T) {
	f := appendTable(t)
	f.Append(series(0, 0, 1)...)
	f.Clock.Advance(-time.Hour)
	f.Append(series(0, 1, 2)...)
	if s := readMetadata(f).Snapshots; s[1].TimestampMS <= s[0].TimestampMS {
		t.Errorf("snapshots at %d and then %d", s[0].TimestampMS, s[1].TimestampMS)
	}
}
