// Package topicadmin admits topic commands, for each dialect that manages topics.
package topicadmin

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
	"tarn/projections"
)

const (
	brokerTimeout = 5 * time.Second
	// quickCheckTimeout is short, because the worker checks again.
	quickCheckTimeout = time.Second
)

// Call is one request about one topic.
type Call struct {
	Request *api.Request
	Cluster *kafka.Cluster
	Name    string
	// DryRun has the broker check a write, and changes nothing.
	DryRun bool
}

// Result is a write that has not been refused. A refusal is a *kafka.Refusal or a *domain.Error.
type Result struct {
	// Pending is the job, when it has not ended in time or the client would not wait.
	Pending *domain.Job
	// Settings is the topic once the write is done.
	Settings domain.TopicSpec
}

func (c Call) identity() domain.TopicIdentity {
	return domain.TopicIdentity{Cluster: c.Cluster.ID, Name: c.Name}
}

// Look returns the topic with what the broker says of it now, and every setting
// in force. With the broker away it returns the topic as last seen, and no settings.
func (c Call) Look(state domain.State) (*domain.Topic, []kafka.Setting, error) {
	if err := c.Request.Key.Check(c.identity().Scope()); err != nil {
		return nil, nil, err
	}
	notFound := domain.Refuse(domain.NotFound, "topic %q not found", c.Name)
	if domain.CheckTopicName("", c.Name) != nil {
		return nil, nil, notFound
	}
	ref := c.identity().Target()
	known := domain.Get[domain.Topic](state, ref)
	if known != nil && known.Provisioning {
		return known, nil, nil
	}
	ctx, cancel := context.WithTimeout(c.Request.Context(), brokerTimeout)
	defer cancel()
	actual, settings, err := c.Cluster.InspectTopic(ctx, c.Name)
	switch missing := errors.Is(err, kafka.ErrNoTopic); {
	case err == nil:
		return known.Seen(ref, &actual), settings, nil
	case missing && (known == nil || !known.Managed):
		return nil, nil, notFound
	case missing:
		// A broker hears of a new topic a moment after the controller.
		if exists, err := c.Cluster.TopicExists(ctx, c.Name); err == nil && !exists {
			return known.Seen(ref, nil), nil, nil
		}
	case known == nil:
		return nil, nil, brokerError(err)
	}
	return known, nil, nil
}

func brokerError(err error) error {
	if _, refused := errors.AsType[*kafka.Refusal](err); refused || err == nil {
		return err
	}
	return api.Errorf(http.StatusServiceUnavailable, "Kafka did not answer: %v", err)
}

// mayChange checks what a change to the broker needs beyond the writer role. topic is nil for a new one.
func (c Call) mayChange(topic *domain.Topic) error {
	switch {
	case c.Cluster.ObserveOnly:
		return domain.Refuse(domain.Forbidden, "cluster %s is observe-only: Tarn changes no topic there", c.Cluster.ID)
	case topic != nil && !topic.Ours() && c.Request.Key.Role != domain.Admin:
		return domain.Refuse(domain.Forbidden, "Tarn did not make topic %q, so only an admin may change or delete it", c.Name)
	}
	return nil
}

// Create provisions the topic.
func (c Call) Create(spec domain.TopicSpec, tags []string) (Result, error) {
	return c.write(func(state *projections.State) (domain.Command, error) { return c.buildCreate(state, spec, tags) })
}

func (c Call) buildCreate(state domain.State, spec domain.TopicSpec, tags []string) (domain.Command, error) {
	command := domain.CreateTopic{TopicIdentity: c.identity(), Spec: spec, Tags: tags}
	// These come before the broker is asked, so that a key learns nothing of topics beyond its limits.
	for _, err := range []error{c.Request.Key.Check(command.Scope()), c.mayChange(nil), domain.CheckTopicName("topic_name", c.Name)} {
		if err != nil {
			return nil, err
		}
	}
	if c.Cluster.Default && state.Resource(domain.ViewRef(domain.Passthrough, c.Name)) != nil {
		return nil, domain.Refuse(domain.Conflict, "a view is named %q, and would hide the topic at the gateway", c.Name)
	}
	ctx, cancel := context.WithTimeout(c.Request.Context(), quickCheckTimeout)
	defer cancel()
	if state.Resource(command.Target()) == nil {
		if _, err := c.Cluster.DescribeTopic(ctx, c.Name); err != nil {
			return command, nil
		}
	}
	exists, err := c.Cluster.TopicExists(ctx, c.Name)
	if exists {
		return nil, domain.Refuse(domain.AlreadyExists, "topic %q already exists", c.Name)
	}
	command.Replaces = err == nil
	return command, nil
}

// Update changes the topic. Nil tags keeps them. With orCreate it provisions one that is missing.
func (c Call) Update(change domain.TopicChange, tags *[]string, orCreate bool) (Result, error) {
	return c.write(func(state *projections.State) (domain.Command, error) {
		topic, _, err := c.Look(state)
		missing := err == nil && topic.Actual == nil && !topic.Provisioning
		if missing {
			err = domain.Refuse(domain.NotFound, "topic %q not found: it has been deleted outside Tarn", c.Name)
		}
		if refusal, ok := errors.AsType[*domain.Error](err); ok && refusal.Reason == domain.NotFound && orCreate {
			before := domain.Topic{Spec: domain.TopicSpec{Partitions: 1}}
			if missing {
				before = *topic
			}
			before.Spec.Partitions = cmp.Or(change.Partitions, before.Spec.Partitions)
			if tags != nil {
				before.Tags = *tags
			}
			return c.buildCreate(state, change.AppliedTo(before.Spec), before.Tags)
		}
		switch {
		case err != nil:
			return nil, err
		case topic.Provisioning:
			return nil, domain.Refuse(domain.Conflict, "topic %q is still being provisioned", c.Name)
		}
		command := domain.UpdateTopic{TopicIdentity: c.identity(), Seen: *topic.Actual, Change: change, Tags: tags}
		if err := c.mayChange(topic); err != nil {
			if change.Alters(topic.Actual.TopicSpec) {
				return nil, err
			}
			// Terraform repeats settings beside new tags. Sent on, they could undo an admin's later change.
			command.Change.Configs = nil
		}
		return command, nil
	})
}

// Delete removes the topic.
func (c Call) Delete() (Result, error) {
	return c.write(func(state *projections.State) (domain.Command, error) {
		topic, _, err := c.Look(state)
		if err != nil {
			return nil, err
		}
		command := domain.DeleteTopic{TopicIdentity: c.identity(), Seen: topic.Actual}
		return command, cmp.Or(c.mayChange(topic), command.CheckUnused(state, c.Request.Key.Access))
	})
}

func (c Call) write(build api.Build) (Result, error) {
	r := c.Request
	if c.DryRun {
		return c.rehearse(build)
	}
	job, err := r.Submit(build)
	if err != nil {
		return Result{}, err
	}
	if r.PrefersAsync() {
		r.Gin.Header("Preference-Applied", "respond-async")
		return Result{Pending: job}, nil
	}
	job = r.Await(job, api.SyncWait)
	switch outcome := job.Outcome.(type) {
	case nil:
		return Result{Pending: job}, nil
	case domain.TopicCreated:
		return Result{Settings: outcome.TopicSpec}, nil
	case interface{ Refusal() domain.BrokerRefusal }:
		return Result{}, explain(&kafka.Refusal{BrokerRefusal: outcome.Refusal()})
	case domain.JobEnded:
		return Result{}, domain.Refuse(domain.Conflict, "the change was %s", job.Error)
	}
	var result Result
	if topic := domain.Get[domain.Topic](r.State, job.Target); topic != nil {
		result.Settings = topic.Settings()
	}
	return result, nil
}

func (c Call) rehearse(build api.Build) (result Result, err error) {
	command, err := build(c.Request.State)
	if err == nil {
		err = command.Admit(c.Request.State)
	}
	if err != nil {
		return result, err
	}
	ctx, cancel := context.WithTimeout(c.Request.Context(), brokerTimeout)
	defer cancel()
	switch command := command.(type) {
	case domain.CreateTopic:
		var checked domain.BrokerTopic
		checked, err = c.Cluster.ValidateTopic(ctx, c.Name, command.Spec)
		result.Settings = checked.TopicSpec
	case domain.UpdateTopic:
		err = c.Cluster.ChangeTopic(ctx, c.Name, command.Seen.Partitions, command.Change, true)
		result.Settings = command.Change.AppliedTo(command.Seen.TopicSpec)
	}
	return result, explain(brokerError(err))
}

// explain gives the refusals that admission could have made the same form as those it did make.
func explain(err error) error {
	refusal, refused := errors.AsType[*kafka.Refusal](err)
	if !refused {
		return err
	}
	switch refusal.Code {
	case kerr.TopicAlreadyExists.Message:
		return domain.Refuse(domain.AlreadyExists, "%s", refusal.Message)
	case kerr.UnknownTopicOrPartition.Message:
		return domain.Refuse(domain.NotFound, "%s", refusal.Message)
	case domain.ContestedCode:
		return domain.Refuse(domain.Conflict, "%s", refusal.Message)
	default:
		return err
	}
}
