package kafkabroker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// refusal is the error that Apache Kafka gives for one topic of a request.
type refusal struct {
	code    *kerr.Error
	message string
}

// checkTopicRequests puts the checks that kfake lacks in front of it. A hook can
// only answer a whole request, so where some topics are refused the broker sends
// itself the others and adds the refusals to that answer.
func (b *Broker) checkTopicRequests() {
	intercept(b, kmsg.CreateTopics, b.createTopics)
	intercept(b, kmsg.AlterConfigs, b.alterConfigs)
	intercept(b, kmsg.IncrementalAlterConfigs, b.incrementalAlterConfigs)
}

// intercept leaves a request to kfake when answer gives neither response nor error.
func intercept[R kmsg.Request](b *Broker, key kmsg.Key, answer func(R) (kmsg.Response, error)) {
	b.Cluster.ControlKey(key.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		b.Cluster.KeepControl()
		resp, err := answer(req.(R))
		if resp != nil {
			resp.SetVersion(req.GetVersion())
		}
		return resp, err, resp != nil || err != nil
	})
}

// forward answers a request that has count items left in it.
func (b *Broker) forward(req kmsg.Request, count int) (resp kmsg.Response, err error) {
	if count == 0 {
		return req.ResponseKind(), nil
	}
	done := make(chan struct{})
	b.Cluster.SleepControl(func() {
		defer close(done)
		ctx, cancel := context.WithTimeout(context.Background(), selfRequestTimeout)
		defer cancel()
		resp, err = b.self.Request(ctx, req)
	})
	<-done // SleepControl returns early when the cluster closes
	b.Cluster.KeepControl()
	return resp, err
}

func (b *Broker) createTopics(req *kmsg.CreateTopicsRequest) (kmsg.Response, error) {
	rest := *req
	rest.Topics = nil
	var refused []kmsg.CreateTopicsResponseTopic
	for _, topic := range req.Topics {
		r := checkNewTopic(topic, len(b.addrs))
		if r == nil {
			rest.Topics = append(rest.Topics, topic)
			continue
		}
		item := kmsg.NewCreateTopicsResponseTopic()
		item.Topic, item.ErrorCode, item.ErrorMessage = topic.Topic, r.code.Code, &r.message
		refused = append(refused, item)
	}
	if refused == nil {
		return nil, nil
	}
	answer, err := b.forward(&rest, len(rest.Topics))
	if err != nil {
		return nil, err
	}
	resp := answer.(*kmsg.CreateTopicsResponse)
	resp.Topics = append(resp.Topics, refused...)
	return resp, nil
}

func (b *Broker) alterConfigs(req *kmsg.AlterConfigsRequest) (kmsg.Response, error) {
	rest := *req
	rest.Resources = nil
	var refused []kmsg.AlterConfigsResponseResource
	for _, resource := range req.Resources {
		r := firstRefusal(resource.Configs, func(c kmsg.AlterConfigsRequestResourceConfig) *refusal {
			return checkConfig(c.Name, c.Value)
		})
		if r == nil || resource.ResourceType != kmsg.ConfigResourceTypeTopic {
			rest.Resources = append(rest.Resources, resource)
			continue
		}
		refused = append(refused, kmsg.AlterConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName,
			ErrorCode: r.code.Code, ErrorMessage: &r.message,
		})
	}
	if refused == nil {
		return nil, nil
	}
	answer, err := b.forward(&rest, len(rest.Resources))
	if err != nil {
		return nil, err
	}
	resp := answer.(*kmsg.AlterConfigsResponse)
	resp.Resources = append(resp.Resources, refused...)
	return resp, nil
}

func (b *Broker) incrementalAlterConfigs(req *kmsg.IncrementalAlterConfigsRequest) (kmsg.Response, error) {
	rest := *req
	rest.Resources = nil
	var refused []kmsg.IncrementalAlterConfigsResponseResource
	for _, resource := range req.Resources {
		r := firstRefusal(resource.Configs, func(c kmsg.IncrementalAlterConfigsRequestResourceConfig) *refusal {
			if c.Op == kmsg.IncrementalAlterConfigOpDelete || c.Op == kmsg.IncrementalAlterConfigOpSubtract {
				return nil
			}
			return checkConfig(c.Name, c.Value)
		})
		if r == nil || resource.ResourceType != kmsg.ConfigResourceTypeTopic {
			rest.Resources = append(rest.Resources, resource)
			continue
		}
		refused = append(refused, kmsg.IncrementalAlterConfigsResponseResource{
			ResourceType: resource.ResourceType, ResourceName: resource.ResourceName,
			ErrorCode: r.code.Code, ErrorMessage: &r.message,
		})
	}
	if refused == nil {
		return nil, nil
	}
	answer, err := b.forward(&rest, len(rest.Resources))
	if err != nil {
		return nil, err
	}
	resp := answer.(*kmsg.IncrementalAlterConfigsResponse)
	resp.Resources = append(resp.Resources, refused...)
	return resp, nil
}

func firstRefusal[T any](items []T, check func(T) *refusal) *refusal {
	for _, item := range items {
		if r := check(item); r != nil {
			return r
		}
	}
	return nil
}
