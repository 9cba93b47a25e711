package openmetadata

import (
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"tarn/domain"
	"tarn/internal/api"
)

// mask is what OpenMetadata shows in place of a secret.
const mask = "*********"

// shape checks the JSON value at a path, and returns it as replies show it. Its errors never quote a secret.
type shape func(path string, value any) (any, error)

type members map[string]shape

func text(path string, value any) (any, error) {
	if _, ok := value.(string); !ok {
		return nil, domain.InvalidField(path, "%s must be a string", path)
	}
	return value, nil
}

func secret(path string, value any) (any, error) {
	if _, err := text(path, value); err != nil || value == "" {
		return value, err
	}
	return mask, nil
}

func boolean(path string, value any) (any, error) {
	if _, ok := value.(bool); !ok {
		return nil, domain.InvalidField(path, "%s must be true or false", path)
	}
	return value, nil
}

func whole(path string, value any) (any, error) {
	number, _ := value.(json.Number)
	parsed, ok := api.ParseInt(string(number))
	if !ok {
		return nil, domain.InvalidField(path, "%s must be a whole number", path)
	}
	return parsed, nil
}

func identifier(path string, value any) (any, error) {
	given, _ := value.(string)
	id, err := uuid.Parse(given)
	if err != nil {
		return nil, domain.InvalidField(path, "%s must be a UUID", path)
	}
	return id.String(), nil
}

// address masks the parts of a URL that can hold credentials.
func address(path string, value any) (any, error) {
	given, _ := value.(string)
	parsed, err := url.Parse(given)
	if err != nil || parsed.Scheme == "" || parsed.Host == "" {
		return nil, domain.InvalidField(path, "%s must be a URL such as https://example.com", path)
	}
	if parsed.RawQuery != "" {
		parsed.RawQuery = mask
	}
	if parsed.User == nil {
		return parsed.String(), nil
	}
	parsed.User = nil
	return strings.Replace(parsed.String(), "://", "://"+mask+"@", 1), nil
}

func oneOf(options ...string) shape {
	return func(path string, value any) (any, error) {
		given, _ := value.(string)
		return choose(path, given, options...)
	}
}

func texts(path string, value any) (any, error) {
	list, ok := value.([]any)
	if !ok || slices.ContainsFunc(list, func(item any) bool { _, err := text(path, item); return err != nil }) {
		return nil, domain.InvalidField(path, "%s must be a list of strings", path)
	}
	return value, nil
}

func textOrTexts(path string, value any) (any, error) {
	if _, single := value.(string); single {
		return value, nil
	}
	return texts(path, value)
}

// harmlessSetting matches the client settings that are known not to be secrets.
var harmlessSetting = regexp.MustCompile(`(^|\.)(group\.id|client\.id|auto\.offset\.reset|enable\.auto\.commit|security\.protocol|sasl\.mechanisms?|isolation\.level|[a-z]+\.(ms|bytes))$`)

// setting is a value that the schemas do not describe, and so a secret unless it is known not to be.
func setting(path string, value any) (any, error) {
	switch value.(type) {
	case bool:
		return value, nil
	case string, json.Number:
		if harmlessSetting.MatchString(path) {
			return value, nil
		}
	}
	return mask, nil
}

// object is closed, unless it has a member "*" for all other names. It drops nulls, and members whose shape gives nil.
func object(known members, required ...string) shape {
	return func(path string, value any) (any, error) {
		given, ok := value.(map[string]any)
		if !ok {
			return nil, domain.InvalidField(path, "%s must be an object", path)
		}
		shown := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(given)) {
			check := known[name]
			if check == nil {
				check = known["*"]
			}
			if given[name] == nil {
				continue
			}
			if check == nil {
				return nil, domain.InvalidField(path, "%s has no attribute %.100q", path, name)
			}
			member, err := check(path+"."+name, given[name])
			if err != nil {
				return nil, err
			}
			if member != nil {
				shown[name] = member
			}
		}
		for _, name := range required {
			if shown[name] == nil {
				return nil, domain.InvalidField(path, "%s.%s is required", path, name)
			}
		}
		return shown, nil
	}
}
