package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

type object = map[string]any

// document is a reply as it came, so that --json passes on fields that this client does not know.
type document struct{ value any }

func parse(data []byte) (document, error) {
	var parsed document
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err := decoder.Decode(&parsed.value)
	return parsed, err
}

// MarshalJSON implements json.Marshaler.
func (d document) MarshalJSON() ([]byte, error) { return json.Marshal(d.value) }

// at follows a path such as "data.0.id". A missing value is nil.
func (d document) at(path string) document {
	for step := range strings.FieldsFuncSeq(path, func(c rune) bool { return c == '.' }) {
		fields, _ := d.value.(object)
		items, _ := d.value.([]any)
		d.value = fields[step]
		if i, err := strconv.Atoi(step); err == nil && i < len(items) {
			d.value = items[i]
		}
	}
	return d
}

func (d document) list(path string) []document {
	items, _ := d.at(path).value.([]any)
	list := make([]document, len(items))
	for i, item := range items {
		list[i] = document{item}
	}
	return list
}

func (d document) fields(path string) object {
	fields, _ := d.at(path).value.(object)
	return fields
}

func (d document) number(path string) int64 {
	number, _ := strconv.ParseInt(d.text(path), 10, 64)
	return number
}

// text writes a value for people: lists joined by commas, objects as JSON, null as nothing.
func (d document) text(path string) string {
	switch value := d.at(path).value.(type) {
	case nil:
		return ""
	case []any:
		return joinTexts(d.list(path), "")
	case object:
		if len(value) == 0 {
			return ""
		}
		encoded, _ := json.Marshal(value)
		return string(encoded)
	default:
		return fmt.Sprint(value)
	}
}

func joinTexts(items []document, path string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = item.text(path)
	}
	return strings.Join(texts, ", ")
}
