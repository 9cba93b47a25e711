package describe

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/registry"
	"tarn/projections"
)

const (
	concurrentEntries = 8
	valueSuffix       = "-value"
)

// store appends the revision that decide makes of an entity, if it makes one and that changes anything.
func store(ctx context.Context, projection *projections.Projection, from *projections.State, ref domain.Ref,
	decide func(current *domain.Entity) *domain.Revision,
) (*projections.State, error) {
	return projection.Append(ctx, from, func(state *projections.State) (*events.Message, error) {
		current := domain.GetEntity(state, ref)
		next := decide(current)
		if next == nil {
			return nil, nil
		}
		revision, changed := domain.Revise(current, *next)
		if !changed {
			return nil, nil
		}
		return &events.Message{Resource: ref, Actor: SyncActor, Change: domain.EntitySynced{Revision: revision}}, nil
	})
}

// pass is one look at a cluster.
type pass struct {
	*Syncer
	// before is the state from just before the look.
	before  *projections.State
	service *domain.Entity
	// subjects is nil when the registry did not answer, or there is none.
	subjects map[string]bool

	mu    sync.Mutex
	fault error
}

// Pass brings the entries of these topics, or of all for nil, up to date. It goes on past a fault
// of the registry or of one entry, and returns the first. It must not run twice at once.
func (s *Syncer) Pass(ctx context.Context, names []string) error {
	state, err := s.projection.Sync(ctx)
	if err != nil {
		return err
	}
	if state, err = s.service.Ensure(ctx, s.projection, state); err != nil {
		return err
	}
	if !s.refreshed {
		if err := s.service.refresh(ctx, s.projection, state); err != nil {
			return err
		}
		s.refreshed = true
	}
	p := &pass{Syncer: s, before: state, service: domain.ClusterService(state, s.cluster.ID)}
	seen, err := observeTopics(ctx, s.cluster, names)
	if err != nil {
		return err
	}
	if len(seen) > 0 {
		p.listSubjects(ctx)
	}
	var group errgroup.Group
	group.SetLimit(concurrentEntries)
	for name, topic := range seen {
		if topic != nil {
			group.Go(func() error { return p.note(name, p.update(ctx, name, *topic)) })
		}
	}
	for _, name := range p.missingTwice(names, seen) {
		group.Go(func() error { return p.note(name, p.write(ctx, name, retire)) })
	}
	_ = group.Wait()
	return p.fault
}

func (p *pass) note(topic string, err error) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil && p.fault == nil {
		p.fault = fmt.Errorf("topic %s: %w", topic, err)
	}
	return err
}

func (p *pass) listSubjects(ctx context.Context) {
	if p.cluster.Schemas == nil {
		return
	}
	subjects, err := p.cluster.Schemas.Subjects(ctx)
	if p.fault = err; err == nil {
		p.subjects = make(map[string]bool, len(subjects))
		for _, subject := range subjects {
			p.subjects[subject] = true
		}
	}
}

// missingTwice returns the topics that neither this look nor the one before has found. One
// look is not enough, because a broker can be behind the controller.
func (p *pass) missingTwice(names []string, seen map[string]*domain.TopicObservation) (gone []string) {
	if names == nil {
		for resource := range p.before.Find(domain.EntityListKey(domain.KindEntry, p.service.Name, domain.IncludeLive)) {
			if entry, _ := resource.(*domain.Entity); entry.Observed != nil && !entry.Observed.Gone {
				names = append(names, entry.Name)
			}
		}
		names = slices.Compact(slices.Sorted(slices.Values(append(names, p.doubts()...))))
	}
	missed := p.missed
	p.missed = map[string]bool{}
	for _, name := range names {
		switch topic, found := seen[name]; {
		case !missed[name] && topic == nil:
			p.missed[name] = true
		case !found:
			gone = append(gone, name)
		}
	}
	return gone
}

func retire(current *domain.Entity) *domain.Revision {
	if current == nil || current.Deleted != "" || current.Observed == nil || current.Observed.Gone {
		return nil
	}
	return new(withoutTopic(current.Revision))
}

func (p *pass) update(ctx context.Context, name string, seen domain.TopicObservation) error {
	var schema *registry.Schema
	var schemaErr error
	if p.subjects[name+valueSuffix] {
		if schema, schemaErr = p.cluster.Schemas.Latest(ctx, name+valueSuffix); errors.Is(schemaErr, registry.ErrNotFound) {
			schemaErr = nil
		}
	}
	decide := func(current *domain.Entity) *domain.Revision { return p.revise(name, current, seen, schema) }
	err := p.write(ctx, name, decide)
	if errors.Is(err, events.ErrTooLarge) && schema != nil {
		schema, schemaErr = nil, fmt.Errorf("its schema is left out: %w", err)
		err = p.write(ctx, name, decide)
	}
	return errors.Join(err, schemaErr)
}

// revise leaves the schema as it is when the registry has none to offer.
func (p *pass) revise(name string, current *domain.Entity, seen domain.TopicObservation, schema *registry.Schema) *domain.Revision {
	last := observed(current)
	if schema != nil {
		seen.Schema = schemaDigest(schema.Text)
	} else if last != nil {
		seen.Schema = last.Schema
	}
	switch {
	case current == nil:
		return new(withObservation(domain.Revision{EntityName: p.service.Child(name), ID: uuid.NewString()}, seen, schema))
	case current.Deleted != "" && current.Deleted != domain.DeletedBySync, reflect.DeepEqual(last, &seen):
		return nil
	default:
		return new(withObservation(current.Revision, seen, schema))
	}
}

// write gives way to another worker that has looked at the topic meanwhile, since its look may be the later one.
func (p *pass) write(ctx context.Context, name string, decide func(*domain.Entity) *domain.Revision) error {
	ref := domain.EntryRef(p.cluster.ID, name)
	last := observed(domain.GetEntity(p.before, ref))
	_, err := store(ctx, p.projection, p.projection.Current(), ref, func(current *domain.Entity) *domain.Revision {
		if !reflect.DeepEqual(observed(current), last) {
			return nil
		}
		return decide(current)
	})
	return err
}

func observed(entry *domain.Entity) *domain.TopicObservation {
	if entry == nil {
		return nil
	}
	return entry.Observed
}
