// Package console serves the web console, and the read-only routes that it needs
// beyond the public APIs. The pages are static: they hold the user's key, and call
// the same API as any other client.
package console

import (
	"embed"
	"io/fs"
	"net/http"
	"path"

	"tarn/internal/api"
)

//go:embed ui
var files embed.FS

// policy lets a page load and call only this server, and makes the browser refuse to parse text as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".css": "text/css; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".svg": "image/svg+xml",
}

// PageRoutes serves the pages, which hold no data and so need no key.
func PageRoutes() []api.Route {
	return []api.Route{
		{Method: http.MethodGet, Path: "/", Need: api.Public, Handle: leadToConsole, Summary: "Go to the console", Status: http.StatusFound},
		{Method: http.MethodGet, Path: "/ui/*file", Need: api.Public, Handle: serveFile, Summary: "The console's pages"},
	}
}

func leadToConsole(r *api.Request) error {
	r.Gin.Header("Location", "ui/") // relative, so that it works under a proxy's prefix
	return r.Empty(http.StatusFound)
}

func serveFile(r *api.Request) error {
	name := r.Param("file")
	if name == "/" {
		name = "/index.html"
	}
	content, err := fs.ReadFile(files, "ui"+name)
	if err != nil {
		return api.Errorf(http.StatusNotFound, "the console has no such file")
	}
	r.Gin.Header("Content-Security-Policy", policy)
	r.Gin.Header("Referrer-Policy", "no-referrer")
	r.Gin.Header("Cache-Control", "no-cache")
	r.Gin.Data(http.StatusOK, contentTypes[path.Ext(name)], content)
	return nil
}
