// Package catalogs keeps tables registered in outside catalogs. It follows each table's
// head from outside, so a catalog can never hold up a commit. Sub-packages speak to each kind.
//
// One worker runs each integration, but nothing rests on that: every pass reads the
// catalog first and the head second, and so never means to move a pointer back.
package catalogs

import (
	"context"
	"errors"

	"tarn/domain"
	"tarn/internal/lake/head"
)

// ErrRefused marks a catalog's considered answer, as against an outage.
var ErrRefused = errors.New("refused")

// Catalog is a connection to one catalog. It is safe for concurrent use. Whether
// a table may be changed is decided before Put or Drop is called.
type Catalog interface {
	// Check makes sure that the catalog answers, and accepts Tarn's credentials.
	Check(ctx context.Context) error
	// Find returns nil when there is no such table.
	Find(ctx context.Context, name domain.CatalogName) (*Listing, error)
	// Put makes a name stand for a table at this head, in place of what Find returned. It makes a missing namespace.
	Put(ctx context.Context, name domain.CatalogName, found *Listing, h head.Head) error
	// Drop removes what Find returned, and no files.
	Drop(ctx context.Context, name domain.CatalogName, found *Listing) error
}

// Listing is a table as a catalog has it.
type Listing struct {
	// Location is the table's folder.
	Location string
	// Metadata is the Iceberg metadata file that the catalog points to, if any.
	Metadata string
	// Unreadable is set when the catalog knows the table but cannot load that file.
	Unreadable error
	// Native is for the Catalog's own use.
	Native any
}

type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, ErrRefused} }

// Refused makes an error match ErrRefused, and leaves its text as it is.
func Refused(err error) error { return refusal{err} }
