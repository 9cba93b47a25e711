package kafkabroker

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// advertiseOldVersions lists version 0 of Produce and SaslHandshake, as Apache
// Kafka does. librdkafka never sends them, but without them it neither
// compresses nor signs in.
func (b *Broker) advertiseOldVersions(ctx context.Context) error {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "tarn", "1"
	versions, err := req.RequestWith(ctx, b.self)
	if err == nil {
		err = kerr.ErrorForCode(versions.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("read API versions: %w", err)
	}

	var newest int16
	for i := range versions.ApiKeys {
		switch key := &versions.ApiKeys[i]; key.ApiKey {
		case kmsg.Produce.Int16(), kmsg.SASLHandshake.Int16():
			key.MinVersion = 0
		case kmsg.ApiVersions.Int16():
			newest = key.MaxVersion
		}
	}
	b.Cluster.ControlKey(kmsg.ApiVersions.Int16(), func(req kmsg.Request) (kmsg.Response, error, bool) {
		b.Cluster.KeepControl()
		resp := *versions
		resp.Version = req.GetVersion()
		return &resp, nil, resp.Version <= newest
	})
	return nil
}
