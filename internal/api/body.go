package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// Limits on a request's body.
const (
	MaxBodyBytes = 1 << 20
	MaxNesting   = 64
	bodyTimeout  = 30 * time.Second
)

func (r *Request) readBody(limit int64) error {
	request := r.Gin.Request
	if request.ContentLength == 0 {
		return nil
	}
	limit = cmp.Or(limit, MaxBodyBytes)
	tooLarge := Errorf(http.StatusRequestEntityTooLarge, "the body is over the limit of %d bytes", limit)
	if request.ContentLength > limit {
		return tooLarge
	}
	// A server-wide read timeout would also cut long polls.
	controller := http.NewResponseController(r.Gin.Writer)
	_ = controller.SetReadDeadline(time.Now().Add(bodyTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(r.Gin.Writer, request.Body, limit))
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return tooLarge
	}
	if err != nil {
		return Errorf(http.StatusBadRequest, "the body did not arrive whole: %v", err)
	}
	_ = controller.SetReadDeadline(time.Time{})
	r.Body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	if !utf8.Valid(r.Body) {
		return Errorf(http.StatusBadRequest, "the body is not UTF-8")
	}
	if nestsDeeperThan(r.Body, MaxNesting) {
		return Errorf(http.StatusBadRequest, "the body nests deeper than the limit of %d levels", MaxNesting)
	}
	return nil
}

func nestsDeeperThan(text []byte, limit int) bool {
	depth, quoted := 0, false
	for i := 0; i < len(text) && depth <= limit; i++ {
		switch c := text[i]; {
		case c == '"':
			quoted = !quoted
		case quoted && c == '\\':
			i++
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > limit
}

// Decode reads the body as JSON, whatever its Content-Type, and passes over unknown fields.
// Broken JSON is a 400, and a value of the wrong type a 422.
func (r *Request) Decode(into any) error { return DecodeJSON(r.Body, "", into, false) }

// DecodeStrict is Decode that refuses unknown fields.
func (r *Request) DecodeStrict(into any) error { return DecodeJSON(r.Body, "", into, true) }

// DecodeJSON reads the part of a body that is at the path field.
func DecodeJSON(data []byte, field string, into any, strict bool) error {
	if err := json.Unmarshal(data, new(json.RawMessage)); err != nil {
		return &Problem{Status: http.StatusBadRequest, Detail: "the body is not valid JSON: " + err.Error(), Cause: err}
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if strict {
		decoder.DisallowUnknownFields()
	}
	err := decoder.Decode(into)
	if err == nil {
		return nil
	}
	problem := &Problem{Status: http.StatusUnprocessableEntity, Field: field, Detail: strings.TrimPrefix(err.Error(), "json: "), Cause: err}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		problem.Field = strings.Trim(field+"/"+strings.ReplaceAll(mismatch.Field, ".", "/"), "/")
		problem.Detail = fmt.Sprintf("%s must be %s, not %s", cmp.Or(problem.Field, "the body"), describeType(mismatch.Type), mismatch.Value)
	}
	return problem
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice, reflect.Array:
		return "a list"
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Float32, reflect.Float64:
		return "a number"
	default:
		return "a whole number in range"
	}
}

// Int is an integer that clients may send as 3, 3.0 or "3".
type Int int64

// UnmarshalJSON implements json.Unmarshaler.
func (n *Int) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	value, ok := ParseInt(strings.Trim(string(data), `"`))
	if !ok {
		return &json.UnmarshalTypeError{Value: fmt.Sprintf("%.40s", data), Type: reflect.TypeFor[int64]()}
	}
	*n = Int(value)
	return nil
}

// ParseInt reads a whole number in decimal, such as 3, 3.0 or 6e4, exactly.
func ParseInt(text string) (int64, bool) {
	const longest = 64
	text = strings.TrimSpace(text)
	if value, err := strconv.ParseInt(text, 10, 64); err == nil || len(text) > longest {
		return value, err == nil
	}
	number, _, err := big.ParseFloat(text, 10, 4*longest, big.ToZero)
	if err != nil || !number.IsInt() {
		return 0, false
	}
	value, accuracy := number.Int64()
	return value, accuracy == big.Exact
}
