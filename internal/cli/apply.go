package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

type applyCommand struct {
	Connection
	File   string `short:"f" required:"" help:"The YAML file, or - for standard input." placeholder:"FILE"`
	DryRun bool   `help:"Show the difference, and change nothing."`
	Waiting
}

// step is what one entry of the file calls for.
type step struct {
	Kind    string   `json:"kind"`
	Name    string   `json:"name"`
	Action  string   `json:"action"`
	Changes []change `json:"changes"`

	// place tells apart steps of one kind and name.
	place string
	run   func() (reply, error)
	// settle, if set, is what --wait waits for beyond the job.
	settle func(Patience) error
}

type change struct {
	Field string `json:"field"`
	From  string `json:"from"`
	To    string `json:"to"`
}

type planner interface {
	plan(c *client, earlier []step) (step, error)
}

// changes reports whether one of the steps makes or changes a resource.
func changes(steps []step, kind, place, name string) bool {
	return slices.ContainsFunc(steps, func(s step) bool {
		return s.Kind == kind && s.place == place && s.Name == name && s.Action != "unchanged"
	})
}

func planners[T planner](entries []T) (all []planner) {
	for _, entry := range entries {
		all = append(all, entry)
	}
	return all
}

func (a *applyCommand) Run(c *client) error {
	file, err := readManifest(c.Terminal, a.File)
	if err != nil {
		return err
	}
	// All is planned before anything changes. Entries come before tables, which pin their schemas.
	steps, seen := []step{}, map[[3]string]bool{}
	for _, entry := range slices.Concat(planners(file.Topics), planners(file.Catalog), planners(file.Tables), planners(file.Views)) {
		next, err := entry.plan(c, steps)
		identity := [3]string{next.Kind, next.place, next.Name}
		if err == nil && seen[identity] {
			err = fail(exitInvalid, "the file has it twice")
		}
		if err != nil {
			return fmt.Errorf("%s %s: %w", next.Kind, next.Name, err)
		}
		steps, seen[identity] = append(steps, next), true
	}
	if len(steps) == 0 {
		return fail(exitInvalid, "%s has no topics, tables, views or catalog entries", a.File)
	}
	for _, next := range steps {
		if !a.DryRun && next.Action != "unchanged" {
			// Later steps build on this one, so its job is always waited for.
			answer, err := next.run()
			if _, err = (Waiting{true, a.Patience}).finish(c, answer, err); err != nil {
				return fmt.Errorf("%s %s: %w", next.Kind, next.Name, err)
			}
		}
		if !c.JSON {
			next.print(c)
		}
	}
	return a.conclude(c, steps)
}

func (a *applyCommand) conclude(c *client, steps []step) error {
	counts := map[string]int{}
	for _, next := range steps {
		if counts[next.Action]++; a.Wait && !a.DryRun && next.settle != nil {
			if err := next.settle(a.Patience); err != nil {
				return fmt.Errorf("%s %s: %w", next.Kind, next.Name, err)
			}
		}
	}
	summary := "%d created, %d updated, %d unchanged."
	if a.DryRun {
		summary = "Dry run: %d to create, %d to update, %d unchanged."
	}
	return c.done(steps, summary, counts["create"], counts["update"], counts["unchanged"])
}

func (s step) print(c *client) {
	mark := map[string]string{"create": "+", "update": "~", "unchanged": " "}[s.Action]
	_, _ = fmt.Fprintln(c.Out, mark, s.Kind, printable(s.Name))
	for _, change := range s.Changes {
		line := change.Field + ": " + cmp.Or(change.To, "(unset)")
		if s.Action == "update" {
			line = change.Field + ": " + cmp.Or(change.From, "(unset)") + " -> " + cmp.Or(change.To, "(unset)")
		}
		_, _ = fmt.Fprintln(c.Out, "   ", printable(line))
	}
}

// compare notes where current lacks what is wanted. A nil is not asked for.
func (s *step) compare(field string, current, wanted any, same func(a, b string) bool) {
	if fields, nested := wanted.(object); nested {
		currentFields, _ := current.(object)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			s.compare(field+"."+name, currentFields[name], fields[name], same)
		}
		return
	}
	if from, to := (document{current}).text(""), (document{wanted}).text(""); wanted != nil && !same(from, to) {
		s.Changes = append(s.Changes, change{field, from, to})
	}
}

func identical(a, b string) bool { return a == b }

// decide sets the action from the look-up's error and the changes.
func (s step) decide(lookUp error) (step, error) {
	s.Changes = append([]change{}, s.Changes...)
	switch {
	case isNotFound(lookUp):
		s.Action = "create"
	case lookUp != nil:
		return s, lookUp
	case len(s.Changes) > 0:
		s.Action = "update"
	default:
		s.Action = "unchanged"
	}
	return s, nil
}
