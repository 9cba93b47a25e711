package native

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/api"
	"tarn/internal/kafka"
	"tarn/projections"
)

// maxScanned bounds the work of one page whose filter matches little. The page is then short, with a token.
const maxScanned = 5000

// Events serves the log's events, and the feed of table commits.
type Events struct {
	Log        *events.Log
	Projection *projections.Projection
	Latest     *projections.Latest
	Clusters   *kafka.Clusters
}

// Routes returns the routes.
func (e *Events) Routes() []api.Route {
	return []api.Route{{
		Method: http.MethodGet, Path: "/tarn/v1/events", Handle: e.serveEvents,
		Summary: "Page through events, or follow them as Server-Sent Events",
		Query:   []string{"kind", "cluster", "resource", "type", "after", "page_size", "page_token"}, Reply: Page[json.RawMessage]{},
	}, {
		Method: http.MethodGet, Path: "/tarn/v1/commits", Handle: e.serveCommits,
		Summary: "List each table's latest commit, or follow them as Server-Sent Events",
		Query:   []string{"cluster", "resource"}, Reply: Page[CommitReply]{},
	}}
}

// eventFilter has an empty field for what it lets through whole.
type eventFilter struct {
	kinds             []domain.Kind
	types             []string
	cluster, resource string
}

func (e *Events) readFilter(r *api.Request) (eventFilter, error) {
	kinds, err := chosenKinds(r)
	if err != nil {
		return eventFilter{}, err
	}
	filter := eventFilter{kinds: kinds, types: r.QueryList("type"), resource: r.Query("resource")}
	for _, wanted := range filter.types {
		if !slices.ContainsFunc(domain.Types(), func(known string) bool {
			change, _ := domain.Decode(known, []byte("{}"))
			_, isCommand := change.(domain.Command)
			return !isCommand && typeMatches(known, wanted)
		}) {
			return filter, api.BadParameter("type", "no event has the type %q; give one such as tarn.table.failed.v1, or its start up to a dot", wanted)
		}
	}
	filter.cluster, err = chosenCluster(r, e.Clusters)
	return filter, err
}

// chosenKinds reads the kind parameter. None stands for all.
func chosenKinds(r *api.Request) (kinds []domain.Kind, err error) {
	for _, name := range r.QueryList("kind") {
		if !slices.Contains(domain.Kinds(), domain.Kind(name)) {
			return nil, api.BadParameter("kind", "no resource has the kind %q; give one of %v", name, domain.Kinds())
		}
		kinds = append(kinds, domain.Kind(name))
	}
	return kinds, nil
}

func typeMatches(eventType, wanted string) bool {
	return eventType == wanted || strings.HasPrefix(eventType, strings.TrimSuffix(wanted, ".")+".")
}

// subject is the narrowest one that holds all that the filter lets through.
func (f eventFilter) subject() string {
	kind := events.AnyKind
	if len(f.kinds) == 1 {
		kind = f.kinds[0]
	}
	if f.cluster != "" && f.resource != "" {
		return events.EventSubject(domain.Ref{Kind: kind, Cluster: f.cluster, Name: f.resource})
	}
	return events.KindSubject(kind)
}

func (f eventFilter) passesResource(ref domain.Ref) bool {
	return (len(f.kinds) == 0 || slices.Contains(f.kinds, ref.Kind)) &&
		cmp.Or(f.cluster, ref.Cluster) == ref.Cluster && cmp.Or(f.resource, ref.Name) == ref.Name
}

func (f eventFilter) passes(m *events.Message) bool {
	return f.passesResource(m.Resource) &&
		(len(f.types) == 0 || slices.ContainsFunc(f.types, func(wanted string) bool { return typeMatches(m.Type, wanted) }))
}

// mayShow holds an event to a key's limits. state must hold the event.
func mayShow(access domain.Access, state *projections.State, m *events.Message) bool {
	if scoped, ok := m.Change.(interface{ Scope() domain.Scope }); ok {
		return access.Check(scoped.Scope()) == nil
	}
	if job := state.Job(m.Job); job != nil {
		return access.Check(job.Scope) == nil
	}
	if m.Resource.Kind == domain.KindTopic || m.Resource.Kind == domain.KindTable {
		return access.AllowsTopic(m.Resource.Cluster, m.Resource.Name)
	}
	if scope, known := state.LastScope(m.Resource); known {
		return access.Check(scope) == nil
	}
	return access.Manages()
}

// withSequence adds CloudEvents' sequence extension to a stored event.
func withSequence(m *events.Message) json.RawMessage {
	return fmt.Appendf(nil, `{"sequence":"%d",%s`, m.Sequence, m.JSON[1:])
}

// startAfter prefers Last-Event-ID, which a client that reconnects sends along with its first URL.
func startAfter(r *api.Request) (uint64, error) {
	text := cmp.Or(r.Gin.GetHeader("Last-Event-ID"), r.Query("page_token"), r.Query("after"), "0")
	if text == "now" {
		return r.State.Sequence(), nil
	}
	after, err := strconv.ParseUint(text, 10, 64)
	if err != nil || after > r.State.Sequence() {
		return 0, api.BadParameter("after", "after, page_token and Last-Event-ID must be now, or a sequence from 0 to the log's end, %d", r.State.Sequence())
	}
	return after, nil
}

func (e *Events) serveEvents(r *api.Request) error {
	filter, err := e.readFilter(r)
	if err != nil {
		return err
	}
	after, err := startAfter(r)
	if err != nil {
		return err
	}
	if r.WantsStream() {
		r.Gin.Header("Tarn-After", strconv.FormatUint(after, 10))
		return r.Stream(func(ctx context.Context, access domain.Access) iter.Seq2[api.Frame, error] {
			return e.follow(ctx, access, filter, after)
		})
	}
	size, err := PageSize(r)
	if err != nil {
		return err
	}
	page, scanned := Page[json.RawMessage]{Data: []json.RawMessage{}}, 0
	for m, err := range e.Log.History(r.Context(), after, filter.subject()) {
		if err != nil {
			return err
		}
		if m.Sequence > r.State.Sequence() {
			break
		}
		shown := filter.passes(m) && mayShow(r.Key.Access, r.State, m)
		if scanned++; scanned > maxScanned || shown && len(page.Data) == size {
			page.NextPageToken = strconv.FormatUint(m.Sequence-1, 10)
			break
		}
		if shown {
			page.Data = append(page.Data, withSequence(m))
		}
	}
	return r.JSON(http.StatusOK, page)
}

func (e *Events) follow(ctx context.Context, access domain.Access, filter eventFilter, after uint64) iter.Seq2[api.Frame, error] {
	return func(yield func(api.Frame, error) bool) {
		for m, err := range events.Subscribe(ctx, e.Log.JetStream(), after, filter.subject()) {
			var state *projections.State
			if err == nil {
				// A subscriber that reads after an event then sees that event's effect.
				state, err = e.Projection.Reach(ctx, m.Sequence)
			}
			if err != nil {
				yield(api.Frame{}, err)
				return
			}
			if filter.passes(m) && mayShow(access, state, m) && !yield(api.Frame{ID: strconv.FormatUint(m.Sequence, 10), Data: withSequence(m)}, nil) {
				return
			}
		}
	}
}
