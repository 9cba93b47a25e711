package viewsql

import (
	"bytes"
	"encoding/hex"
	"unicode/utf16"
	"unicode/utf8"
)

var shortEscapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// hexRune reads four hex digits, or returns -1.
func hexRune(b []byte) rune {
	var unit [2]byte
	if len(b) < 4 {
		return -1
	}
	if _, err := hex.Decode(unit[:], b[:4]); err != nil {
		return -1
	}
	return rune(unit[0])<<8 | rune(unit[1])
}

// appendUnescaped appends the text of a JSON string that the scanner has accepted.
func appendUnescaped(dst, s []byte) []byte {
	for {
		plain, rest, found := bytes.Cut(s, []byte{'\\'})
		dst = append(dst, plain...)
		switch {
		case !found:
			return dst
		case rest[0] != 'u':
			dst, s = append(dst, shortEscapes[rest[0]]), rest[1:]
		default:
			r := hexRune(rest[1:])
			s = rest[5:]
			if utf16.IsSurrogate(r) && bytes.HasPrefix(s, []byte(`\u`)) {
				if pair := utf16.DecodeRune(r, hexRune(s[2:])); pair != utf8.RuneError {
					r, s = pair, s[6:]
				}
			}
			dst = utf8.AppendRune(dst, r)
		}
	}
}

// appendQuoted appends UTF-8 text as a JSON string.
func appendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c < ' ':
			dst = hex.AppendEncode(append(dst, `\u00`...), []byte{c})
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}
