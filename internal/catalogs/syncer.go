package catalogs

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"tarn/domain"
	"tarn/internal/lake/head"
	"tarn/projections"
)

const (
	// concurrentPasses bounds the load on one catalog.
	concurrentPasses = 8
	passTimeout      = 30 * time.Second
	checkTimeout     = 15 * time.Second
	// reconcileGap gathers a burst of changes into one look at the cluster's tables.
	reconcileGap = 50 * time.Millisecond
)

// syncer runs one revision of one integration: a health check, and a link for each name in the catalog.
type syncer struct {
	*Service
	integration *domain.CatalogIntegration
	address     string
	logger      *slog.Logger
	passes      *semaphore.Weighted
	checks      *loop
	health      atomic.Pointer[health]
	running     sync.WaitGroup

	mu      sync.Mutex
	links   map[domain.CatalogName]*link
	byTable map[string]*link
}

// health is what the last check found. Both fields are empty before the first.
type health struct {
	catalog Catalog
	failure string
}

func newSyncer(service *Service, integration *domain.CatalogIntegration, address string) *syncer {
	logger := service.Logger.With("integration", integration.ID)
	s := &syncer{
		Service: service, integration: integration, address: address, logger: logger,
		passes: semaphore.NewWeighted(concurrentPasses), checks: newLoop(service.CommitInterval, logger),
	}
	s.health.Store(&health{})
	return s
}

func (s *syncer) run(ctx context.Context) {
	if !s.integration.Spec.Suspended {
		s.running.Go(func() { s.watchHealth(ctx) })
		s.running.Go(func() { s.watchHeads(ctx) })
	}
	for ctx.Err() == nil {
		_, entryChanged := s.Projection.WatchKind(domain.KindCatalogEntry)
		state, changed := s.Projection.WatchKind(domain.KindTable)
		var again <-chan time.Time
		if err := s.announce(ctx, state); err != nil {
			again = time.After(time.Second)
		}
		if !s.integration.Spec.Suspended {
			s.reconcile(ctx, state)
		}
		sleep(ctx, reconcileGap)
		select {
		case <-changed:
		case <-entryChanged:
		case <-again:
		case <-ctx.Done():
		}
	}
	s.running.Wait()
	if s.Projection.Current().Resource(s.integration.Ref()) == nil {
		s.tidyAfterDeletion(context.WithoutCancel(ctx))
	}
}

// current reports whether nobody has changed the integration since this syncer started.
func (s *syncer) current(state domain.State) bool {
	now := domain.Get[domain.CatalogIntegration](state, s.integration.Ref())
	return now != nil && now.Generation == s.integration.Generation
}

// announce puts into the log the statuses that follow from commands alone: pending, disconnected and none.
func (s *syncer) announce(ctx context.Context, state *projections.State) error {
	for table := range projections.List[domain.Table](state, domain.KindTable, s.integration.Cluster) {
		err := s.reportSync(ctx, table.Identity(), s.integration.ID, func(state domain.State, table *domain.Table) (domain.CatalogSync, bool) {
			if !s.integration.Covers(table) {
				return domain.CatalogSync{}, s.current(state)
			}
			return s.integration.SyncOf(table), s.current(state)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// reconcile gives a link to each name that a table wants, or that may have to be dropped.
func (s *syncer) reconcile(ctx context.Context, state *projections.State) {
	wanted := map[domain.CatalogName][]claimant{}
	for _, entry := range domain.CatalogEntries(state, s.integration.CatalogIdentity) {
		wanted[entry.Name] = nil
	}
	for table := range projections.List[domain.Table](state, domain.KindTable, s.integration.Cluster) {
		if name := s.integration.NameOf(table); s.integration.Covers(table) {
			wanted[name] = append(wanted[name], claimant{table.Identity(), table.Status.Source != nil, table.Generation})
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	links, byTable := make(map[domain.CatalogName]*link, len(wanted)), make(map[string]*link, len(wanted))
	for name, claimants := range wanted {
		l := s.links[name]
		if l == nil {
			l = s.startLink(ctx, name, claimants)
		} else if !slices.Equal(*l.claimants.Load(), claimants) {
			l.claimants.Store(&claimants)
			l.loop.hurry()
		}
		links[name] = l
		for _, claimant := range claimants {
			byTable[claimant.ID] = l
		}
	}
	for name, l := range s.links {
		if links[name] == nil {
			l.stop()
		}
	}
	s.links, s.byTable = links, byTable
}

func (s *syncer) watchHeads(ctx context.Context) {
	seen := map[string]string{}
	for ctx.Err() == nil {
		err := s.Heads.Watch(ctx, "", func(h head.Head) {
			// A Delta reader finds new commits by itself, so only new columns concern its catalog.
			mark := h.Metadata
			if s.integration.Spec.Config.Kind.Format() == domain.Delta {
				mark = strconv.Itoa(h.SchemaID)
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			if l := s.byTable[h.Table]; l == nil || h.Closed {
				delete(seen, h.Table)
			} else if seen[h.Table] != mark {
				seen[h.Table] = mark
				l.loop.wake()
			}
		})
		if ctx.Err() == nil {
			s.logger.Warn("lost sight of the tables' commits", "error", err)
		}
		sleep(ctx, time.Second)
	}
}

// watchHealth keeps the integration's phase. While it is failed, links leave the catalog alone.
func (s *syncer) watchHealth(ctx context.Context) {
	var catalog Catalog
	var told telling
	s.checks.run(ctx, func(ctx context.Context) (err error) {
		checkCtx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		if catalog == nil {
			if catalog, err = s.Connect(checkCtx, s.integration); err != nil {
				catalog = nil
				return err
			}
		}
		if err := catalog.Check(checkCtx); err != nil {
			return err
		}
		if err := s.reportPhase(ctx, domain.CatalogConnected, ""); err != nil {
			return err
		}
		told = telling{}
		s.setHealth(health{catalog: catalog})
		return nil
	}, func(ctx context.Context, err error) {
		failure := told.words(err, "Tarn cannot use the catalog, and keeps trying: ")
		s.setHealth(health{failure: failure})
		if err := s.reportPhase(ctx, domain.CatalogFailed, failure); err != nil && ctx.Err() == nil {
			s.logger.Warn("the integration's status is behind", "error", err)
		}
	})
}

func (s *syncer) setHealth(now health) {
	if *s.health.Swap(&now) == now {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.links {
		l.loop.hurry()
	}
}

func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
}
