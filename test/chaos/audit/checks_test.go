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

func TestOnlyCommandsThatAreStoredOnceAndEndOncePass(t *testing.T) {
	command := func(job string) events.Message { return events.Message{ID: job, Change: domain.UpdateTable{}} }
	ending := func(job string) events.Message {
		return events.Message{Job: job, Change: domain.JobEnded{}, Progress: domain.JobProgress{State: domain.JobSucceeded}}
	}
	accepted, sound := call{Action: "update", Status: 200, Job: "a"}, []events.Message{command("a"), ending("a")}
	for name, test := range map[string]struct {
		history []call
		log     []events.Message
		passes  bool
	}{
		"a job that ends once":      {[]call{accepted}, sound, true},
		"one that never ends":       {[]call{accepted}, sound[:1], false},
		"one that ends twice":       {[]call{accepted}, append(sound, ending("a")), false},
		"one that the log lacks":    {[]call{accepted}, nil, false},
		"an ending with no command": {nil, sound[1:], false},
		"a write with no job":       {[]call{{Action: "update", Status: 200}}, sound, false},
		"two writes with one job":   {[]call{accepted, accepted}, sound, false},
		"a retry that is a new job": {[]call{accepted}, append(sound, command("b"), ending("b")), false},
	} {
		var messages []*events.Message
		for i, message := range test.log {
			message.Sequence = uint64(i + 1)
			messages = append(messages, &message)
		}
		if err := checkJobs(test.history, messages); (err == nil) != test.passes {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
