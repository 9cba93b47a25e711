// Command viewreader reads a view with franz-go, as harness/views.py describes.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

func main() {
	if err := read(os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5], os.Args[6], os.Args[7]); err != nil {
		log.Fatal(err)
	}
}

func read(addr, user, password, topic, partitions, mode, group string) error {
	unfinished, err := strconv.Atoi(partitions)
	if err != nil {
		return err
	}
	options := []kgo.Opt{
		kgo.SeedBrokers(addr), kgo.SASL(plain.Auth{User: user, Pass: password}.AsMechanism()),
		kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	}
	if mode != "alone" {
		options = append(options, kgo.ConsumerGroup(group), kgo.DisableAutoCommit())
	}
	if mode == "consumer" {
		options = append(options, kgo.ServerSideBalancer())
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		return err
	}
	defer client.Close()
	for unfinished > 0 {
		fetches := client.PollFetches(context.Background())
		for r := range fetches.RecordsAll() {
			fmt.Printf("%d %d %s %s\n", r.Partition, r.Offset, r.Key, r.Value)
			if string(r.Key) == "last" {
				unfinished--
			}
		}
		for _, failure := range fetches.Errors() {
			// The client rejoins by itself after losing its coordinator, and only tells of it.
			if _, rejoins := errors.AsType[*kgo.ErrGroupSession](failure.Err); !rejoins {
				return failure.Err
			}
		}
	}
	if mode == "alone" {
		return nil
	}
	return client.CommitUncommittedOffsets(context.Background())
}
