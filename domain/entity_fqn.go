package domain

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

const maxEntityNameLength = 256

var fqnPart = regexp.MustCompile(`^(?:"([^"]+)"|([^".]+))(\.|$)`)

// QuoteName writes a name as one part of a fully qualified name.
func QuoteName(name string) string {
	if strings.Contains(name, ".") {
		return `"` + name + `"`
	}
	return name
}

// SplitFQN returns the unquoted parts of a fully qualified name.
func SplitFQN(fqn string) ([]string, error) {
	var parts []string
	for rest := fqn; ; {
		match := fqnPart.FindStringSubmatch(rest)
		if match == nil {
			return nil, Refuse(Invalid, "%.300q is not a fully qualified name: it has an empty part or a stray quote", fqn)
		}
		parts, rest = append(parts, match[1]+match[2]), rest[len(match[0]):]
		if match[3] == "" {
			return parts, nil
		}
	}
}

// TidyFQN strips the needless quotes of a fully qualified name.
func TidyFQN(fqn string) (string, error) {
	parts, err := SplitFQN(fqn)
	for i, part := range parts {
		parts[i] = QuoteName(part)
	}
	return strings.Join(parts, "."), err
}

// ParseEntityName checks the name given in a field, and strips quotes around the whole of it.
func ParseEntityName(field, name string) (string, error) {
	if len(name) > 2 && name[0] == '"' && name[len(name)-1] == '"' {
		name = name[1 : len(name)-1]
	}
	switch {
	case strings.TrimSpace(name) == "" || utf8.RuneCountInString(name) > maxEntityNameLength:
		return "", InvalidField(field, "%s must have 1 to %d characters", field, maxEntityNameLength)
	case strings.Contains(name, `"`):
		return "", InvalidField(field, "%s %q has a stray quote", field, name)
	case strings.Contains(name, "::") || strings.ContainsFunc(name, breaksLine):
		return "", InvalidField(field, "%s %q may hold neither '::' nor a control character", field, name)
	}
	return name, nil
}

func breaksLine(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp) }
