package domain

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	fastjson "github.com/goccy/go-json"
)

var changeTypes = map[string]reflect.Type{}

// register makes commands and events decodable. They are passed and decoded as values.
func register(changes ...Change) {
	for _, change := range changes {
		if _, taken := changeTypes[change.Type()]; taken {
			panic("domain: two changes have the type " + change.Type())
		}
		changeTypes[change.Type()] = reflect.TypeOf(change)
	}
}

// Types lists the type of every command and event, sorted.
func Types() []string { return slices.Sorted(maps.Keys(changeTypes)) }

// UnknownTypeError reports a message that a newer Tarn wrote.
type UnknownTypeError struct{ Type string }

func (e *UnknownTypeError) Error() string {
	return fmt.Sprintf("message type %q was written by a newer Tarn; upgrade this one", e.Type)
}

// Decode returns the command or event of this type, as a value such as TopicCreated.
// Its strings share one copy of data, so keeping any of them keeps it all.
func Decode(changeType string, data []byte) (Change, error) {
	goType, known := changeTypes[changeType]
	if !known {
		return nil, &UnknownTypeError{Type: changeType}
	}
	value := reflect.New(goType)
	if err := fastjson.Unmarshal(data, value.Interface()); err != nil {
		return nil, fmt.Errorf("decode %s: %w", changeType, err)
	}
	change, _ := reflect.TypeAssert[Change](value.Elem())
	return change, nil
}
