package main

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"

	"github.com/anishathalye/porcupine"

	"tarn/domain"
	"tarn/events"
)

// call is one request about a table, which the checker sees as a register that may be absent.
type call struct {
	Resource string `json:"resource"`
	// Action is create, update, delete or read. Any other is checked against the log only.
	Action string `json:"action"`
	// Value is what was written or read. No two calls write the same.
	Value string `json:"value"`
	// Status is 0 for a request that got no answer, and may take effect at any later time, or never.
	Status int    `json:"status"`
	Job    string `json:"job"`
	Start  int64  `json:"start"`
	End    int64  `json:"end"`
}

// checkJobs checks that every accepted command is in the log once, and that every command there ended once.
func checkJobs(history []call, messages []*events.Message) error {
	var problems []error
	commands, endings := map[string]int{}, map[string]int{}
	for i, m := range messages {
		switch {
		case m.Sequence != uint64(i+1):
			return fmt.Errorf("the log lacks message %d", i+1)
		case m.IsCommand():
			commands[m.ID]++
		case m.Progress.State.Final():
			endings[m.Job]++
		}
	}
	for id, count := range commands {
		if count != 1 || endings[id] != 1 {
			problems = append(problems, fmt.Errorf("job %s is in the log %d times and ended %d times", id, count, endings[id]))
		}
	}
	for id := range endings {
		if commands[id] == 0 {
			problems = append(problems, fmt.Errorf("job %s ended and its command is not in the log", id))
		}
	}
	accepted := map[string]bool{}
	for _, c := range history {
		if c.Action == "read" || c.Status < http.StatusOK || c.Status >= http.StatusMultipleChoices {
			continue
		}
		if commands[c.Job] == 0 || accepted[c.Job] {
			problems = append(problems, fmt.Errorf("the %s of %s was accepted as job %q, and has no command of its own in the log", c.Action, c.Resource, c.Job))
		}
		accepted[c.Job] = true
	}
	return errors.Join(append(problems, checkRepeats(messages))...)
}

// checkRepeats finds a request that was stored again under another job. No two requests write the same value.
func checkRepeats(messages []*events.Message) error {
	jobs := map[any]string{}
	for _, m := range messages {
		var value any
		switch command := m.Change.(type) {
		case domain.CreateTable:
			value = [2]any{command.Topic, command.Spec.RetentionMs}
		case domain.UpdateTable:
			value = [2]any{command.Topic, command.Spec.RetentionMs}
		case domain.CreateTopic:
			value = command.Name
		default:
			continue
		}
		if first, repeated := jobs[value]; repeated {
			return fmt.Errorf("jobs %s and %s both write %v", first, m.ID, value)
		}
		jobs[value] = m.ID
	}
	return nil
}

// expected gives the status that a call must get from a register, "" when absent, and the register afterwards.
func expected(state string, c call) (status int, next string) {
	switch {
	case c.Action == "create" && state == "":
		return http.StatusAccepted, c.Value
	case c.Action == "create":
		return http.StatusConflict, state
	case state == "":
		return http.StatusNotFound, state
	case c.Action == "update":
		return http.StatusOK, c.Value
	case c.Action == "delete":
		return http.StatusNoContent, ""
	default:
		return http.StatusOK, state
	}
}

var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(state, input, _ any) (bool, any) {
		before, _ := state.(string)
		c, _ := input.(call)
		status, next := expected(before, c)
		staleRead := c.Action == "read" && c.Status == http.StatusOK && c.Value != before
		return c.Status == 0 || c.Status == status && !staleRead, next
	},
}

func checkLinearizable(history []call) error {
	byResource := map[string][]porcupine.Operation{}
	for _, c := range history {
		if !slices.Contains([]string{"create", "update", "delete", "read"}, c.Action) {
			continue
		}
		if c.Status == 0 {
			c.End = math.MaxInt64
		}
		byResource[c.Resource] = append(byResource[c.Resource], porcupine.Operation{Input: c, Call: c.Start, Return: c.End})
	}
	var problems []error
	for _, resource := range slices.Sorted(maps.Keys(byResource)) {
		if result := porcupine.CheckOperationsTimeout(register, byResource[resource], timeLimit); result != porcupine.Ok {
			problems = append(problems, fmt.Errorf("the calls on %s are not shown to be linearizable: %s", resource, result))
		}
	}
	return errors.Join(problems...)
}
