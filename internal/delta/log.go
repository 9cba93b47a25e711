package delta

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tarn/internal/storage"
)

const (
	logFolder          = "_delta_log/"
	lastCheckpointName = logFolder + "_last_checkpoint"
	commitSuffix       = ".json"
	checkpointSuffix   = ".checkpoint.parquet"
	versionDigits      = 20

	engine = "Tarn"
)

// errDamaged means that a file of the log is there but cannot be used.
var errDamaged = errors.New("the Delta log is damaged")

func logName(version int64, suffix string) string {
	return fmt.Sprintf("%s%0*d%s", logFolder, versionDigits, version, suffix)
}

// parseLogName is the inverse of logName. It also takes the files that other writers keep for a version.
func parseLogName(name string) (version int64, suffix string, ok bool) {
	base := strings.TrimPrefix(name, logFolder)
	if len(base) <= versionDigits {
		return 0, "", false
	}
	version, err := strconv.ParseInt(base[:versionDigits], 10, 64)
	return version, base[versionDigits:], err == nil
}

// snapshot is the table as the log gives it at one version.
type snapshot struct {
	version      int64 // -1 before the first commit
	protocol     *protocol
	metadata     *metadata
	transactions map[string]int64
	files        map[string]*addFile // by path
	tombstones   map[logicalFile]*removeFile

	// checkpointed is the version of the last checkpoint, or -1, and actionsSince counts those after it.
	checkpointed int64
	actionsSince int
	// restarted says that the versions before cannot be replayed, so readers need a checkpoint of this one.
	restarted bool
	// foreign says that another program has changed the files since Tarn's last version.
	foreign bool
}

func emptySnapshot() *snapshot {
	return &snapshot{
		version: -1, checkpointed: -1,
		transactions: map[string]int64{}, files: map[string]*addFile{}, tombstones: map[logicalFile]*removeFile{},
	}
}

// apply reconciles one action. Those of a commit may come in any order.
func (s *snapshot) apply(a action) {
	switch {
	case a.Protocol != nil:
		s.protocol = a.Protocol
	case a.Metadata != nil:
		s.metadata = a.Metadata
	case a.Transaction != nil:
		s.transactions[a.Transaction.AppID] = a.Transaction.Version
	case a.Add != nil:
		s.files[a.Add.Path] = a.Add
		delete(s.tombstones, logical(a.Add.Path, a.Add.DeletionVector))
	case a.Remove != nil:
		removed := logical(a.Remove.Path, a.Remove.DeletionVector)
		s.tombstones[removed] = a.Remove
		if live := s.files[removed.path]; live != nil && logical(live.Path, live.DeletionVector) == removed {
			delete(s.files, removed.path)
		}
	}
}

func (s *snapshot) applyCommit(actions []action) {
	var ours, changesFiles bool
	for _, a := range actions {
		s.apply(a)
		ours = ours || a.CommitInfo != nil && a.CommitInfo.EngineInfo == engine
		changesFiles = changesFiles || a.Add != nil || a.Remove != nil
	}
	s.foreign = !ours && (s.foreign || changesFiles)
	s.version++
	s.actionsSince += len(actions)
}

func readCommit(ctx context.Context, store storage.Store, version int64) ([]action, error) {
	data, err := store.Get(ctx, logName(version, commitSuffix))
	if err != nil {
		return nil, fmt.Errorf("read version %d: %w", version, err)
	}
	actions, err := decodeCommit(data)
	if err != nil {
		return nil, fmt.Errorf("%w: version %d: %w", errDamaged, version, err)
	}
	return actions, nil
}

// catchUp applies the commits after the snapshot's version, as far as they go.
func (s *snapshot) catchUp(ctx context.Context, store storage.Store) error {
	for {
		actions, err := readCommit(ctx, store, s.version+1)
		if errors.Is(err, storage.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		if len(actions) > 0 && actions[0].CommitInfo != nil && actions[0].CommitInfo.Restart {
			return fmt.Errorf("%w: version %d lacks its checkpoint", errDamaged, s.version+1)
		}
		s.applyCommit(actions)
	}
}

// listing is what the log's folder holds.
type listing struct {
	objects     []storage.Object
	checkpoints []int64 // rising
	newest      int64   // the highest version of any file, or -1
}

func listLog(ctx context.Context, store storage.Store) (listing, error) {
	l := listing{newest: -1}
	for object, err := range store.List(ctx, logFolder) {
		if err != nil {
			return listing{}, fmt.Errorf("list the log: %w", err)
		}
		l.objects = append(l.objects, object)
		if version, suffix, ok := parseLogName(object.Name); ok {
			if l.newest = max(l.newest, version); suffix == checkpointSuffix {
				l.checkpoints = append(l.checkpoints, version)
			}
		}
	}
	slices.Sort(l.checkpoints)
	return l, nil
}

// load replays the log from its newest usable checkpoint. If that does not reach the newest
// version, it gives an empty snapshot that is marked as restarted, from which to write afresh.
func load(ctx context.Context, store storage.Store) (*snapshot, error) {
	l, err := listLog(ctx, store)
	if err != nil {
		return nil, err
	}
	s := emptySnapshot()
	for _, version := range slices.Backward(l.checkpoints) {
		found, err := readCheckpoint(ctx, store, version)
		if err == nil {
			s = found
			break
		}
		if !errors.Is(err, errDamaged) {
			return nil, err
		}
	}
	if err := s.catchUp(ctx, store); err != nil && !errors.Is(err, errDamaged) {
		return nil, err
	}
	if s.version < l.newest {
		s = emptySnapshot()
		s.version, s.restarted = l.newest, true
	}
	return s, nil
}
