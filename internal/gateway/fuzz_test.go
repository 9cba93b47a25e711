package gateway_test

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// requestNaming makes a request with one item in each list, and this name and id wherever one goes.
func requestNaming(key kmsg.Key, version int16, name string, id [16]byte) kmsg.Request {
	var fill func(reflect.Value)
	fill = func(v reflect.Value) {
		switch {
		case !v.CanSet():
		case v.Kind() == reflect.String:
			v.SetString(name)
		case v.Type() == reflect.TypeFor[[16]byte]():
			v.Set(reflect.ValueOf(id))
		case v.Kind() == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case v.Kind() == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
			fill(v.Index(0))
		case v.Kind() == reflect.Struct:
			for _, field := range v.Fields() {
				fill(field)
			}
		}
	}
	request := key.Request()
	fill(reflect.ValueOf(request).Elem())
	if produce, ok := request.(*kmsg.ProduceRequest); ok {
		produce.Acks = -1
	}
	request.SetVersion(version)
	return request
}

// Whatever a virtual cluster's client sends, the gateway does not panic, and
// shows nothing of other topics, other groups or hidden columns.
func FuzzRequest(f *testing.F) {
	fixture := setup(f)
	fixture.putView("team", "mine", `SELECT n FROM orders`)
	fixture.putView("rival", "theirs", `SELECT * FROM orders`)
	fixture.send(fixture.direct, orders(0, 9)...)
	must(fixture.admin.CommitOffsets(f.Context(), "their-group", kadm.Offsets{"orders": {0: {Topic: "orders", At: 1, Metadata: "hidden"}}}))
	sourceID := fixture.kafka.TopicInfo("orders").TopicID
	secrets := [][]byte{[]byte("hidden"), []byte("orders"), []byte("theirs"), []byte("their-group"), []byte("_tarn."), sourceID[:]}

	for _, api := range fixture.dial().do(kmsg.NewPtrApiVersionsRequest()).(*kmsg.ApiVersionsResponse).ApiKeys {
		for _, version := range []int16{api.MinVersion, api.MaxVersion} {
			f.Add(encode(requestNaming(kmsg.Key(api.ApiKey), version, "mine", [16]byte{}))[4:])
		}
	}
	f.Add(encode(requestNaming(kmsg.OffsetFetch, 9, "their-group", sourceID))[4:])
	f.Add(encode(fetchRequest("orders", 0))[4:])
	f.Add(encode(&kmsg.MetadataRequest{Version: 12})[4:])
	f.Add(encode(&kmsg.ListGroupsRequest{})[4:])

	f.Fuzz(func(t *testing.T, request []byte) {
		w := fixture.login("team")
		defer w.Close()
		if len(request) >= 2 && kmsg.Key(request[1]) == kmsg.JoinGroup {
			_, _ = w.Write(framed(request)) // a join may rightly wait for members that earlier inputs made
		} else {
			w.exchange(framed(request))
		}
		for _, secret := range secrets {
			if bytes.Contains(w.last, secret) && !bytes.Contains(request, secret) {
				t.Fatalf("the response shows %q: %q", secret, w.last)
			}
		}
		if count(fixture.metrics, "tarn_gateway_refused_connections_total", "panic") > 0 {
			t.Fatal("the gateway panicked")
		}
	})
}
