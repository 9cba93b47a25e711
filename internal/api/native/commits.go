package native

import (
	"context"
	"encoding/json"
	"iter"
	"net/http"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/api"
	"tarn/projections"
)

// CommitReply is a table's latest figures.
type CommitReply struct {
	domain.TableIdentity
	domain.TableProgress
}

func (e *Events) serveCommits(r *api.Request) error {
	filter, err := e.readFilter(r)
	if err != nil {
		return err
	}
	if r.WantsStream() {
		return r.Stream(func(ctx context.Context, access domain.Access) iter.Seq2[api.Frame, error] {
			return e.followCommits(ctx, access, filter)
		})
	}
	page := Page[CommitReply]{Data: []CommitReply{}}
	for table := range projections.List[domain.Table](r.State, domain.KindTable, filter.cluster) {
		reply := CommitReply{TableIdentity: table.Identity()}
		if filter.showsTable(r.Key.Access, table) && e.Latest.Get(domain.TableProgressKey(table.ID), &reply.TableProgress) {
			page.Data = append(page.Data, reply)
		}
	}
	return r.JSON(http.StatusOK, page)
}

func (f eventFilter) showsTable(access domain.Access, table *domain.Table) bool {
	return f.passesResource(table.Ref()) && access.AllowsTopic(table.Cluster, table.Topic)
}

func (e *Events) followCommits(ctx context.Context, access domain.Access, filter eventFilter) iter.Seq2[api.Frame, error] {
	return func(yield func(api.Frame, error) bool) {
		for update, err := range events.SubscribeFeed(ctx, e.Log.JetStream()) {
			if err != nil {
				yield(api.Frame{}, err)
				return
			}
			for resource := range e.Projection.Current().Find(domain.TableWithProgressKey(update.Key)) {
				table, _ := resource.(*domain.Table)
				reply := CommitReply{TableIdentity: table.Identity()}
				// A removed key has no value.
				if !filter.showsTable(access, table) || json.Unmarshal(update.Value, &reply.TableProgress) != nil {
					continue
				}
				if data, err := json.Marshal(reply); !yield(api.Frame{Data: data}, err) {
					return
				}
			}
		}
	}
}
