package delta

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"reflect"
	"time"

	"tarn/internal/column"
	"tarn/internal/parquet"
	"tarn/internal/storage"
)

const (
	minCheckpointGap = 10
	maxCheckpointGap = 100
	// rowsPerAction is how many rows of checkpoint each action since the last one pays for.
	rowsPerAction = 2

	checkpointBatchRows = 1024
)

// checkpointIsDue spaces checkpoints by their size, so that their cost per commit stays flat as the table grows.
func (s *snapshot) checkpointIsDue() bool {
	gap := s.version - max(0, s.checkpointed)
	paidFor := rowsPerAction*s.actionsSince >= len(s.files)+len(s.tombstones)
	return s.restarted || gap >= maxCheckpointGap || gap >= minCheckpointGap && paidFor
}

// actions yields the snapshot as a checkpoint holds it.
func (s *snapshot) actions() iter.Seq[action] {
	return func(yield func(action) bool) {
		more := yield(action{Protocol: s.protocol}) && yield(action{Metadata: s.metadata})
		for id, version := range s.transactions {
			more = more && yield(action{Transaction: &transaction{AppID: id, Version: version}})
		}
		for _, file := range s.files {
			add := *file
			add.DataChange = false
			more = more && yield(action{Add: &add})
		}
		for _, tombstone := range s.tombstones {
			remove := *tombstone
			remove.DataChange = false
			more = more && yield(action{Remove: &remove})
		}
	}
}

// writeCheckpoint writes a classic checkpoint, without the tombstones from before a time.
func (s *snapshot) writeCheckpoint(ctx context.Context, store storage.Store, tombstonesSince time.Time) error {
	maps.DeleteFunc(s.tombstones, func(_ logicalFile, tombstone *removeFile) bool {
		return tombstone.DeletionTimestamp < tombstonesSince.UnixMilli()
	})
	upload, err := store.Create(ctx, logName(s.version, checkpointSuffix))
	if err != nil {
		return err
	}
	defer upload.Abort()
	batch := column.NewBatch(checkpointSchema())
	w := parquet.NewWriter(upload, batch.Schema, parquet.Options{})
	for a := range s.actions() {
		if appendValue(batch.Root, reflect.ValueOf(a)); batch.Rows() == checkpointBatchRows {
			if err := w.Write(batch); err != nil {
				return err
			}
			batch.Truncate(0)
		}
	}
	if err := w.Write(batch); err != nil {
		return err
	}
	info, err := w.Close()
	if err != nil {
		return err
	}
	if err := upload.Commit(); err != nil {
		return err
	}
	if err := pointTo(ctx, store, lastCheckpoint{Version: s.version, Size: info.Rows}); err != nil {
		return err
	}
	s.checkpointed, s.actionsSince, s.restarted = s.version, 0, false
	return nil
}

// lastCheckpoint is the file from which readers start.
type lastCheckpoint struct {
	Version int64 `json:"version"`
	Size    int64 `json:"size"`
}

func pointTo(ctx context.Context, store storage.Store, checkpoint lastCheckpoint) error {
	data, err := json.Marshal(checkpoint)
	if err != nil {
		return err
	}
	return store.Put(ctx, lastCheckpointName, data)
}

// pointerIsSound reports whether readers are sent to the checkpoint that the snapshot was read from.
// They are not after a crash between the two writes, or if the checkpoint that it names is lost or damaged.
func (s *snapshot) pointerIsSound(ctx context.Context, store storage.Store) (bool, error) {
	data, err := store.Get(ctx, lastCheckpointName)
	if errors.Is(err, storage.ErrNotFound) {
		return s.checkpointed < 0, nil
	}
	var pointer lastCheckpoint
	return err == nil && json.Unmarshal(data, &pointer) == nil && pointer.Version == s.checkpointed, err
}

func readCheckpoint(ctx context.Context, store storage.Store, version int64) (*snapshot, error) {
	data, err := store.Get(ctx, logName(version, checkpointSuffix))
	if err != nil {
		return nil, fmt.Errorf("read checkpoint %d: %w", version, err)
	}
	s := emptySnapshot()
	s.version, s.checkpointed = version, version
	if err := s.applyCheckpoint(data); err != nil {
		return nil, fmt.Errorf("%w: checkpoint %d: %w", errDamaged, version, err)
	}
	return s, nil
}

func (s *snapshot) applyCheckpoint(data []byte) error {
	file := bytes.NewReader(data)
	// Columns are matched by name, so the actions may gain members in any place.
	schema, err := parquet.ReadSchema(file, file.Size())
	if err != nil {
		return err
	}
	r, err := parquet.NewReader(file, file.Size(), schema)
	if err != nil {
		return err
	}
	for batch := column.NewBatch(schema); ; batch.Truncate(0) {
		rows, err := r.Read(batch)
		if errors.Is(err, io.EOF) && s.protocol != nil && s.metadata != nil {
			return nil
		}
		if err != nil {
			return err
		}
		for row := range rows {
			var a action
			if err := readValue(batch.Root, row, reflect.ValueOf(&a).Elem()); err != nil {
				return err
			}
			s.apply(a)
		}
	}
}
