package schemaregistry

import "strings"

// The registry checks no compatibility. So NONE is the only level that it
// reports or takes, and a request for a check is refused instead of passed.
const (
	levelNone  = "NONE"
	notChecked = "Tarn's embedded registry does not check compatibility, so its only level is NONE. " +
		"Give --registry-url to use a registry that does."
)

func getConfig(c *catalog, r request) (any, error) {
	if subject := r.subject(); subject != "" && c.Levels[subject] == "" && !r.flag("defaultToGlobal") {
		return nil, fail(codeSubjectHasNoConfig, "Subject '%s' has no compatibility level of its own.", subject)
	}
	return map[string]string{"compatibilityLevel": levelNone}, nil
}

func putConfig(c *catalog, r request) (any, error) {
	var body struct {
		Compatibility string `json:"compatibility"`
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if !strings.EqualFold(body.Compatibility, levelNone) {
		return nil, fail(codeInvalidCompatibility, notChecked)
	}
	c.Levels[r.subject()] = levelNone
	return map[string]string{"compatibility": levelNone}, nil
}

func deleteConfig(c *catalog, r request) (any, error) {
	if subject := r.subject(); subject != "" && c.Levels[subject] == "" {
		return nil, fail(codeSubjectNotFound, "Subject '%s' has no compatibility level of its own.", subject)
	}
	delete(c.Levels, r.subject())
	return map[string]string{"compatibilityLevel": levelNone}, nil
}

func checkCompatibility(*catalog, request) (any, error) {
	return nil, fail(codeNotImplemented, notChecked)
}
