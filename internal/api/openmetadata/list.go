package openmetadata

import (
	"encoding/base64"
	"iter"
	"net/http"
	"slices"
	"strings"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/describe"
	"tarn/projections"
)

const (
	defaultLimit = 10
	maxLimit     = 1_000_000
	// highest sorts after every byte of a name, since names are UTF-8.
	highest = "\xff"
)

// ListReply is one page of entities.
type ListReply struct {
	Data   []*EntityReply `json:"data"`
	Paging struct {
		Before string `json:"before,omitempty"`
		After  string `json:"after,omitempty"`
		Total  int    `json:"total"`
	} `json:"paging"`
}

// listing is the entities that a list covers, as ranges of the state's index. A page costs the same however many there are.
type listing struct {
	state  *projections.State
	access domain.Access
	spans  []span // in order, and not overlapping
}

// span is the entities of an index key that lie between two bounds.
type span struct {
	key       domain.IndexKey
	low, high domain.Ref
	// whole is set when the caller sees all that have the key.
	whole bool
}

// newSpan covers the names that start as start does.
func newSpan(key domain.IndexKey, start domain.Ref, whole bool) span {
	s := span{key: key, low: start, high: start, whole: whole}
	s.high.Name += highest
	if last := len(start.Name) - 1; last >= 0 {
		s.low.Name = start.Name[:last] + string([]byte{start.Name[last] - 1}) + highest
	}
	return s
}

func (h handler) newListing(r *api.Request, include domain.Include) listing {
	l := listing{state: r.State, access: r.Key.Access}
	if h.parentParameter == "" {
		l.spans = []span{newSpan(domain.EntityListKey(h.kind, "", include), domain.Ref{Kind: h.kind}, !r.Key.Limited())}
		return l
	}
	parents := []*domain.Entity{h.parentNamed(r.State, r.Query(h.parentParameter))}
	if r.Query(h.parentParameter) == "" {
		parents = slices.Collect(projections.List[domain.Entity](r.State, domain.ParentKind(h.kind), ""))
	}
	prefixes := []string{""}
	if h.collection == topics && len(r.Key.TopicPrefixes) > 0 {
		prefixes = shortestPrefixes(r.Key.TopicPrefixes)
	}
	for _, parent := range parents {
		if parent == nil || !parent.VisibleTo(l.access) || !domain.IncludeAll.Admits(parent) {
			continue
		}
		for _, prefix := range prefixes {
			l.spans = append(l.spans, newSpan(domain.EntityListKey(h.kind, parent.Name, include), parent.Child(prefix).Ref(), prefix == ""))
		}
	}
	slices.SortFunc(l.spans, func(a, b span) int { return describe.CompareRefs(a.low, b.low) })
	return l
}

// shortestPrefixes leaves out each prefix that another covers.
func shortestPrefixes(prefixes []string) (shortest []string) {
	for _, prefix := range slices.Sorted(slices.Values(prefixes)) {
		if len(shortest) == 0 || !strings.HasPrefix(prefix, shortest[len(shortest)-1]) {
			shortest = append(shortest, prefix)
		}
	}
	return shortest
}

type direction int

const (
	forwards  direction = 1
	backwards direction = -1
)

// walk yields, nearest first, the entities beyond from, or all of them for nil.
func (l listing) walk(from *domain.Ref, way direction) iter.Seq[*domain.Entity] {
	beyond := func(a, b domain.Ref) bool { return describe.CompareRefs(a, b)*int(way) > 0 }
	spans, find := slices.All(l.spans), l.state.FindAfter
	if way == backwards {
		spans, find = slices.Backward(l.spans), l.state.FindBefore
	}
	return func(yield func(*domain.Entity) bool) {
		for _, span := range spans {
			start, end := span.low, span.high
			if way == backwards {
				start, end = end, start
			}
			if from != nil && beyond(*from, start) {
				start = *from
			}
			for resource := range find(span.key, start) {
				entity, _ := resource.(*domain.Entity)
				if beyond(entity.Ref(), end) {
					break
				}
				if entity.VisibleTo(l.access) && !yield(entity) {
					return
				}
			}
		}
	}
}

func (l listing) total() (total int) {
	for i, span := range l.spans {
		if span.whole {
			total += l.state.Count(span.key)
			continue
		}
		for range (listing{l.state, l.access, l.spans[i : i+1]}).walk(nil, forwards) {
			total++
		}
	}
	return total
}

// cursor names an entity, if there is any beyond it.
func (l listing) cursor(entity *domain.Entity, way direction) string {
	ref := entity.Ref()
	for range l.walk(&ref, way) {
		return base64.RawURLEncoding.EncodeToString([]byte(ref.Cluster + "/" + ref.Name))
	}
	return ""
}

func (h handler) readCursor(r *api.Request) (*domain.Ref, direction, error) {
	parameter, way := "after", forwards
	switch {
	case r.Query("before") != "" && r.Query("after") != "":
		return nil, way, api.BadParameter("before", "give before or after, not both")
	case r.Query("before") != "":
		parameter, way = "before", backwards
	case r.Query("after") == "":
		return nil, way, nil
	}
	decoded, err := base64.RawURLEncoding.DecodeString(r.Query(parameter))
	cluster, name, found := strings.Cut(string(decoded), "/")
	if err != nil || !found {
		return nil, way, api.BadParameter(parameter, "%s must come from the paging of an earlier page", parameter)
	}
	return &domain.Ref{Kind: h.kind, Cluster: cluster, Name: name}, way, nil
}

func (h handler) list(r *api.Request) error {
	if r.Query("domain") != "" {
		return api.BadParameter("domain", "a list cannot be filtered by domain")
	}
	include, err := readInclude(r)
	if err != nil {
		return err
	}
	chosen, err := readSelection(r)
	if err != nil {
		return err
	}
	limit, err := r.QueryInt("limit", defaultLimit, 0, maxLimit)
	if err != nil {
		return err
	}
	from, way, err := h.readCursor(r)
	if err != nil {
		return err
	}
	l := h.newListing(r, include)
	var page []*domain.Entity
	for entity := range l.walk(from, way) {
		if len(page) == limit {
			break
		}
		page = append(page, entity)
	}
	if way == backwards {
		slices.Reverse(page)
	}
	reply := ListReply{Data: each(page, func(entity *domain.Entity) *EntityReply { return h.render(r, r.State, entity, chosen) })}
	if reply.Paging.Total = l.total(); len(page) > 0 {
		reply.Paging.Before, reply.Paging.After = l.cursor(page[0], backwards), l.cursor(page[len(page)-1], forwards)
	}
	return r.JSON(http.StatusOK, reply)
}
