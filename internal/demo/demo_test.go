package demo_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"tarn/internal/demo"
)

func TestRefusalIsReported(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "this key may only read", http.StatusForbidden)
	}))
	defer api.Close()
	err := demo.Run(context.Background(), demo.Config{APIURL: api.URL, Key: "k:s"})
	if err == nil || !strings.Contains(err.Error(), "this key may only read") {
		t.Errorf("got %v", err)
	}
}

func TestQueryLineKeepsTheKeyAsText(t *testing.T) {
	line := demo.QueryLine("http://127.0.0.1:8080", "k:a'b\"c$HOME`true`\\!d")
	sql, err := exec.CommandContext(t.Context(), "sh", "-c", `duckdb() { printf %s "$2"; }; `+line).Output()
	if want := "TOKEN 'k:a''b\"c$HOME`true`\\!d')"; err != nil || !strings.Contains(string(sql), want) {
		t.Errorf("DuckDB would get %s (%v), want it to hold %s", sql, err, want)
	}
}
