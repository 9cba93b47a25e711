package catalogs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tarn/domain"
	"tarn/internal/jobs"
	"tarn/internal/lake"
	"tarn/projections"
)

const tidyTimeout = 5 * time.Second

// HandleJobs makes a job runner do the jobs of catalog integrations. None of them waits for a catalog.
func (s *Service) HandleJobs(runner *jobs.Runner) {
	jobs.Confirm(runner, func(c domain.CreateCatalogIntegration) domain.Event {
		return domain.CatalogIntegrationCreated{ID: c.ID, DisplayName: c.Spec.DisplayName, Kind: c.Spec.Config.Kind}
	})
	jobs.Handle(runner, func(ctx context.Context, _ *jobs.Attempt, c domain.UpdateCatalogIntegration) (domain.Event, error) {
		return domain.CatalogIntegrationUpdated{ID: c.ID, DisplayName: c.Spec.DisplayName, Suspended: c.Spec.Suspended}, s.Vault.Erase(ctx, c.Replaces)
	})
	jobs.Handle(runner, func(ctx context.Context, _ *jobs.Attempt, c domain.DeleteCatalogIntegration) (domain.Event, error) {
		return domain.CatalogIntegrationDeleted{ID: c.ID}, errors.Join(s.Vault.Erase(ctx, c.SecretRef), s.forget(ctx, c.CatalogIdentity))
	})
}

// forget removes all that Tarn keeps for a deleted integration.
func (s *Service) forget(ctx context.Context, integration domain.CatalogIdentity) error {
	state, err := s.Projection.Sync(ctx)
	if err != nil {
		return err
	}
	errs := []error{s.Feed.Remove(ctx, domain.CatalogProgressKey(integration.ID))}
	for table := range projections.List[domain.Table](state, domain.KindTable, integration.Cluster) {
		errs = append(errs, s.reportSync(ctx, table.Identity(), integration.ID,
			func(domain.State, *domain.Table) (domain.CatalogSync, bool) { return domain.CatalogSync{}, true }))
	}
	for _, entry := range domain.CatalogEntries(state, integration) {
		errs = append(errs, s.release(ctx, entry))
	}
	return errors.Join(errs...)
}

// tidyAfterDeletion undoes what this syncer may have written after the deletion's job had passed.
func (s *syncer) tidyAfterDeletion(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, tidyTimeout)
	defer cancel()
	s.syncs.DeletePartialMatch(prometheus.Labels{"integration": s.integration.ID})
	errs := []error{s.forget(ctx, s.integration.CatalogIdentity)}
	for _, l := range s.links {
		if l.pointer != nil {
			errs = append(errs, l.pointer.table.Hold(ctx, followerOf(&l.pointer.entry)))
		}
	}
	if err := errors.Join(errs...); err != nil {
		s.logger.Warn("tidying after a deleted integration is left to its job", "error", err)
	}
}

func (s *Service) openTable(ctx context.Context, entry *domain.CatalogEntry) (*lake.Table, error) {
	store, err := s.Storage(ctx, entry.Storage)
	if err != nil {
		return nil, fmt.Errorf("open the table's storage: %w", err)
	}
	return lake.Attach(s.Heads, store, entry.Table.ID), nil
}

// release ends an entry's hold on its table's files, and then the entry.
func (s *Service) release(ctx context.Context, entry *domain.CatalogEntry) error {
	table, err := s.openTable(ctx, entry)
	if err == nil {
		err = table.Hold(ctx, followerOf(entry))
	}
	// Nothing sweeps a deleted table, and its bucket may be gone.
	if err != nil && liveTable(s.Projection.Current(), entry.Table) != nil {
		return err
	}
	return s.report(ctx, entry.Ref(), func(state *projections.State) domain.Event {
		if now := domain.Get[domain.CatalogEntry](state, entry.Ref()); now == nil || *now != *entry {
			return nil
		}
		return domain.CatalogEntryReleased{TableID: entry.Table.ID}
	})
}
