package events_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/domain"
	"tarn/events"
	"tarn/internal/embedded/natsserver"
)

func ExampleSubscribe() {
	url, stop := startNATSWithHistory()
	defer stop()

	conn, err := nats.Connect(url)
	check(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(err)

	// Keep the sequence of the last event that you have handled, and pass it to go on from there.
	var handled uint64
	for message, err := range events.Subscribe(context.Background(), js, handled, events.KindSubject(domain.KindTopic)) {
		check(err)
		switch event := message.Change.(type) {
		case domain.TopicCreated:
			fmt.Println(message.Sequence, message.Resource.Name, "was made with", event.Partitions, "partitions")
		case domain.TopicDeleted:
			fmt.Println(message.Sequence, message.Resource.Name, "was deleted by", message.Actor)
			return
		}
	}
	// Output:
	// 1 orders.v1 was made with 3 partitions
	// 3 orders.v1 was deleted by admin
}

// startNATSWithHistory stands in for a running Tarn.
func startNATSWithHistory() (url string, stop func()) {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "tarn-example")
	check(err)
	server, err := natsserver.Start(natsserver.Config{DataDir: dir, NoSync: true})
	check(err)
	conn, err := nats.Connect(server.URL())
	check(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	check(err)
	history, err := events.OpenLog(ctx, js, 1)
	check(err)

	topic, created := domain.TopicRef("lkc-local", "orders.v1"), domain.TopicCreated{}
	created.Partitions = 3
	last := map[domain.Ref]uint64{}
	for _, message := range []*events.Message{
		{ID: "a", Resource: topic, Change: created},
		{ID: "b", Resource: domain.APIKeyRef("old"), Change: domain.APIKeyRevoked{ID: "old"}},
		{ID: "c", Resource: topic, Change: domain.TopicDeleted{}, Actor: "admin"},
	} {
		last[message.Resource], err = history.Append(ctx, message, last[message.Resource])
		check(err)
	}
	return server.URL(), func() {
		server.Close()
		check(os.RemoveAll(dir))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
