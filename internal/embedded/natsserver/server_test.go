package natsserver_test

import (
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"tarn/internal/embedded/natsserver"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestStreamsSurviveARestart(t *testing.T) {
	cfg := natsserver.Config{DataDir: t.TempDir()}
	first := must(natsserver.Start(cfg))
	js := must(jetstream.New(first.Conn(t)))
	must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "notes"}))
	must(js.Publish(t.Context(), "notes", []byte("kept")))
	first.Close()

	second := must(natsserver.Start(cfg))
	t.Cleanup(second.Close)
	stream := must(must(jetstream.New(second.Conn(t))).Stream(t.Context(), "notes"))
	if got := string(must(stream.GetMsg(t.Context(), 1)).Data); got != "kept" {
		t.Errorf("read %q after a restart", got)
	}
}

func TestPortInUseIsNamed(t *testing.T) {
	taken := natsserver.ForTest(t).Addr()
	_, err := natsserver.Start(natsserver.Config{Addr: taken, DataDir: t.TempDir()})
	if err == nil || !strings.Contains(err.Error(), taken) {
		t.Errorf("got %v, want an error that names %s", err, taken)
	}
}
