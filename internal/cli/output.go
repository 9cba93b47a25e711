package cli

import (
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

const maxCellWidth = 60

// column is one value of a document, for people.
type column struct {
	title string
	// path is read when value is nil.
	path  string
	value func(document) string
}

func (c column) of(item document) string {
	if c.value != nil {
		return printable(c.value(item))
	}
	text := item.text(c.path)
	if at, err := time.Parse(time.RFC3339Nano, text); err == nil {
		return at.Local().Format(time.DateTime)
	}
	return printable(text)
}

// printable keeps users' text from moving the cursor or recolouring the terminal.
func printable(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return ' '
		}
		return c
	}, text)
}

func (c *client) printJSON(value any) error {
	encoder := json.NewEncoder(c.Out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

func (c *client) printList(noun string, items []document, columns ...column) error {
	if c.JSON {
		return c.printJSON(append([]document{}, items...))
	}
	if len(items) == 0 {
		_, err := fmt.Fprintf(c.Err, "No %s.\n", noun)
		return err
	}
	var padded strings.Builder
	table := tabwriter.NewWriter(&padded, 0, 0, 2, ' ', 0)
	row := func(cell func(column) string) {
		cells := make([]string, len(columns))
		for i, column := range columns {
			// The first column is the name that other commands take, so it stays whole.
			if cells[i] = cell(column); i > 0 && len([]rune(cells[i])) > maxCellWidth {
				cells[i] = string([]rune(cells[i])[:maxCellWidth-1]) + "…"
			}
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row(func(column column) string { return strings.ToUpper(column.title) })
	for _, item := range items {
		row(func(column column) string { return column.of(item) })
	}
	_ = table.Flush()
	// Empty cells are trimmed only now, since a row without them would end their columns.
	for line := range strings.Lines(padded.String()) {
		if _, err := fmt.Fprintln(c.Out, strings.TrimRight(line, " \n")); err != nil {
			return err
		}
	}
	return nil
}

func (c *client) printOne(item document, columns ...column) error {
	if c.JSON {
		return c.printJSON(item)
	}
	table := tabwriter.NewWriter(c.Out, 0, 0, 2, ' ', 0)
	for _, column := range columns {
		if value := column.of(item); value != "" {
			_, _ = fmt.Fprintf(table, "%s:\t%s\n", column.title, value)
		}
	}
	return table.Flush()
}

// show gets one resource and prints it.
func (c *client) show(path string, columns ...column) error {
	item, err := c.get(path)
	if err != nil {
		return err
	}
	return c.printOne(item, columns...)
}

// done reports a write: the reply for scripts, a sentence for people.
func (c *client) done(result any, format string, args ...any) error {
	if c.JSON {
		return c.printJSON(result)
	}
	_, err := fmt.Fprintln(c.Out, printable(fmt.Sprintf(format, args...)))
	return err
}

func (c *client) note(format string, args ...any) {
	_, _ = fmt.Fprintln(c.Err, printable(fmt.Sprintf(format, args...)))
}
