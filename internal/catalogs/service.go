package catalogs

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/lake/head"
	"tarn/internal/secrets"
	"tarn/internal/storage"
	"tarn/internal/tables/assign"
	"tarn/projections"
)

const (
	actor         = "tarn-worker"
	workersBucket = "TARN_CATALOG_WORKERS"
)

// Config is what a Service needs.
type Config struct {
	JetStream  jetstream.JetStream
	Replicas   int
	Projection *projections.Projection
	Feed       *events.Feed
	Vault      *secrets.Vault
	Heads      *head.Store
	Storage    func(context.Context, domain.TableStorage) (storage.Store, error)
	Connect    func(context.Context, *domain.CatalogIntegration) (Catalog, error)
	Logger     *slog.Logger
	// CommitInterval is the worker's default, and sets the pace of syncs.
	CommitInterval time.Duration
}

// Service runs this worker's share of the catalog integrations.
type Service struct {
	Config
	member *assign.Member
	syncs  *prometheus.CounterVec
}

// New returns a service that has not started.
func New(config Config) *Service {
	return &Service{
		Config: config,
		member: assign.New(config.JetStream, assign.Config{
			ID: projections.NewID(), Bucket: workersBucket, Replicas: config.Replicas, Logger: config.Logger,
		}),
		syncs: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "tarn_catalog_syncs_total", Help: "Attempts to bring a table up to date in a catalog.",
		}, []string{"integration", "result"}),
	}
}

// revision changes whenever a syncer has to start afresh.
type revision struct{ integration, provider uint64 }

type running struct {
	revision revision
	stop     context.CancelFunc
	done     chan struct{}
}

// Run follows the log until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	var all sync.WaitGroup
	defer all.Wait()
	// Workers that have no catalog to share send no heartbeats for it.
	join := sync.OnceFunc(func() { all.Go(func() { s.member.Run(ctx) }) })
	syncers := map[string]running{}
	for ctx.Err() == nil {
		_, providerChanged := s.Projection.WatchKind(domain.KindProviderIntegration)
		state, changed := s.Projection.WatchKind(domain.KindCatalogIntegration)
		wanted, kept := map[string]int{}, map[string]running{}
		for integration := range projections.List[domain.CatalogIntegration](state, domain.KindCatalogIntegration, "") {
			if wanted[integration.ID] = 1; len(s.member.Shards(integration.ID)) == 0 {
				continue
			}
			if last, now := syncers[integration.ID], revisionOf(state, integration); last.revision == now {
				kept[integration.ID] = last
				delete(syncers, integration.ID)
			} else {
				kept[integration.ID] = start(ctx, &all, newSyncer(s, integration, integration.Address(state)), now, last.done)
			}
		}
		for _, outdated := range syncers {
			outdated.stop()
		}
		syncers = kept
		if s.member.Want(wanted); len(wanted) > 0 {
			join()
		}
		select {
		case <-changed:
		case <-providerChanged:
		case <-s.member.Changed():
		case <-ctx.Done():
		}
	}
	return nil
}

func revisionOf(state domain.State, integration *domain.CatalogIntegration) revision {
	now := revision{integration: integration.Generation}
	if provider := domain.Get[domain.ProviderIntegration](state, domain.ProviderIntegrationRef(integration.Spec.Config.ProviderIntegration)); provider != nil {
		now.provider = provider.Generation
	}
	return now
}

func start(ctx context.Context, all *sync.WaitGroup, s *syncer, at revision, after <-chan struct{}) running {
	ctx, stop := context.WithCancel(ctx)
	started := running{revision: at, stop: stop, done: make(chan struct{})}
	all.Go(func() {
		defer close(started.done)
		if after != nil {
			<-after
		}
		s.run(ctx)
	})
	return started
}
