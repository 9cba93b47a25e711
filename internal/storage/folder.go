package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
)

// Folder is a Store on a file system that has hard links.
type Folder struct{ root string }

// NewFolder returns the store rooted at an absolute path. The first write makes the folder.
func NewFolder(dir string) *Folder { return &Folder{root: filepath.Clean(dir)} }

// OpenFolder is the Opener of paths and file:// URLs.
func OpenFolder(_ context.Context, location string, _ Access) (Store, error) {
	dir, err := folderPath(location)
	if err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrMisconfigured, location, err)
	}
	return NewFolder(dir), nil
}

func folderPath(location string) (string, error) {
	dir := location
	if escaped, isURL := strings.CutPrefix(location, "file://"); isURL {
		var err error
		if dir, err = url.PathUnescape(strings.TrimPrefix(escaped, "localhost")); err != nil {
			return "", err
		}
		if !path.IsAbs(dir) {
			return "", errors.New("a file URL needs an absolute path, as in file:///srv/tables")
		}
	} else if location == "" || strings.Contains(location, "://") {
		return "", errors.New("not a folder or a file:// URL")
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	// Delta's readers want these escaped and Iceberg's want them bare, so no URL suits both.
	if strings.ContainsAny(dir, "#?%") {
		return "", errors.New("table readers cannot open a path with #, ? or % in it")
	}
	return dir, nil
}

// URL implements Store.
func (f *Folder) URL(name string) string {
	return "file://" + path.Join(filepath.ToSlash(f.root), name)
}

func (f *Folder) path(ctx context.Context, name string) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	return filepath.Join(f.root, filepath.FromSlash(name)), CheckName(name)
}

// Create implements Store.
func (f *Folder) Create(ctx context.Context, name string) (Upload, error) {
	upload, err := f.create(ctx, name, os.Rename)
	if err != nil {
		return nil, err
	}
	return upload, nil
}

// Put implements Store.
func (f *Folder) Put(ctx context.Context, name string, data []byte) error {
	return f.put(ctx, name, data, os.Rename)
}

// PutIfAbsent implements Store. Unlike a rename, a link never replaces its target.
func (f *Folder) PutIfAbsent(ctx context.Context, name string, data []byte) error {
	return f.put(ctx, name, data, os.Link)
}

func (f *Folder) put(ctx context.Context, name string, data []byte, publish func(from, to string) error) error {
	upload, err := f.create(ctx, name, publish)
	if err != nil {
		return err
	}
	defer upload.Abort()
	if _, err := upload.Write(data); err != nil {
		return err
	}
	return upload.Commit()
}

// Get implements Store.
func (f *Folder) Get(ctx context.Context, name string) ([]byte, error) {
	file, err := f.path(ctx, name)
	if err != nil {
		return nil, err
	}
	data, err := os.ReadFile(file)
	return data, classifyRead(err)
}

type folderFile struct {
	*os.File
	size int64
}

func (f folderFile) Size() int64 { return f.size }

// Open implements Store.
func (f *Folder) Open(ctx context.Context, name string) (File, error) {
	source, err := f.path(ctx, name)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(source)
	if err != nil {
		return nil, classifyRead(err)
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return folderFile{File: file, size: info.Size()}, nil
}

// List implements Store.
func (f *Folder) List(ctx context.Context, prefix string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		err := fs.WalkDir(os.DirFS(f.root), path.Dir(prefix), func(name string, entry fs.DirEntry, err error) error {
			if err != nil {
				return ignoreMissing(err)
			}
			if entry.IsDir() {
				if name != path.Dir(prefix) && !strings.HasPrefix(name, prefix) {
					return fs.SkipDir
				}
				return ctx.Err()
			}
			if !strings.HasPrefix(name, prefix) {
				return nil
			}
			info, err := entry.Info()
			if err != nil {
				return ignoreMissing(err)
			}
			if !yield(Object{Name: name, Size: info.Size(), Modified: info.ModTime()}, nil) {
				return fs.SkipAll
			}
			return nil
		})
		if err != nil {
			yield(Object{}, fmt.Errorf("list %s: %w", f.root, classify(err)))
		}
	}
}

// Delete implements Store. Folders that it empties go too, as in a bucket.
func (f *Folder) Delete(ctx context.Context, name string) error {
	file, err := f.path(ctx, name)
	if err != nil {
		return err
	}
	if err := ignoreMissing(os.Remove(file)); err != nil {
		return classify(err)
	}
	for dir := filepath.Dir(file); len(dir) >= len(f.root); dir = filepath.Dir(dir) {
		if syscall.Rmdir(dir) != nil {
			break
		}
	}
	return nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func classifyRead(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %w", ErrNotFound, err)
	}
	return classify(err)
}

func classify(err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fmt.Errorf("%w: %w", ErrDenied, err)
	case errors.Is(err, syscall.ENOTDIR), errors.Is(err, syscall.ENAMETOOLONG), errors.Is(err, errors.ErrUnsupported):
		return fmt.Errorf("%w: %w", ErrMisconfigured, err)
	default:
		return err
	}
}
