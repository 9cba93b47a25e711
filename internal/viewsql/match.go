package viewsql

import (
	"errors"
	"regexp"
	"strings"
	"unicode/utf8"
)

// match compiles LIKE, ILIKE and REGEXP. All run on RE2, so no pattern takes
// more than linear time in the text.
func (c *compiler) match(subject expr, n *matchTest) expr {
	pattern, op := unquote(n.Pattern), strings.ToUpper(n.Op)
	var err error
	switch {
	case op == "LIKE" || op == "ILIKE":
		pattern, err = likeToRegexp(pattern, n.Escape)
		if op == "ILIKE" {
			pattern = "(?i)" + pattern
		}
	case n.Escape != "":
		err = errors.New("ESCAPE goes with LIKE only")
	}
	if err != nil {
		return c.fail(n.Pos, "%v", err)
	}
	compiled, err := regexp.Compile(pattern)
	if err != nil {
		return c.fail(n.Pos, "%.200v", err)
	}
	return c.unary(n.Pos, subject, func(v value) (bool, error) { return compiled.Match(v.asText()), nil })
}

func likeToRegexp(pattern, escapeToken string) (string, error) {
	escape := unquote(escapeToken)
	if escapeToken != "" && utf8.RuneCountInString(escape) != 1 {
		return "", errors.New("ESCAPE takes one character")
	}
	const anything = ".*"
	parts := []string{"^"}
	escaped := false
	for _, r := range pattern {
		switch char := string(r); {
		case !escaped && char == escape:
			escaped = true
		case !escaped && r == '%':
			parts = append(parts, anything)
		case !escaped && r == '_':
			parts = append(parts, ".")
		default:
			parts, escaped = append(parts, regexp.QuoteMeta(char)), false
		}
	}
	if escaped {
		return "", errors.New("the pattern ends in its escape character")
	}
	// Without a needless anchor, a literal prefix or infix is found by plain search.
	if last := len(parts) - 1; parts[last] == anything {
		parts = parts[:last]
	} else {
		parts = append(parts, "$")
	}
	if len(parts) > 1 && parts[1] == anything {
		parts = parts[2:]
	}
	return "(?s)" + strings.Join(parts, ""), nil
}
