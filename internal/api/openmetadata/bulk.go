package openmetadata

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"

	"golang.org/x/sync/errgroup"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/guard"
)

const (
	maxBulkBytes     = 16 << 20
	maxBulkItems     = 10_000
	concurrentWrites = 32
)

// BulkReply says how each part of a request has ended.
type BulkReply struct {
	DryRun    bool       `json:"dryRun"`
	Status    string     `json:"status"`
	Processed int        `json:"numberOfRowsProcessed"`
	Passed    int        `json:"numberOfRowsPassed"`
	Failed    int        `json:"numberOfRowsFailed"`
	Successes []BulkItem `json:"successRequest"`
	Failures  []BulkItem `json:"failedRequest"`
}

// BulkItem is the result for one entity.
type BulkItem struct {
	// Request is its fully qualified name, or as much of that as the request had.
	Request string `json:"request"`
	Message string `json:"message,omitempty"`
	Status  int    `json:"status"`
}

func (item *BulkItem) end(err error) {
	if item.Status = http.StatusOK; err != nil {
		failure := failureOf(api.AsProblem(err))
		item.Status, item.Message = failure.Code, failure.Message
	}
}

func summarize(items []BulkItem) BulkReply {
	reply := BulkReply{Status: "success", Processed: len(items), Successes: []BulkItem{}, Failures: []BulkItem{}}
	for _, item := range items {
		if item.Status == http.StatusOK {
			reply.Successes = append(reply.Successes, item)
		} else {
			reply.Failures, reply.Status = append(reply.Failures, item), "failure"
		}
	}
	if reply.Passed, reply.Failed = len(reply.Successes), len(reply.Failures); reply.Passed > 0 && reply.Failed > 0 {
		reply.Status = "partialSuccess"
	}
	return reply
}

// concurrently calls work for each item, and returns the first error.
func concurrently[T any](items []T, work func(int, T) error) error {
	var group errgroup.Group
	group.SetLimit(concurrentWrites)
	for i, item := range items {
		group.Go(guard.Func(func() error { return work(i, item) }))
	}
	return group.Wait()
}

type bulkWrite struct {
	index   int
	request *EntityRequest
}

// bulk has stored every item when it answers, also with async=true: a 202 is a promise that outlives the process.
func (h handler) bulk(r *api.Request) error {
	async, err := r.QueryBool("async")
	if err != nil {
		return err
	}
	mode, err := readPutMode(r)
	if err != nil {
		return err
	}
	var bodies []json.RawMessage
	if err := r.Decode(&bodies); err != nil {
		return err
	}
	if len(bodies) > maxBulkItems {
		return domain.Refuse(domain.Invalid, "a bulk request may have at most %d items", maxBulkItems)
	}
	items, rounds := h.planBulk(r, bodies)
	for _, round := range rounds {
		err := concurrently(round, func(_ int, part bulkWrite) error {
			_, err := h.submit(r, strconv.Itoa(part.index), h.upsert(part.request, mode))
			items[part.index].end(err)
			return nil
		})
		if err != nil {
			return err
		}
		r.State = h.Projection.Current()
	}
	if async {
		return r.JSON(http.StatusAccepted, summarize(items))
	}
	return r.JSON(http.StatusOK, summarize(items))
}

// planBulk ends the items that are at fault, and puts the rest into rounds, so that those about one entity apply in order.
func (h handler) planBulk(r *api.Request, bodies []json.RawMessage) (items []BulkItem, rounds [][]bulkWrite) {
	items = make([]BulkItem, len(bodies))
	earlier := map[domain.Ref]int{}
	for i, body := range bodies {
		items[i].Request = nameIn(body)
		if len(body) > api.MaxBodyBytes {
			items[i].end(api.Errorf(http.StatusRequestEntityTooLarge, "the item is over the limit of %d bytes", api.MaxBodyBytes))
			continue
		}
		var name domain.EntityName
		request, err := h.decode(body)
		if err == nil {
			name, err = h.identify(r, r.State, request)
		}
		if err != nil {
			items[i].end(err)
			continue
		}
		round := earlier[name.Ref()]
		if earlier[name.Ref()]++; round == len(rounds) {
			rounds = append(rounds, nil)
		}
		items[i].Request, rounds[round] = name.FQN(), append(rounds[round], bulkWrite{i, request})
	}
	return items, rounds
}

// nameIn names an item that may be at fault, so that its sender can tell which it is.
func nameIn(body []byte) string {
	var item struct{ Name, Service, Classification Name }
	_ = json.Unmarshal(body, &item)
	return domain.EntityName{Parent: string(cmp.Or(item.Service, item.Classification)), Name: string(item.Name)}.FQN()
}
