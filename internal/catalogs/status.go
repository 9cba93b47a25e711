package catalogs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"tarn/domain"
	"tarn/projections"
)

const maxCauseLength = 1000

// telling keeps the words of a failure steady while it lasts. Errors differ in such things as
// request ids, and each new wording would be one more event.
type telling struct{ outage, refusal, conflict string }

func (t *telling) words(err error, lead string) string {
	cause := []rune(strings.Join(strings.Fields(err.Error()), " "))
	text := string(cause[:min(len(cause), maxCauseLength)])
	switch _, isConflict := errors.AsType[conflict](err); {
	case isConflict && t.conflict == "":
		t.conflict = text
	case !isConflict && errors.Is(err, ErrRefused) && t.refusal == "":
		t.refusal = lead + text
	case t.outage == "":
		t.outage = lead + text
	}
	// The graver cause stays, so that a catalog that wavers between two adds nothing either.
	return cmp.Or(t.conflict, t.refusal, t.outage)
}

// report appends the event that decide makes, if any. It asks the local projection
// first, so that having nothing to say costs no request.
func (s *Service) report(ctx context.Context, ref domain.Ref, decide func(*projections.State) domain.Event) error {
	if decide(s.Projection.Current()) == nil {
		return nil
	}
	if err := s.Projection.Report(ctx, actor, ref, decide); err != nil {
		return fmt.Errorf("report the status of %s %s: %w", ref.Kind, ref.Name, err)
	}
	return nil
}

func liveTable(state domain.State, identity domain.TableIdentity) *domain.Table {
	if table := domain.Get[domain.Table](state, identity.Target()); table != nil && table.ID == identity.ID {
		return table
	}
	return nil
}

// reportSync records how a table stands in a catalog, the zero value for not at all, unless decide declines.
func (s *Service) reportSync(
	ctx context.Context, identity domain.TableIdentity, integration string, decide func(domain.State, *domain.Table) (domain.CatalogSync, bool),
) error {
	return s.report(ctx, identity.Target(), func(state *projections.State) domain.Event {
		table := liveTable(state, identity)
		if table == nil {
			return nil
		}
		sync, due := decide(state, table)
		if !due || sync == table.Status.ReportedSync(integration) {
			return nil
		}
		sync.Integration = integration
		return domain.TableSyncChanged{TableID: table.ID, CatalogSync: sync}
	})
}

func (s *syncer) reportPhase(ctx context.Context, phase domain.CatalogPhase, failure string) error {
	return s.report(ctx, s.integration.Ref(), func(state *projections.State) domain.Event {
		now := domain.Get[domain.CatalogIntegration](state, s.integration.Ref())
		switch {
		case !s.current(state) || now.Phase == phase && now.Failure == failure:
			return nil
		case phase == domain.CatalogFailed:
			return domain.CatalogIntegrationFailed{ID: now.ID, Message: failure}
		default:
			return domain.CatalogIntegrationConnected{ID: now.ID}
		}
	})
}

func (l *link) reportStatus(ctx context.Context, identity domain.TableIdentity, status domain.SyncStatus, message string) error {
	return l.reportSync(ctx, identity, l.integration.ID, func(state domain.State, table *domain.Table) (domain.CatalogSync, bool) {
		return domain.CatalogSync{Integration: l.integration.ID, Name: l.name, Status: status, Message: message}, l.current(state) && l.wantedBy(table)
	})
}
