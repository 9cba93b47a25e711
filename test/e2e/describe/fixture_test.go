package describe_test

import (
	"encoding/json"
	"maps"
	"net/url"
	"strings"
	"testing"

	"tarn/domain"
	"tarn/internal/tarntest"
)

type (
	object = tarntest.Object
	list   = []any
)

const (
	topics   = "/api/v1/topics"
	services = "/api/v1/services/messagingServices"

	orderV1 = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long","doc":"The number."},{"name":"note","type":"string"}]}`
	orderV2 = `{"type":"record","name":"Order","fields":[{"name":"id","type":"long","doc":"The order's number."},{"name":"note","type":"string"},` +
		`{"name":"total","type":"double","default":0}]}`
)

// start returns a Tarn that has the service "kafka", which is no configured cluster.
func start(t *testing.T) *tarntest.Tarn {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.Do("POST", services, object{"name": "kafka", "serviceType": "Kafka"}).Want(201)
	return tarn
}

func entry(name string, attributes object) object {
	body := object{"name": name, "service": "kafka"}
	maps.Copy(body, attributes)
	return body
}

func named(fqn string) string { return topics + "/name/" + url.PathEscape(fqn) }

func avro(text string) object { return object{"schemaType": "Avro", "schemaText": text} }

func op(name, path string, value any) object { return object{"op": name, "path": path, "value": value} }

// column joins one attribute of each item of a list.
func column(reply *tarntest.Reply, path, attribute string) string {
	items, _ := reply.At(path).(list)
	var values []string
	for _, item := range items {
		values = append(values, item.(object)[attribute].(string))
	}
	return strings.Join(values, " ")
}

func same[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decode(text any) (value any) {
	if err := json.Unmarshal([]byte(text.(string)), &value); err != nil {
		panic(err)
	}
	return value
}

func stored(t *testing.T, tarn *tarntest.Tarn, id string) *domain.Entity {
	return domain.EntityByID(must(tarn.Instance.Core.Projection.Sync(t.Context())), id)
}

// wholeLog returns every message of the log as it is stored.
func wholeLog(t *testing.T, tarn *tarntest.Tarn) string {
	var text strings.Builder
	log := tarn.Instance.Core.Log
	last := must(log.LastSequence(t.Context()))
	for message, err := range log.Replay(t.Context(), 0) {
		if text.Write(must(message, err).JSON); message.Sequence == last {
			break
		}
	}
	return text.String()
}
