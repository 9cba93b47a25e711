package dev

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// endpointsFile holds the Endpoints as JSON, in the data folder, while `tarn dev` runs.
const endpointsFile = "endpoints.json"

const folderVersion = "1"

// folder is the data folder, locked against a second `tarn dev`.
type folder struct {
	dir  string
	lock *os.File
}

func openFolder(dir string) (*folder, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		return nil, errors.Join(fmt.Errorf("another tarn dev is using %s: %w", dir, err), lock.Close())
	}
	f := &folder{dir: dir, lock: lock}
	version, err := f.orStored("", "format-version", func() string { return folderVersion })
	if err == nil && version != folderVersion {
		err = fmt.Errorf("%s has format version %s, and this Tarn reads %s; upgrade it", dir, version, folderVersion)
	}
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *folder) close() {
	_ = os.Remove(filepath.Join(f.dir, endpointsFile))
	_ = f.lock.Close()
}

// orStored returns given, or else the named file's text, which it makes on first use.
func (f *folder) orStored(given, name string, create func() string) (string, error) {
	if given != "" {
		return given, nil
	}
	stored, err := os.ReadFile(filepath.Join(f.dir, name))
	if text := strings.TrimSpace(string(stored)); text != "" || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	text := create()
	return text, os.WriteFile(filepath.Join(f.dir, name), []byte(text+"\n"), 0o600)
}

// firstPlace returns where the folder was made, if it can no longer be reached there.
func (f *folder) firstPlace() (string, error) {
	here, err := filepath.Abs(f.dir)
	if err != nil {
		return "", err
	}
	first, err := f.orStored("", "first-path", func() string { return here })
	if _, gone := os.Stat(first); gone == nil {
		first = ""
	}
	return first, err
}

func (f *folder) publish(endpoints Endpoints) error {
	text, err := json.MarshalIndent(endpoints, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(f.dir, endpointsFile), text, 0o600)
}

func newSecret() string   { return strings.ToLower(rand.Text() + rand.Text()) }
func newAdminKey() string { return "admin:" + strings.ToLower(rand.Text()) }
