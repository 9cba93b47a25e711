package config

import (
	"fmt"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

// Brokers is a list of HOST or HOST:PORT. As in Kafka's own settings, one text may hold several, between commas.
type Brokers []string

// UnmarshalYAML takes a text as well as a list.
func (b *Brokers) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		*b = Brokers{node.Value}
		return nil
	}
	return node.Decode((*[]string)(b))
}

// split gives one address an item.
func (b Brokers) split() (Brokers, error) {
	addrs := strings.FieldsFunc(strings.Join(b, ","), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	for _, addr := range addrs {
		if strings.ContainsAny(addr, "/@;") {
			return nil, fmt.Errorf("%q is not HOST:PORT; the protocol is set by tls and sasl in the --config file", addr)
		}
	}
	return addrs, nil
}
