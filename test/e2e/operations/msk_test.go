package operations_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/internal/embedded/kafkabroker"
	"tarn/internal/tarntest"
)

const (
	mskRegion = "eu-west-1"
	emptyHash = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
)

// signedBy checks an AWS_MSK_IAM payload against the AWS SDK's signer, which the Kafka client does not use.
func signedBy(keys aws.Credentials, payload []byte) bool {
	var got map[string]string
	must(0, json.Unmarshal(payload, &got))
	request := must(http.NewRequest(http.MethodGet, "https://127.0.0.1/?Action=kafka-cluster:Connect&X-Amz-Expires=900", nil))
	signedAt := must(time.Parse("20060102T150405Z", got["x-amz-date"]))
	signed, _, err := sigv4.NewSigner().PresignHTTP(context.Background(), keys, request, emptyHash, "kafka-cluster", mskRegion, signedAt)
	want := map[string]string{"version": "2020_10_22", "host": "127.0.0.1", "user-agent": "tarn"}
	for name, values := range must(url.Parse(must(signed, err))).Query() {
		want[strings.ToLower(name)] = values[0]
	}
	return maps.Equal(got, want)
}

// mskStandIn is a broker that ends each sign-in that the keys have not signed.
type mskStandIn struct {
	*kafkabroker.Broker
	accepted, refused atomic.Int64
}

func startMSK(t *testing.T, keys aws.Credentials) *mskStandIn {
	msk := &mskStandIn{Broker: kafkabroker.ForTest(t)}
	msk.Cluster.ControlKey(kmsg.SASLHandshake.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		msk.Cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLHandshakeResponse)
		if request.(*kmsg.SASLHandshakeRequest).Mechanism != "AWS_MSK_IAM" {
			response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
		}
		return response, nil, true
	})
	msk.Cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		msk.Cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
		if signedBy(keys, request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes) {
			msk.accepted.Add(1)
			response.SASLAuthBytes = []byte(`{"version":"2020_10_22","request-id":"1"}`)
		} else {
			msk.refused.Add(1)
			response.ErrorCode = kerr.SaslAuthenticationFailed.Code
		}
		return response, nil, true
	})
	return msk
}

func TestMSKIAMOnAStandIn(t *testing.T) {
	own := aws.Credentials{AccessKeyID: "own", SecretAccessKey: "own secret"}
	role := aws.Credentials{AccessKeyID: "role", SecretAccessKey: "role secret", SessionToken: "a+token/="}
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>
			<SessionToken>%s</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			role.AccessKeyID, role.SecretAccessKey, role.SessionToken)
	}))
	t.Cleanup(sts.Close)
	useAWS(t, sts.URL, own)
	start := func(msk *mskStandIn, roleARN string) *tarntest.Tarn {
		return tarntest.Start(t, tarntest.Options{Kafka: msk.Broker, Config: fmt.Sprintf("clusters: [{sasl: {mechanism: AWS_MSK_IAM, role_arn: %q}}]", roleARN)})
	}

	for roleARN, keys := range map[string]aws.Credentials{"": own, "arn:aws:iam::123456789012:role/tarn": role} {
		msk := startMSK(t, keys)
		tarn := start(msk, roleARN)
		tarn.CreateTopic("orders", nil)
		must(msk.Client(t).ProduceSync(t.Context(), &kgo.Record{Topic: "orders", Value: []byte(`{"a":1}`)}).First())
		tarn.CreateTable("orders", nil).Want(202)
		tarn.Await(tarntest.TablePath("orders"), "status.progress.rows", 1)
		if tarn.Stop(); msk.accepted.Load() == 0 || msk.refused.Load() > 0 {
			t.Errorf("role %q: %d sign-ins accepted and %d refused", roleARN, msk.accepted.Load(), msk.refused.Load())
		}
	}

	msk := startMSK(t, aws.Credentials{AccessKeyID: own.AccessKeyID, SecretAccessKey: "another"})
	start(msk, "").Get("/readyz").Mentions("Kafka lkc-local: waiting")
	if msk.accepted.Load() > 0 {
		t.Error("the stand-in took a wrong signature")
	}
}

// useAWS gives the process static keys, and one endpoint for every service.
func useAWS(t *testing.T, endpoint string, keys aws.Credentials) {
	for name, value := range map[string]string{
		"ENDPOINT_URL": endpoint, "REGION": mskRegion, "EC2_METADATA_DISABLED": "true",
		"ACCESS_KEY_ID": keys.AccessKeyID, "SECRET_ACCESS_KEY": keys.SecretAccessKey, "SESSION_TOKEN": "",
	} {
		t.Setenv("AWS_"+name, value)
	}
}
