package dev

import (
	"encoding/json"
	"os"
	"path/filepath"
)

const defaultDataDir = "./data"

// lastStarted is a link to the data folder of this user's latest `tarn dev`, or "" when the user has no cache folder.
func lastStarted() string {
	cache, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cache, "tarn", "dev")
}

// announce lets the client find this `tarn dev` from any folder. Where that fails, --data-dir still does.
func announce(dataDir string) {
	link := lastStarted()
	if target, err := filepath.Abs(dataDir); err == nil && link != "" {
		_ = os.MkdirAll(filepath.Dir(link), 0o700)
		_ = os.Remove(link)
		_ = os.Symlink(target, link)
	}
}

// Find returns the endpoints of the `tarn dev` on a data folder. For "" it tries ./data, and then the one started last.
func Find(dataDir string) (endpoints Endpoints, running bool) {
	candidates := []string{dataDir}
	if dataDir == "" {
		candidates = []string{defaultDataDir, lastStarted()}
	}
	for _, dir := range candidates {
		if text, err := os.ReadFile(filepath.Join(dir, endpointsFile)); err == nil && json.Unmarshal(text, &endpoints) == nil {
			return endpoints, true
		}
	}
	return Endpoints{}, false
}
