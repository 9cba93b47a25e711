package catalogs

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"tarn/domain"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/projections"
)

// claimant is a table that wants a name. A change to any field calls for a pass.
type claimant struct {
	domain.TableIdentity
	stored     bool
	generation uint64
}

// link keeps one name in a catalog pointing at its table, and drops it when it has none.
type link struct {
	*syncer
	name      domain.CatalogName
	claimants atomic.Pointer[[]claimant]
	loop      *loop
	stop      context.CancelFunc

	// The rest belongs to the link's own goroutine.
	owner   *domain.Table
	pointer *pointer
	told    telling
}

func (s *syncer) startLink(ctx context.Context, name domain.CatalogName, claimants []claimant) *link {
	l := &link{syncer: s, name: name, loop: newLoop(s.CommitInterval, s.logger.With("name", name))}
	l.claimants.Store(&claimants)
	ctx, l.stop = context.WithCancel(ctx)
	s.running.Go(func() { l.loop.run(ctx, l.pass, l.failed) })
	return l
}

func (l *link) wantedBy(table *domain.Table) bool {
	return l.integration.Covers(table) && l.integration.NameOf(table) == l.name
}

func (l *link) entryRef() domain.Ref {
	return domain.CatalogEntryRef(l.integration.CatalogIdentity, l.name)
}

func (l *link) pass(ctx context.Context) error {
	if err := l.passes.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.passes.Release(1)
	// The deadline also keeps a worker that was frozen from acting on what it read before.
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()

	state, err := l.Projection.Sync(ctx)
	if err != nil || !l.current(state) {
		return err
	}
	entry := domain.Get[domain.CatalogEntry](state, l.entryRef())
	if err := l.chooseOwner(ctx, state, entry); err != nil {
		return err
	}
	health := l.health.Load()
	if health.catalog == nil {
		if l.owner == nil || health.failure == "" {
			return nil
		}
		return l.reportStatus(ctx, l.owner.Identity(), domain.SyncFailed, health.failure)
	}
	if entry != nil && (l.owner == nil || entry.Table.ID != l.owner.ID) {
		err = l.retire(ctx, health.catalog, entry)
	} else if entry != nil && entry.Address != l.address {
		// What was held for another catalog says nothing of where this one should point.
		err = l.release(ctx, entry)
	}
	if err == nil && l.owner != nil {
		err = l.sync(ctx, health.catalog)
	}
	if err != nil && !errors.Is(err, errNotYet) {
		l.syncs.WithLabelValues(l.integration.ID, "failed").Inc()
		l.checks.wake()
	}
	return err
}

// chooseOwner gives the name to the table that has it, or else to the oldest that wants it, and tells the rest.
func (l *link) chooseOwner(ctx context.Context, state domain.State, entry *domain.CatalogEntry) error {
	identities := make([]domain.TableIdentity, 0, 2)
	for _, claimant := range *l.claimants.Load() {
		identities = append(identities, claimant.TableIdentity)
	}
	// The claimants may be a moment behind the state.
	if entry != nil && !slices.Contains(identities, entry.Table) {
		identities = append(identities, entry.Table)
	}
	var tables []*domain.Table
	for _, identity := range identities {
		if table := liveTable(state, identity); table != nil && l.wantedBy(table) {
			tables = append(tables, table)
		}
	}
	if l.owner = nil; len(tables) == 0 {
		return nil
	}
	l.owner = slices.MinFunc(tables, func(a, b *domain.Table) int { return a.CreatedAt.Compare(b.CreatedAt) })
	if entry != nil {
		if i := slices.IndexFunc(tables, func(table *domain.Table) bool { return table.ID == entry.Table.ID }); i >= 0 {
			l.owner = tables[i]
		}
	}
	for _, table := range tables {
		if table == l.owner {
			continue
		}
		message := fmt.Sprintf("Another table is %s in this catalog. Set config.catalog_table_name or config.catalog_namespace on one of them.", l.name)
		if err := l.reportStatus(ctx, table.Identity(), domain.SyncFailed, message); err != nil {
			return err
		}
	}
	return nil
}

func (l *link) sync(ctx context.Context, catalog Catalog) error {
	identity := l.owner.Identity()
	if l.owner.Status.Source == nil {
		return l.reportStatus(ctx, identity, domain.SyncPending, "")
	}
	if err := l.claim(ctx); err != nil {
		return err
	}
	err := l.pointer.follow(ctx, catalog)
	if errors.Is(err, errNotYet) || errors.Is(err, lake.ErrClosed) || errors.Is(err, head.ErrNotFound) {
		return errors.Join(errNotYet, l.reportStatus(ctx, identity, domain.SyncPending, ""))
	} else if err != nil {
		return err
	}
	l.told = telling{}
	l.syncs.WithLabelValues(l.integration.ID, "synced").Inc()
	if err := l.Feed.Publish(ctx, domain.CatalogProgressKey(l.integration.ID), domain.CatalogProgress{LastSyncAt: time.Now().UTC()}); err != nil {
		return err
	}
	return l.reportStatus(ctx, identity, domain.Synced, "")
}

// claim records the name as the owner's before anything is written under it, and opens the owner's folder.
func (l *link) claim(ctx context.Context) error {
	entry := domain.CatalogEntry{
		Integration: l.integration.CatalogIdentity, Name: l.name, Table: l.owner.Identity(), Storage: l.owner.Layout.Storage, Address: l.address,
	}
	err := l.report(ctx, l.entryRef(), func(state *projections.State) domain.Event {
		if table := liveTable(state, entry.Table); table == nil || !l.wantedBy(table) || !l.current(state) || state.Resource(l.entryRef()) != nil {
			return nil
		}
		return domain.CatalogEntryClaimed{CatalogEntry: entry}
	})
	if err != nil {
		return err
	}
	if claimed := domain.Get[domain.CatalogEntry](l.Projection.Current(), l.entryRef()); claimed == nil || *claimed != entry {
		return errNotYet
	}
	if l.pointer == nil || l.pointer.entry != entry {
		table, err := l.openTable(ctx, &entry)
		if err != nil {
			return err
		}
		l.pointer = &pointer{entry: entry, table: table, format: l.integration.Spec.Config.Kind.Format()}
	}
	return nil
}

// retire takes out of the catalog a table that was deleted, renamed, or is no longer kept in the catalog's format.
func (l *link) retire(ctx context.Context, catalog Catalog, entry *domain.CatalogEntry) error {
	found, err := catalog.Find(ctx, l.name)
	if err == nil && found != nil && isOurs(found, entry, l.integration.Spec.Config.Kind.Format()) {
		err = catalog.Drop(ctx, l.name, found)
	}
	if err != nil {
		return fmt.Errorf("drop the table that was %s: %w", l.name, err)
	}
	l.pointer, l.told = nil, telling{}
	return l.release(ctx, entry)
}

func (l *link) failed(ctx context.Context, cause error) {
	if l.owner == nil || l.health.Load().catalog == nil {
		return
	}
	message := l.told.words(cause, "The sync failed, and Tarn keeps trying: ")
	if err := l.reportStatus(ctx, l.owner.Identity(), domain.SyncFailed, message); err != nil && ctx.Err() == nil {
		l.logger.Warn("a table's sync status is behind", "error", err)
	}
}
