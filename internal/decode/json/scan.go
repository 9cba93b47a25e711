// Package json decodes JSON straight to columns, typed by a JSON Schema, by Kafka Connect's
// schema, or by inference. A value that does not fit its column is rescued, never coerced.
package json

import (
	"bytes"
	"errors"
	"fmt"

	"tarn/internal/decode/cell"
)

// scanner reads one JSON text. Its methods take the position of a value's first byte and
// return the position after its last, or a negative one once they have set err.
type scanner struct {
	data  []byte
	depth int
	err   error
	// unescaped holds the most recent string that had escapes.
	unescaped []byte
}

const failed = -1

var errEmpty = errors.New("it is empty, and so is not JSON")

// start returns the position of the text's value.
func (s *scanner) start(data []byte) int {
	s.data, s.depth, s.err = data, 0, nil
	pos := 0
	if len(data) > 0 && data[0] != '{' {
		pos = len(data) - len(bytes.TrimPrefix(data, []byte("\uFEFF")))
	}
	return s.space(pos)
}

// finish returns the text's fault, given the end of its value.
func (s *scanner) finish(pos int) error {
	if len(s.data) == 0 {
		return errEmpty
	}
	if pos >= 0 && s.space(pos) != len(s.data) {
		s.expected(s.space(pos), "the end")
	}
	return s.err
}

func (s *scanner) fail(err error) int {
	s.err = err
	return failed
}

func (s *scanner) expected(pos int, what string) int {
	return s.fail(fmt.Errorf("it is not valid JSON: expected %s at byte %d", what, pos))
}

func (s *scanner) at(pos int) byte { return byteAt(s.data, pos) }

// byteAt returns zero past the end, which starts nothing.
func byteAt(data []byte, pos int) byte {
	if uint(pos) < uint(len(data)) {
		return data[pos]
	}
	return 0
}

func (s *scanner) space(pos int) int { return skipSpace(s.data, pos) }

func skipSpace(data []byte, pos int) int {
	for uint(pos) < uint(len(data)) {
		if c := data[pos]; c > ' ' || (c != ' ' && c != '\n' && c != '\t' && c != '\r') {
			break
		}
		pos++
	}
	return pos
}

func (s *scanner) literal(pos int, word string) int {
	if hasWord(s.data, pos, word) {
		return pos + len(word)
	}
	return s.expected(pos, "a value")
}

func hasWord(data []byte, pos int, word string) bool {
	return pos+len(word) <= len(data) && string(data[pos:pos+len(word)]) == word
}

func startsNumber(c byte) bool { return c-'0' <= 9 || c == '-' }

func continuesNumber(c byte) bool { return c == '.' || c|0x20 == 'e' }

// skip checks a value and passes over it.
func (s *scanner) skip(pos int) int {
	switch c := s.at(pos); {
	case c == '"':
		end, _ := s.stringEnd(pos)
		return end
	case c == '{':
		return s.members(pos, func(_, value int) int { return s.skip(value) })
	case c == '[':
		return s.elements(pos, s.skip)
	case c == 't':
		return s.literal(pos, "true")
	case c == 'f':
		return s.literal(pos, "false")
	case startsNumber(c):
		var n number
		return s.number(pos, &n)
	default:
		return s.literal(pos, "null")
	}
}

// members calls member with the positions of each of an object's keys and values.
func (s *scanner) members(pos int, member func(key, value int) int) int {
	return s.sequence(pos, '}', func(key int) int {
		value := s.valueAfter(key)
		if value < 0 {
			return failed
		}
		return member(key, value)
	})
}

func (s *scanner) valueAfter(key int) int {
	if s.at(key) != '"' {
		return s.expected(key, "a key")
	}
	end, _ := s.stringEnd(key)
	if end < 0 {
		return failed
	}
	if end = s.space(end); s.at(end) != ':' {
		return s.expected(end, "a colon")
	}
	return s.space(end + 1)
}

func (s *scanner) elements(pos int, element func(pos int) int) int {
	return s.sequence(pos, ']', element)
}

func (s *scanner) sequence(pos int, closing byte, item func(pos int) int) int {
	if s.depth >= cell.MaxDepth {
		return s.fail(cell.ErrTooDeep)
	}
	if pos = s.space(pos + 1); s.at(pos) == closing {
		return pos + 1
	}
	s.depth++
	for {
		if pos = item(pos); pos < 0 {
			return failed
		}
		switch pos = s.space(pos); s.at(pos) {
		case ',':
			pos = s.space(pos + 1)
		case closing:
			s.depth--
			return pos + 1
		default:
			return s.expected(pos, "a comma or "+string(closing))
		}
	}
}

// Trim checks a JSON text, and returns its value without a byte-order mark or the space around it.
func Trim(data []byte) ([]byte, error) {
	var s scanner
	start := s.start(data)
	end := s.skip(start)
	if err := s.finish(end); err != nil {
		return nil, err
	}
	return data[start:end], nil
}
