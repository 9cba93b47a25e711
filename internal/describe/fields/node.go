package fields

import (
	"encoding/json"
	"strings"
)

// node is a JSON value that keeps the order of an object's members. A nil node is an absent one.
type node struct {
	text    string
	keys    []string
	members map[string]*node // nil unless it is an object
	items   []*node
}

// parseNode returns nil for text that is not JSON.
func parseNode(text string) *node {
	// This also bounds the nesting, and leaves the tokens nothing to fail on.
	if !json.Valid([]byte(text)) {
		return nil
	}
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	return readNode(decoder)
}

func readNode(decoder *json.Decoder) *node {
	token, _ := decoder.Token()
	n := &node{}
	switch token {
	case json.Delim('{'):
		for n.members = map[string]*node{}; decoder.More(); {
			key := readNode(decoder).text
			if n.members[key] == nil {
				n.keys = append(n.keys, key)
			}
			n.members[key] = readNode(decoder)
		}
	case json.Delim('['):
		for decoder.More() {
			n.items = append(n.items, readNode(decoder))
		}
	default:
		n.text, _ = token.(string)
		return n
	}
	_, _ = decoder.Token()
	return n
}

func (n *node) get(key string) *node {
	if n == nil {
		return nil
	}
	return n.members[key]
}

func (n *node) textOf(key string) string {
	if member := n.get(key); member != nil {
		return member.text
	}
	return ""
}

func (n *node) itemsOf(key string) []*node {
	if member := n.get(key); member != nil {
		return member.items
	}
	return nil
}
