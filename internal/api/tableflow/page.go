package tableflow

import (
	"slices"
	"strings"

	"tarn/internal/api"
)

const (
	defaultPageSize = 10
	maxPageSize     = 100
	maxTokenLength  = 255
	// A token is this prefix and the key that its page starts at, so pages stay right while items come and go.
	tokenPrefix = "from."
)

// List is one page of a collection.
type List[T any] struct {
	APIVersion string       `json:"api_version"`
	Kind       string       `json:"kind"`
	Metadata   ListMetadata `json:"metadata"`
	Data       []T          `json:"data"`
}

// ListMetadata is Confluent's ListMeta.
type ListMetadata struct {
	First     string `json:"first"`
	Last      string `json:"last"`
	Prev      string `json:"prev,omitempty"`
	Next      string `json:"next,omitempty"`
	TotalSize int    `json:"total_size"`
}

// Paginate renders the page that the request asks for, of items that are sorted by key.
func Paginate[Item, Reply any](r *api.Request, version, kind string, items []Item, key func(Item) string, render func(Item) Reply) (List[Reply], error) {
	list := List[Reply]{APIVersion: version, Kind: kind, Data: []Reply{}}
	size, err := r.QueryInt("page_size", defaultPageSize, 1, maxPageSize)
	if err != nil {
		return list, err
	}
	token := r.Query("page_token")
	from, ours := strings.CutPrefix(token, tokenPrefix)
	if token != "" && (!ours || len(token) > maxTokenLength) {
		return list, api.BadParameter("page_token", "page_token must come from an earlier page's links")
	}
	link := func(start int) string {
		query := r.Gin.Request.URL.Query()
		if query.Del("page_token"); start > 0 {
			query.Set("page_token", tokenPrefix+key(items[start]))
		}
		return r.URL(r.Gin.Request.URL.EscapedPath() + "?" + query.Encode())
	}
	start, _ := slices.BinarySearchFunc(items, from, func(item Item, from string) int { return strings.Compare(key(item), from) })
	end := min(start+size, len(items))
	list.Metadata = ListMetadata{First: link(0), Last: link(max(0, len(items)-1) / size * size), TotalSize: len(items)}
	if start > 0 {
		list.Metadata.Prev = link(start - size)
	}
	if end < len(items) {
		list.Metadata.Next = link(end)
	}
	for _, item := range items[start:end] {
		list.Data = append(list.Data, render(item))
	}
	return list, nil
}
