// Package viewsql compiles a view's SELECT statement and applies it to records.
//
// A statement is compiled once. Applying it scans a record's JSON a single
// time, noting only where the paths that the statement names lie.
package viewsql

import (
	"fmt"
	"regexp"

	"github.com/alecthomas/participle/v2/lexer"
)

// Limits on a statement, and on the records that it is applied to.
const (
	MaxStatementBytes = 64 << 10
	MaxNesting        = 64       // of parentheses and CASE, and of the steps in a path
	MaxJSONNesting    = 512      // of a record's objects and arrays
	MaxOutputBytes    = 16 << 20 // of the text computed for one record
	MaxDigits         = 200      // of a number that is compared or computed
)

// SyntaxError says where a statement is wrong. Line and Column count from 1.
type SyntaxError struct {
	Line, Column int
	Message      string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Message)
}

func errorAt(pos lexer.Position, format string, args ...any) error {
	return &SyntaxError{Line: pos.Line, Column: pos.Column, Message: fmt.Sprintf(format, args...)}
}

// Statement is a compiled SELECT. It never changes, so goroutines may share it.
type Statement struct {
	source     string
	where      evalFunc    // nil without WHERE
	projection *projection // nil for SELECT *
	value, key pathTree
}

var topicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// Compile checks a statement and prepares it. Its errors are *SyntaxError.
func Compile(statement string) (*Statement, error) {
	tree, err := parse(statement)
	if err != nil {
		return nil, err
	}
	s := &Statement{source: unquote(tree.Source.Name)}
	if !topicName.MatchString(s.source) {
		return nil, errorAt(tree.Source.Pos, "%.40q is not a topic name", s.source)
	}
	c := &compiler{statement: s, text: statement}
	if !tree.Star {
		s.projection = c.projection(tree.Columns)
	}
	if tree.Where != nil {
		s.where = c.condition(tree.Where.Pos, c.expression(tree.Where)).eval
	}
	if c.err != nil {
		return nil, c.err
	}
	return s, nil
}

// Source is the topic that FROM names.
func (s *Statement) Source() string { return s.source }

// Projects tells whether the statement chooses columns, as against SELECT *.
func (s *Statement) Projects() bool { return s.projection != nil }
