// Package storage is a table's folder, on a file system or in a bucket. The cloud
// backends are sub-packages, and package backends opens any of them by URL.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"strings"
	"time"
)

// Errors that callers branch on. Any other is a passing fault, and after one the outcome of a write is unknown.
var (
	ErrNotFound = errors.New("no such file")
	ErrExists   = errors.New("the file already exists")
	// ErrNoBucket, ErrDenied and ErrMisconfigured need an operator; see NeedsOperator.
	ErrNoBucket      = errors.New("the bucket or container does not exist")
	ErrDenied        = errors.New("access is denied")
	ErrMisconfigured = errors.New("storage is misconfigured")
)

// NeedsOperator reports whether retrying cannot help until a person acts.
func NeedsOperator(err error) bool {
	return errors.Is(err, ErrNoBucket) || errors.Is(err, ErrDenied) || errors.Is(err, ErrMisconfigured)
}

// Store holds the files under one root. Names are relative and slash-separated, such as
// "data/a.parquet". A file appears whole or not at all, and is durable once its write
// returns. A Store is safe for concurrent use.
type Store interface {
	// URL gives the address by which outside readers open a file, or the root for "".
	// It has no percent-encoding, since Iceberg's readers decode none.
	URL(name string) string
	// Create streams a file, which replaces any of that name on Commit. ctx covers the whole upload.
	Create(ctx context.Context, name string) (Upload, error)
	// Put writes or replaces a file.
	Put(ctx context.Context, name string, data []byte) error
	// PutIfAbsent gives ErrExists to all but one of the writers of a name. A backend that retries a
	// request whose answer was lost may give it to that one too: read the file if it matters.
	PutIfAbsent(ctx context.Context, name string, data []byte) error
	// Get reads a whole file, or gives ErrNotFound.
	Get(ctx context.Context, name string) ([]byte, error)
	// Open gives ranged reads of a file, or ErrNotFound. ctx covers those reads.
	Open(ctx context.Context, name string) (File, error)
	// List yields, in no set order and at any depth, the files whose names start with prefix,
	// including what crashed writers left. An error is the last item.
	List(ctx context.Context, prefix string) iter.Seq2[Object, error]
	// Delete removes a file. A missing file is no error.
	Delete(ctx context.Context, name string) error
}

// Upload is a file being written. Buffer small writes.
type Upload interface {
	io.Writer
	// Commit makes the file visible and durable.
	Commit() error
	// Abort discards what was written. After Commit it does nothing, so it can be deferred.
	Abort()
}

// File is a stored file open for reading. ReadAt may be called concurrently.
type File interface {
	io.ReaderAt
	io.Closer
	Size() int64
}

// Object is one entry of a listing.
type Object struct {
	Name     string
	Size     int64
	Modified time.Time
}

// Opener opens the store rooted at a URL. It is backends.Open, or OpenFolder where no cloud is needed.
type Opener func(ctx context.Context, url string, access Access) (Store, error)

// Name is the inverse of Store.URL.
func Name(store Store, url string) (string, error) {
	name, found := strings.CutPrefix(url, store.URL("")+"/")
	if !found {
		return "", fmt.Errorf("%s is outside %s", url, store.URL(""))
	}
	return name, nil
}

// CheckName refuses a name that could leave a store's root.
func CheckName(name string) error {
	if !fs.ValidPath(name) || name == "." {
		return fmt.Errorf("%w: %q is not a relative file name", ErrMisconfigured, name)
	}
	return nil
}
