package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tarn/internal/config"
)

func load(t *testing.T, text string, brokers ...string) (config.File, error) {
	path := filepath.Join(t.TempDir(), "tarn.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Shared{Config: path, KafkaBrokers: brokers}.Load()
}

func TestBrokersAsPeopleWriteThem(t *testing.T) {
	for text, flag := range map[string][]string{
		`clusters: [{brokers: [a:1, b:2]}]`:  nil,
		`clusters: [{brokers: ["a:1,b:2"]}]`: nil,
		`clusters: [{brokers: "a:1, b:2,"}]`: nil,
		"":                                   {"a:1", " b:2"},
	} {
		if file, err := load(t, text, flag...); err != nil || !slices.Equal(file.Clusters[0].Brokers, []string{"a:1", "b:2"}) {
			t.Errorf("%s %q: %+v, %v", text, flag, file, err)
		}
	}
}

func TestSecuritySettingsAreNeverDropped(t *testing.T) {
	for text, cause := range map[string]string{
		"clusters: [{brokers: [SASL_SSL://a:1]}]":       `brokers: "SASL_SSL://a:1" is not HOST:PORT`,
		"clusters:\n- brokers: a\n  tls:\n":             "line 3: write tls: {}",
		"clusters:\n- brokers: a\n  tls: true\n":        "line 3: write tls: {}",
		"registries:\n- url: https://a\n  tls:\n":       "line 3: write tls: {}",
		"clusters:\n- brokers: a\n  tls: {cafile: a}\n": "cafile",
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: %v", text, err)
		}
	}
	if file, err := load(t, "clusters: [{brokers: a, tls: {}}]"); err != nil || file.Clusters[0].TLS == nil {
		t.Errorf("%+v, %v", file, err)
	}
}
