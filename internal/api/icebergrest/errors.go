package icebergrest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"tarn/internal/api"
)

// errorType is the name by which a client picks its exception, or the code of an OAuth error.
type errorType string

func (t errorType) Error() string { return string(t) }

const (
	noSuchWarehouse errorType = "NoSuchWarehouseException"
	noSuchNamespace errorType = "NoSuchNamespaceException"
	noSuchTable     errorType = "NoSuchTableException"
)

var typeOfStatus = map[int]errorType{
	http.StatusUnauthorized:        "NotAuthorizedException",
	http.StatusForbidden:           "ForbiddenException",
	http.StatusNotFound:            "NotFoundException",
	http.StatusNotAcceptable:       "UnsupportedOperationException",
	http.StatusTooManyRequests:     "SlowDownException",
	http.StatusInternalServerError: "InternalServerError",
	http.StatusServiceUnavailable:  "ServiceUnavailableException",
}

func notFound(kind errorType, format string, args ...any) error {
	return &api.Problem{Status: http.StatusNotFound, Detail: fmt.Sprintf(format, args...), Cause: kind}
}

// unavailable keeps the cause, which may name hosts and buckets, for the server's log.
func unavailable(what string, err error) error {
	detail := "Tarn cannot read " + what + " just now; the server's log has the cause"
	return errors.Join(&api.Problem{Status: http.StatusServiceUnavailable, Detail: detail}, err)
}

type errorReply struct {
	Error errorModel `json:"error"`
}

type errorModel struct {
	Message string    `json:"message"`
	Type    errorType `json:"type"`
	Code    int       `json:"code"`
}

func fail(r *api.Request, problem *api.Problem) {
	if strings.HasSuffix(r.Gin.FullPath(), tokenPath) {
		failToken(r, problem)
		return
	}
	model := errorModel{Message: problem.Detail, Code: problem.Status}
	if problem.Status == http.StatusMethodNotAllowed && r.Gin.Request.Method != http.MethodGet {
		model = errorModel{Message: "this catalog is read-only: a table changes through its Kafka topic", Code: http.StatusNotAcceptable}
	}
	named, _ := errors.AsType[errorType](problem.Cause)
	model.Type = cmp.Or(named, typeOfStatus[model.Code], "BadRequestException")
	r.Gin.PureJSON(model.Code, errorReply{Error: model})
}
