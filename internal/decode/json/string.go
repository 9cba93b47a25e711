package json

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"tarn/internal/decode/cell"
)

const (
	wordSize = 8
	eachByte = 0x0101010101010101
	highBits = 0x8080808080808080
)

// plainEnd finds the first quote, backslash or control character, eight bytes at a time.
// ascii may be false for a string that only has other characters just after it.
func plainEnd(data []byte, pos int) (end int, ascii bool) {
	var seen uint64
	for ; pos+wordSize <= len(data); pos += wordSize {
		word := binary.LittleEndian.Uint64(data[pos:])
		seen |= word
		// A subtraction borrows from a byte that was below the subtrahend; the lowest such byte is exact.
		found := (((word ^ (eachByte * '"')) - eachByte) | ((word ^ (eachByte * '\\')) - eachByte) | (word - eachByte*' ')) &^ word & highBits
		if found != 0 {
			return pos + bits.TrailingZeros64(found)/8, seen&highBits == 0
		}
	}
	for ; pos < len(data) && data[pos] >= ' ' && data[pos] != '"' && data[pos] != '\\'; pos++ {
		seen |= uint64(data[pos])
	}
	return pos, seen&highBits == 0
}

// stringEnd checks a string and passes over it.
func (s *scanner) stringEnd(pos int) (next int, escaped bool) {
	for pos++; ; escaped = true {
		end, ascii := plainEnd(s.data, pos)
		if !ascii && !utf8.Valid(s.data[pos:end]) {
			return s.fail(cell.ErrNotUTF8), false
		}
		switch c := s.at(end); {
		case c == '"':
			return end + 1, escaped
		case c != '\\':
			return s.expected(end, "a closing quote"), false
		case escapes[s.at(end+1)] != 0:
			pos = end + 2
		case codeUnit(s.data[end:]) >= 0:
			pos = end + unicodeEscapeSize
		default:
			return s.expected(end, "a known escape"), false
		}
	}
}

const unicodeEscapeSize = len(`\u0000`)

var escapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// codeUnit returns the value of the \u escape that text starts with, or -1.
func codeUnit(text []byte) rune {
	if len(text) < unicodeEscapeSize || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	unit, err := strconv.ParseUint(string(text[2:unicodeEscapeSize]), 16, 16)
	if err != nil {
		return -1
	}
	return rune(unit)
}

// text returns a string's content, which lasts until the next call.
// exact is false if it has half of a surrogate pair, which UTF-8 cannot hold.
func (s *scanner) text(pos int) (content []byte, next int, exact bool) {
	next, escaped := s.stringEnd(pos)
	if next < 0 {
		return nil, failed, false
	}
	if content = s.data[pos+1 : next-1]; !escaped {
		return content, next, true
	}
	s.unescaped, exact = unescape(s.unescaped[:0], content)
	return s.unescaped, next, exact
}

func unescape(dst, text []byte) (content []byte, exact bool) {
	exact = true
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 {
			return append(dst, text...), exact
		}
		dst, text = append(dst, text[:at]...), text[at:]
		if c := escapes[text[1]]; c != 0 {
			dst, text = append(dst, c), text[2:]
			continue
		}
		r := codeUnit(text)
		if text = text[unicodeEscapeSize:]; utf16.IsSurrogate(r) {
			if r = utf16.DecodeRune(r, codeUnit(text)); r == utf8.RuneError {
				exact = false
			} else {
				text = text[unicodeEscapeSize:]
			}
		}
		dst = utf8.AppendRune(dst, r)
	}
}
