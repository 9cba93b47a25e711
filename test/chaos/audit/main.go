// Audit checks the history of a fault run's API calls against the log, and for linearizability.
// It prints what is wrong, and then exits with 1.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"tarn/events"
)

const timeLimit = 3 * time.Minute

func main() {
	natsURL := flag.String("nats-url", "", "where the log is")
	historyFile := flag.String("history", "", "a JSON list of calls")
	flag.Parse()
	if err := run(*natsURL, *historyFile); err != nil {
		log.Fatal(err)
	}
}

func run(natsURL, historyFile string) error {
	text, err := os.ReadFile(historyFile)
	if err != nil {
		return err
	}
	var history []call
	if err := json.Unmarshal(text, &history); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeLimit)
	defer cancel()
	messages, err := readLog(ctx, natsURL)
	if err != nil {
		return err
	}
	fmt.Printf("%d calls, %d log messages\n", len(history), len(messages))
	return errors.Join(checkJobs(history, messages), checkLinearizable(history))
}

func readLog(ctx context.Context, natsURL string) ([]*events.Message, error) {
	conn, err := nats.Connect(natsURL)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	stored, err := events.OpenLog(ctx, js, 1)
	if err != nil {
		return nil, err
	}
	end, err := stored.LastSequence(ctx)
	if err != nil {
		return nil, err
	}
	var messages []*events.Message
	for message, err := range stored.Replay(ctx, 0) {
		if messages = append(messages, message); err != nil || message.Sequence >= end {
			return messages, err
		}
	}
	return nil, fmt.Errorf("read %d of %d log messages: %w", len(messages), end, ctx.Err())
}
