package viewsql

import (
	"bytes"
	"cmp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

type kind uint8

const (
	kindNull kind = iota
	kindBool
	kindNumber
	kindInstant // a number of milliseconds since the epoch, with which text compares as a date
	kindText
	kindComposite // a JSON object or array
)

func (k kind) String() string {
	return [...]string{"NULL", "a boolean", "a number", "a time", "text", "an object or array"}[k]
}

// value is what an expression gives. The zero value is NULL.
type value struct {
	kind  kind
	truth bool
	// bytes holds text, or the JSON of a composite or of a number as it was written.
	// Such a number is parsed only when needed, so any number can be selected.
	bytes  []byte
	number number
}

func boolValue(truth bool) value  { return value{kind: kindBool, truth: truth} }
func textValue(text []byte) value { return value{kind: kindText, bytes: text} }
func numberValue(n number) value  { return value{kind: kindNumber, number: n} }
func intValue(i int64) value      { return numberValue(number{digits: i}) }

func (v *value) isTrue() bool { return v.kind == kindBool && v.truth }

// jsonValue wraps valid JSON text. Missing text is NULL.
func jsonValue(json []byte) value {
	switch at(json, 0) {
	case 0, 'n':
		return value{}
	case 't', 'f':
		return boolValue(json[0] == 't')
	case '{', '[':
		return value{kind: kindComposite, bytes: json}
	case '"':
		text := json[1 : len(json)-1]
		if bytes.IndexByte(text, '\\') >= 0 {
			text = appendUnescaped(make([]byte, 0, len(text)), text)
		}
		return textValue(text)
	default:
		return value{kind: kindNumber, bytes: json}
	}
}

// asNumber also reads text, since keys and headers are text whatever they mean.
func (v *value) asNumber() (number, error) {
	switch {
	case v.kind == kindText, v.kind == kindNumber && v.bytes != nil:
		return parseNumber(v.bytes)
	case v.kind == kindNumber, v.kind == kindInstant:
		return v.number, nil
	default:
		return number{}, recordErrorf("%s is used as a number", v.kind)
	}
}

func (v *value) asBool() (bool, error) {
	switch {
	case v.kind == kindBool:
		return v.truth, nil
	case v.kind == kindText && bytes.EqualFold(v.bytes, []byte("true")):
		return true, nil
	case v.kind == kindText && bytes.EqualFold(v.bytes, []byte("false")):
		return false, nil
	default:
		return false, recordErrorf("%s is used as true or false", v.kind)
	}
}

// asText gives text as it is, and anything else as its JSON.
func (v *value) asText() []byte {
	switch {
	case v.kind == kindText, v.bytes != nil:
		return v.bytes
	case v.kind == kindBool:
		return strconv.AppendBool(nil, v.truth)
	default:
		return v.number.appendTo(nil)
	}
}

var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05Z07"}

// startsLikeDate keeps ordinary text away from the parser.
func (v *value) startsLikeDate() bool {
	return v.kind == kindText && len(v.bytes) >= len(time.DateOnly) && v.bytes[4] == '-' && v.bytes[7] == '-'
}

// asTime reads text as an ISO 8601 date or time, in UTC unless it names a zone.
func (v *value) asTime() (time.Time, bool) {
	if !v.startsLikeDate() {
		return time.Time{}, false
	}
	text, layouts := strings.Replace(string(v.bytes), " ", "T", 1), timeLayouts
	if len(text) == len(time.DateOnly) {
		layouts = []string{time.DateOnly}
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}

// asInstant gives a time, or a number, as milliseconds since the epoch.
func (v *value) asInstant() (number, error) {
	if v.kind != kindText {
		return v.asNumber()
	}
	if t, ok := v.asTime(); ok {
		millis := number{digits: t.UnixMilli()}
		if nanos := t.Nanosecond() % 1e6; nanos != 0 {
			return millis.calculate('+', number{digits: int64(nanos), scale: 6})
		}
		return millis, nil
	}
	if millis, err := v.asNumber(); err == nil {
		return millis, nil
	}
	return number{}, recordErrorf("text that is not an ISO 8601 date or time is used as one")
}

// compare orders two values, neither of them NULL.
func compare(a, b *value) (int, error) {
	switch {
	case a.kind == kindText && b.kind == kindText:
		return compareTexts(a, b), nil
	case a.kind == kindComposite || b.kind == kindComposite:
		return 0, recordErrorf("%s is compared with %s", a.kind, b.kind)
	case a.kind == kindBool || b.kind == kindBool:
		x, errX := a.asBool()
		y, errY := b.asBool()
		return cmp.Compare(rank(x), rank(y)), cmp.Or(errX, errY)
	case a.kind == kindInstant || b.kind == kindInstant:
		x, errX := a.asInstant()
		y, errY := b.asInstant()
		return x.compare(y), cmp.Or(errX, errY)
	default:
		x, errX := a.asNumber()
		y, errY := b.asNumber()
		return x.compare(y), cmp.Or(errX, errY)
	}
}

// compareTexts goes by bytes, unless both are dates or timestamps: one instant has many spellings.
func compareTexts(a, b *value) int {
	if a.startsLikeDate() && b.startsLikeDate() {
		x, okX := a.asTime()
		y, okY := b.asTime()
		if okX && okY {
			return x.Compare(y)
		}
	}
	return bytes.Compare(a.bytes, b.bytes)
}

func rank(truth bool) int {
	if truth {
		return 1
	}
	return 0
}

var errNotUTF8 = recordErrorf("a column's text is not UTF-8")

func (v *value) appendJSON(dst []byte) ([]byte, error) {
	switch {
	case v.kind == kindNull:
		return append(dst, "null"...), nil
	case !utf8.Valid(v.bytes):
		return dst, errNotUTF8
	case v.kind == kindText:
		return appendQuoted(dst, v.bytes), nil
	default:
		return append(dst, v.asText()...), nil
	}
}
