package main

import (
	"testing"

	"tarn/domain"
	"tarn/events"
)

func TestOnlyLinearizableHistoriesPass(t *testing.T) {
	create := call{Action: "create", Value: "a", Status: 202, Start: 0, End: 1}
	update := call{Action: "update", Value: "b", Status: 200, Start: 2, End: 5}
	unanswered := call{Action: "update", Value: "b", Start: 2, End: 3}
	read := func(value string, at int64) call {
		return call{Action: "read", Value: value, Status: 200, Start: at, End: at + 1}
	}
	for name, test := range map[string]struct {
		history []call
		passes  bool
	}{
		"a read during a write":           {[]call{create, update, read("a", 3)}, true},
		"a stale read":                    {[]call{create, update, read("a", 6)}, false},
		"two creates that both win":       {[]call{create, {Action: "create", Value: "b", Status: 202, Start: 0, End: 1}}, false},
		"a lost create":                   {[]call{create, {Action: "read", Status: 404, Start: 2, End: 3}}, false},
		"an unanswered write that lands":  {[]call{create, unanswered, read("a", 6), read("b", 8)}, true},
		"one that lands and then is lost": {[]call{create, unanswered, read("b", 6), read("a", 8)}, false},
	} {
		if err := checkLinearizable(test.history); (err == nil) != test.passes {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOnlyJobsThatEndOncePass(t *testing.T) {
	for endings, passes := range []bool{false, true, false} {
		messages := []*events.Message{{Sequence: 1, ID: "job", Change: domain.RevokeAPIKey{}}}
		for i := range endings {
			messages = append(messages, &events.Message{
				Sequence: uint64(2 + i), Job: "job", Change: domain.JobEnded{}, Progress: domain.JobProgress{State: domain.JobSucceeded},
			})
		}
		if err := checkJobs([]call{{Job: "job"}}, messages); (err == nil) != passes {
			t.Errorf("%d endings: got %v", endings, err)
		}
	}
	if checkJobs([]call{{Job: "lost"}}, nil) == nil {
		t.Error("an accepted job that the log lacks passes")
	}
}
