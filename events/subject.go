package events

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"tarn/domain"
)

// The log's stream and its two families of subjects, each tarn.<family>.<kind>.<key>.
const (
	StreamName  = "TARN_LOG"
	AllCommands = "tarn.cmd.>"
	AllEvents   = "tarn.evt.>"
)

// maxKeyLength keeps a subject well inside NATS's limit on a protocol line.
const maxKeyLength = 1024

// EventSubject is the subject of one resource's events.
func EventSubject(ref domain.Ref) string { return subject("evt", ref) }

// KindSubject matches the events of every resource of a kind.
func KindSubject(kind domain.Kind) string { return "tarn.evt." + string(kind) + ".*" }

func subject(family string, ref domain.Ref) string {
	key := escape(ref.Name)
	if ref.Cluster != "" {
		key = escape(ref.Cluster) + ":" + key
	}
	if len(key) > maxKeyLength {
		key = fmt.Sprintf("~%x", sha256.Sum256([]byte(key)))
	}
	return "tarn." + family + "." + string(ref.Kind) + "." + key
}

// escape percent-encodes all but letters, digits, '_' and '-', so that any name is one plain token.
func escape(name string) string {
	var token strings.Builder
	for _, b := range []byte(name) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '_' || b == '-' {
			token.WriteByte(b)
		} else {
			fmt.Fprintf(&token, "%%%02X", b)
		}
	}
	return token.String()
}

// AnyKind, as a Ref's Kind, makes EventSubject match a name's resources of every kind, such as a topic and its table.
const AnyKind domain.Kind = "*"
