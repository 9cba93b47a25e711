// Fetchonly reads records as a table does, and drops them. No table writer
// built on this fetcher can be faster. It says when it is done, then waits to be
// measured and killed.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/internal/fetch"
)

func main() {
	brokers := flag.String("brokers", "", "host:port of Kafka")
	topic := flag.String("topic", "", "the topic to read")
	records := flag.Int("records", 0, "how many records it holds")
	flag.Parse()
	if err := read(context.Background(), *brokers, *topic, *records); err != nil {
		log.Fatal(err)
	}
	fmt.Println("done")
	select {}
}

func read(ctx context.Context, brokers, name string, records int) error {
	kafka, err := kgo.NewClient(kgo.SeedBrokers(brokers))
	if err != nil {
		return err
	}
	client := fetch.NewClient(kafka, fetch.Config{})
	topic, err := client.Describe(ctx, name)
	if err != nil {
		return err
	}
	reader := client.Open(fetch.Options{Topic: name, TopicID: topic.ID})
	defer reader.Close()
	for records > 0 {
		chunk, err := reader.Next(ctx, time.Minute)
		if err != nil {
			return err
		}
		records -= len(chunk.Records)
	}
	return nil
}
