package shape

import (
	"strconv"
	"strings"
	"unicode"

	"tarn/internal/column"
)

// engineColumns are hidden columns of Iceberg and Delta readers, which a table's own must not shadow.
var engineColumns = []string{
	"_file", "_pos", "_deleted", "_spec_id", "_partition", "_row_id", "_last_updated_sequence_number",
	"_change_type", "_change_ordinal", "_commit_snapshot_id", "_commit_version", "_commit_timestamp",
}

// NameFrom gives fields[from:], which hold their writers' names, names that every reader takes
// and that differ from their siblings' whatever the case. top says that they are a table's own columns.
func NameFrom(fields []column.Field, from int, top bool) {
	taken := make(map[string]Side, len(fields))
	for i := range fields[:from] {
		taken[Fold(fields[i].Name)] = origin(&fields[i])
	}
	if top {
		for _, name := range engineColumns {
			taken[name] = Meta
		}
	}
	// Names that need no change go first, so that a made-up name never displaces a real one.
	var changed []*column.Field
	for i := from; i < len(fields); i++ {
		field := &fields[i]
		if _, clash := taken[Fold(field.Name)]; clash || readable(field.Name) != field.Name {
			changed = append(changed, field)
		} else {
			taken[Fold(field.Name)] = origin(field)
		}
	}
	for _, field := range changed {
		base, side := readable(field.Name), origin(field)
		if owner, clash := taken[Fold(base)]; clash && top && owner != side {
			base = string(side) + "_" + base
		}
		field.Name = base
		for n := 2; taken[Fold(field.Name)] != ""; n++ {
			field.Name = base + "_" + strconv.Itoa(n)
		}
		taken[Fold(field.Name)] = side
	}
}

// Fold is the same for any two names that some reader takes for one. Readers lower İ to i, with or without a combining dot.
func Fold(name string) string {
	return strings.ReplaceAll(strings.ToLower(strings.ToUpper(name)), "\u0307", "")
}

// readable replaces what readers take for a path's separator or quote, and what cannot be typed.
func readable(name string) string {
	if strings.TrimSpace(name) == "" {
		return "_"
	}
	return strings.Map(func(r rune) rune {
		if r == '.' || r == '`' || unicode.IsControl(r) {
			return '_'
		}
		return r
	}, name)
}
