package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// Outside readers may run as other users, so the umask decides who can read.
const (
	fileMode   = 0o666
	folderMode = 0o777
)

// createAttempts bounds the race with a Delete that removes the folder just made.
const createAttempts = 20

// syncBytes is how much is written between two syncs.
const syncBytes = 32 << 20

// folderUpload writes a hidden file beside its target. Table readers skip
// such files, and a listing shows them, so a crashed writer's are swept.
type folderUpload struct {
	cancelled func() error
	file      *os.File
	target    string
	publish   func(from, to string) error

	unsynced int
	syncs    errgroup.Group
}

func (f *Folder) create(ctx context.Context, name string, publish func(from, to string) error) (*folderUpload, error) {
	target, err := f.path(ctx, name)
	if err != nil {
		return nil, err
	}
	dir := filepath.Dir(target)
	temporary := filepath.Join(dir, "."+rand.Text()+".tmp")
	for attempt := 1; ; attempt++ {
		file, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
		if err == nil {
			return &folderUpload{cancelled: ctx.Err, file: file, target: target, publish: publish}, nil
		}
		if !errors.Is(err, fs.ErrNotExist) || attempt == createAttempts {
			return nil, classify(err)
		}
		if err := ignoreMissing(makeFolder(dir)); err != nil {
			return nil, classify(err)
		}
	}
}

// makeFolder is os.MkdirAll, with each new entry made durable.
func makeFolder(dir string) error {
	parent := filepath.Dir(dir)
	err := os.Mkdir(dir, folderMode)
	if errors.Is(err, fs.ErrNotExist) && parent != dir {
		if err := makeFolder(parent); err != nil {
			return err
		}
		err = os.Mkdir(dir, folderMode)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func syncFolder(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Write has the disk work alongside, so that Commit has little to wait for.
func (u *folderUpload) Write(data []byte) (int, error) {
	if u.unsynced >= syncBytes {
		if err := u.syncs.Wait(); err != nil {
			return 0, err
		}
		u.syncs.Go(u.file.Sync)
		u.unsynced = 0
	}
	u.unsynced += len(data)
	return u.file.Write(data)
}

func (u *folderUpload) Commit() error {
	defer u.Abort()
	if err := errors.Join(u.cancelled(), u.syncs.Wait(), u.file.Sync(), u.file.Close()); err != nil {
		return err
	}
	err := u.publish(u.file.Name(), u.target)
	if errors.Is(err, fs.ErrExist) {
		// The winner may not have synced yet, and the loser is about to rely on its file.
		return errors.Join(fmt.Errorf("%w: %s", ErrExists, u.target), syncFolder(filepath.Dir(u.target)))
	}
	if err != nil {
		return classify(err)
	}
	return syncFolder(filepath.Dir(u.target))
}

func (u *folderUpload) Abort() {
	// These fail harmlessly after a commit, and whatever stays is swept.
	_ = u.syncs.Wait()
	_ = u.file.Close()
	_ = os.Remove(u.file.Name())
}
