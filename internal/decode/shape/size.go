package shape

import (
	"encoding/json"
	"strings"

	"tarn/internal/column"
)

// A table's schema is part of its head, which must fit in one NATS message.
const (
	maxDocSize    = 1 << 10
	maxDocsStored = 128 << 10
)

// StoredSize is the bytes that a text takes in a table's head, escapes included.
func StoredSize(text string) int {
	quoted, _ := json.Marshal(text) // a string always encodes
	return len(quoted)
}

// NamesSize adds up the StoredSize of what values call these columns and those within them.
func NamesSize(fields []column.Field) int {
	size := 0
	for i := range fields {
		for _, name := range Value.Names(&fields[i]) {
			size += StoredSize(name)
		}
		size += NamesSize(fields[i].Fields)
	}
	return size
}

func docsSize(fields []column.Field) int {
	size := 0
	for i := range fields {
		if fields[i].Doc != "" {
			size += StoredSize(fields[i].Doc)
		}
		size += docsSize(fields[i].Fields)
	}
	return size
}

// doc returns as much of a new column's description as the table has room for.
func (m *merger) doc(text string) string {
	if m.Verbatim || text == "" {
		return text
	}
	if m.docsStored >= maxDocsStored {
		return ""
	}
	if len(text) > maxDocSize {
		text = strings.ToValidUTF8(text[:maxDocSize], "") + "…"
	}
	m.docsStored += StoredSize(text)
	return text
}
