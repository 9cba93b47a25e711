package streamkap

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"tarn/internal/api"
)

// issue is one fault of a request, in pydantic's words.
type issue struct {
	Loc   []any          `json:"loc"`
	Msg   string         `json:"msg"`
	Type  string         `json:"type"`
	Input any            `json:"input"`
	Ctx   map[string]any `json:"ctx,omitempty"`
}

type issues []issue

func (found issues) Error() string { return found[0].Msg }

func (found issues) problem() error {
	if len(found) == 0 {
		return nil
	}
	return &api.Problem{Status: http.StatusUnprocessableEntity, Detail: found.Error(), Cause: found}
}

// form reads the fields of a JSON object, and collects every fault instead of stopping at the first.
type form struct {
	path   []any // from the body down to the object
	fields map[string]any
	issues issues
}

// at locates one of the object's fields, or the object itself.
func (f *form) at(below ...any) []any { return slices.Concat([]any{"body"}, f.path, below) }

func readForm(r *api.Request) (*form, error) {
	if len(r.Body) == 0 {
		return nil, issues{{Loc: []any{"body"}, Msg: "Field required", Type: "missing"}}.problem()
	}
	var body any
	if err := r.Decode(&body); err != nil {
		broken := issue{Loc: []any{"body", 0}, Msg: "JSON decode error", Type: "json_invalid", Input: struct{}{}}
		if syntax, ok := errors.AsType[*json.SyntaxError](api.AsProblem(err).Cause); ok {
			broken.Loc[1], broken.Ctx = max(0, syntax.Offset-1), map[string]any{"error": syntax.Error()}
		}
		return nil, issues{broken}.problem()
	}
	return newForm(body)
}

func newForm(value any, path ...any) (*form, error) {
	fields, isObject := value.(map[string]any)
	f := &form{path: path, fields: fields}
	if !isObject {
		const message = "Input should be a valid dictionary or object to extract fields from"
		return nil, issues{{Loc: f.at(), Msg: message, Type: "model_attributes_type", Input: value}}.problem()
	}
	return f, nil
}

// object reads a required object.
func (f *form) object(name string) (*form, error) {
	if !f.require(name) {
		return nil, f.issues.problem()
	}
	return newForm(f.fields[name], name)
}

func (f *form) require(name string) bool {
	_, present := f.fields[name]
	if !present {
		f.issues = append(f.issues, issue{Loc: f.at(name), Msg: "Field required", Type: "missing", Input: f.fields})
	}
	return present
}

func (f *form) refuse(name, kind, message string, context map[string]any) {
	f.issues = append(f.issues, issue{Loc: f.at(name), Msg: message, Type: kind, Input: f.fields[name], Ctx: context})
}

// misplaced refuses fields that Tarn knows by another name or place, since passing over them would do something else
// than was meant. right says, for each, what to give instead. Other unknown fields are ignored, as the vendor's are.
func (f *form) misplaced(right map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(f.fields)) {
		if instead, known := right[name]; known && f.fields[name] != nil {
			f.refuse(name, "extra_forbidden", fmt.Sprintf("%s is not read here; give %s", name, instead), nil)
		}
	}
}

// text reads a required string of 1 to longest characters.
func (f *form) text(name string, longest int) string {
	text, isText := f.fields[name].(string)
	switch {
	case !f.require(name):
	case !isText:
		f.refuse(name, "string_type", "Input should be a valid string", nil)
	case text == "":
		f.refuse(name, "string_too_short", "String should have at least 1 character", map[string]any{"min_length": 1})
	case utf8.RuneCountInString(text) > longest:
		f.refuse(name, "string_too_long", fmt.Sprintf("String should have at most %d characters", longest), map[string]any{"max_length": longest})
	}
	return text
}

// integer reads an optional number, and reports whether a good one was given. Null is no number.
func (f *form) integer(name string, least, most int64) (int64, bool) {
	const notInteger = "Input should be a valid integer"
	var number int64
	var whole bool
	switch value := f.fields[name].(type) {
	case nil:
		return 0, false
	case string:
		if number, whole = api.ParseInt(value); !whole {
			f.refuse(name, "int_parsing", notInteger+", unable to parse string as an integer", nil)
		}
	case json.Number:
		if number, whole = api.ParseInt(value.String()); whole {
			break
		}
		if size, _ := value.Float64(); math.Abs(size) < math.MaxInt64 {
			f.refuse(name, "int_from_float", notInteger+", got a number with a fractional part", nil)
		} else {
			f.refuse(name, "int_parsing_size", "Unable to parse input string as an integer, exceeded maximum size", nil)
		}
	default:
		f.refuse(name, "int_type", notInteger, nil)
	}
	switch {
	case !whole:
	case number < least:
		f.refuse(name, "greater_than_equal", fmt.Sprintf("Input should be greater than or equal to %d", least), map[string]any{"ge": least})
	case number > most:
		f.refuse(name, "less_than_equal", fmt.Sprintf("Input should be less than or equal to %d", most), map[string]any{"le": most})
	default:
		return number, true
	}
	return 0, false
}

// notNull refuses an explicit null for an integer that has a default.
func (f *form) notNull(name string) {
	if value, present := f.fields[name]; present && value == nil {
		f.refuse(name, "int_type", "Input should be a valid integer", nil)
	}
}

// choice reads an optional enum of two or more values.
func (f *form) choice(name string, allowed ...string) (string, bool) {
	text, _ := f.fields[name].(string)
	if f.fields[name] == nil || slices.Contains(allowed, text) {
		return text, text != ""
	}
	last := len(allowed) - 1
	expected := "'" + strings.Join(allowed[:last], "', '") + "' or '" + allowed[last] + "'"
	f.refuse(name, "enum", "Input should be "+expected, map[string]any{"expected": expected})
	return "", false
}

// settings reads an optional object whose values are strings, numbers, booleans or null.
func (f *form) settings(name string) map[string]*string {
	settings := map[string]*string{}
	object, isObject := f.fields[name].(map[string]any)
	if !isObject && f.fields[name] != nil {
		f.refuse(name, "dict_type", "Input should be a valid dictionary", nil)
	}
	for key, value := range object {
		switch value.(type) {
		case nil:
			settings[key] = nil
		case string, json.Number, bool:
			settings[key] = new(fmt.Sprint(value))
		default:
			f.notText(value, name, key)
		}
	}
	return settings
}

// texts reads an optional list of strings without its repeats, and reports whether one was given.
func (f *form) texts(name string) ([]string, bool) {
	list, isList := f.fields[name].([]any)
	if !isList && f.fields[name] != nil {
		f.refuse(name, "list_type", "Input should be a valid list", nil)
	}
	texts, seen := []string{}, map[string]bool{}
	for i, value := range list {
		if text, isText := value.(string); !isText {
			f.notText(value, name, i)
		} else if !seen[text] {
			texts, seen[text] = append(texts, text), true
		}
	}
	return texts, isList
}

func (f *form) notText(value any, at ...any) {
	f.issues = append(f.issues, issue{Loc: f.at(at...), Msg: "Input should be a valid string", Type: "string_type", Input: value})
}
