package icebergrest

import (
	"math"
	"slices"

	"tarn/internal/api"
)

const defaultPageSize = 1000

// page cuts sorted names down to those that the request asks for. Paging starts only with a
// pageToken, even an empty one. A token is the next name, so pages stay right while names come and go.
func page(r *api.Request, names []string) (onPage []string, next *string, err error) {
	size, err := r.QueryInt("pageSize", defaultPageSize, 1, math.MaxInt32)
	token, paged := r.Gin.GetQuery("pageToken")
	if err != nil || !paged {
		return names, nil, err
	}
	start, _ := slices.BinarySearch(names, token)
	if names = names[start:]; len(names) <= size {
		return names, nil, nil
	}
	return names[:size], &names[size], nil
}
