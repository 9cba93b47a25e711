package catalogs

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tarn/domain"
	"tarn/internal/lake"
	"tarn/internal/lake/iceberg"
	"tarn/internal/storage"
)

// lateWriteTime is how long a write whose answer never came may still take effect.
const lateWriteTime = 5 * time.Minute

// conflict is a table in a catalog that Tarn must leave alone.
type conflict string

func (c conflict) Error() string { return string(c) }
func (conflict) Unwrap() error   { return ErrRefused }

// pointer moves one table's entry in a catalog.
//
// The table's hold lists the versions that the catalog may point at. It keeps their files from
// the sweeper, and its lowest version tells a late write of Tarn's from someone else's rollback.
type pointer struct {
	entry  domain.CatalogEntry
	table  *lake.Table
	format domain.TableFormat
	// doubtSince is when a write was last left unconfirmed, or zero.
	doubtSince time.Time
}

// followerOf names an entry's hold. A renamed table has two entries for a moment.
func followerOf(entry *domain.CatalogEntry) string {
	name := sha256.Sum256([]byte(entry.Ref().Name))
	return fmt.Sprintf("%s-%x", entry.Integration.ID, name[:8])
}

// isOurs reports whether a catalog points at something that Tarn wrote for the entry's table.
func isOurs(found *Listing, entry *domain.CatalogEntry, format domain.TableFormat) bool {
	if format == domain.Delta {
		return strings.TrimSuffix(found.Location, "/") == entry.Storage.Path
	}
	_, ours := iceberg.MetadataNumber(entry.Storage.Path, found.Metadata)
	return ours
}

func (p *pointer) conflict(found *Listing) error {
	const remedy = "Tarn leaves it alone: drop it from the catalog, keeping its files, or set config.catalog_table_name."
	if path := p.entry.Storage.Path; found.Location == path || strings.HasPrefix(found.Metadata, path+"/") {
		return conflict(fmt.Sprintf("Someone else has moved %s to %s. %s", p.entry.Name, found.Metadata, remedy))
	}
	return conflict(fmt.Sprintf("The catalog already has a table %s that is not this one. %s", p.entry.Name, remedy))
}

// follow brings the catalog up to the table's newest head.
func (p *pointer) follow(ctx context.Context, catalog Catalog) error {
	found, err := catalog.Find(ctx, p.entry.Name)
	switch {
	case err != nil:
		return err
	case found != nil && !isOurs(found, &p.entry, p.format):
		return p.conflict(found)
	case p.format == domain.Delta:
		return p.followDelta(ctx, catalog, found)
	default:
		return p.followIceberg(ctx, catalog, found)
	}
}

// followDelta needs no hold: the catalog names only the folder, and the Delta log keeps its own files.
func (p *pointer) followDelta(ctx context.Context, catalog Catalog, found *Listing) error {
	if found == nil {
		if err := awaitDeltaLog(ctx, p.table.Store()); err != nil {
			return err
		}
	}
	h, err := p.table.CopiedHead(ctx)
	if err != nil {
		return err
	}
	return catalog.Put(ctx, p.entry.Name, found, h)
}

func awaitDeltaLog(ctx context.Context, store storage.Store) error {
	for object, err := range store.List(ctx, "_delta_log/") {
		if err != nil || strings.HasSuffix(object.Name, ".json") {
			return err
		}
	}
	return errNotYet
}

func (p *pointer) followIceberg(ctx context.Context, catalog Catalog, found *Listing) error {
	follower := followerOf(&p.entry)
	held, err := p.table.HeldBy(ctx, follower)
	if err != nil {
		return err
	}
	h, err := p.table.CopiedHead(ctx)
	if err != nil {
		return err
	}
	kept, err := p.stillNeeded(ctx, found, held, h.Version)
	if err != nil {
		return err
	}
	if len(held) > 1 && p.doubtSince.IsZero() {
		p.doubtSince = time.Now()
	}
	hold := func(versions []int64) error {
		if versions = slices.Compact(append(slices.Clone(versions), h.Version)); slices.Equal(versions, held) {
			return nil
		}
		held = versions
		return p.table.Hold(ctx, follower, versions...)
	}
	if found == nil || found.Metadata != h.Metadata {
		if err := hold(kept); err != nil {
			return err
		}
		if err := catalog.Put(ctx, p.entry.Name, found, h); err != nil {
			p.doubtSince = time.Now()
			return err
		}
	} else if found.Unreadable != nil {
		return found.Unreadable
	}
	if time.Since(p.doubtSince) < lateWriteTime {
		return hold(kept[:min(len(kept), 1)])
	}
	p.doubtSince = time.Time{}
	return hold(nil)
}

// stillNeeded returns, of the held versions, the lowest and the one that the catalog points at.
func (p *pointer) stillNeeded(ctx context.Context, found *Listing, held []int64, newest int64) ([]int64, error) {
	if found == nil {
		return nil, nil
	}
	number, _ := iceberg.MetadataNumber(p.entry.Storage.Path, found.Metadata)
	if number > newest {
		return nil, fmt.Errorf("the catalog is at version %d of the table, and Tarn at %d", number, newest)
	}
	if len(held) == 0 {
		return nil, nil
	}
	if number < held[0] {
		// Not every version of a head has a metadata file of its own.
		lowest, err := p.table.HeadAt(ctx, held[0])
		if err == nil && lowest.Metadata != found.Metadata {
			return nil, p.conflict(found)
		} else if err != nil && !errors.Is(err, storage.ErrNotFound) {
			return nil, err
		}
	}
	if at, _ := slices.BinarySearch(held, number); at > 0 && at < len(held) {
		return []int64{held[0], held[at]}, nil
	}
	return held[:1], nil
}
