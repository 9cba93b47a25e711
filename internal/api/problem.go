package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"tarn/domain"
	"tarn/events"
)

// Problem is a refusal on its way to a client.
type Problem struct {
	Status int
	Detail string
	// Field is the offending part of the body, as a path with slashes, and Parameter that of the query.
	Field     string
	Parameter string
	// Cause is the error behind it, for a dialect that has its own error types.
	Cause error
}

func (p *Problem) Error() string { return p.Detail }

// Errorf returns a *Problem.
func Errorf(status int, format string, args ...any) error {
	return &Problem{Status: status, Detail: fmt.Sprintf(format, args...)}
}

// BadParameter returns a 400 about one query parameter.
func BadParameter(name, format string, args ...any) error {
	return &Problem{Status: http.StatusBadRequest, Parameter: name, Detail: fmt.Sprintf(format, args...)}
}

var statusOfReason = map[domain.Reason]int{
	domain.Invalid:       http.StatusUnprocessableEntity,
	domain.NotFound:      http.StatusNotFound,
	domain.AlreadyExists: http.StatusConflict,
	domain.Conflict:      http.StatusConflict,
	domain.Forbidden:     http.StatusForbidden,
}

// AsProblem says what a client is told of any error.
func AsProblem(err error) *Problem {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return problem
	}
	if refusal, ok := errors.AsType[*domain.Error](err); ok {
		return &Problem{Status: statusOfReason[refusal.Reason], Detail: refusal.Message, Field: refusal.Field, Cause: err}
	}
	switch {
	case errors.Is(err, events.ErrTooLarge):
		return &Problem{Status: http.StatusRequestEntityTooLarge, Detail: events.ErrTooLarge.Error(), Cause: err}
	case errors.Is(err, events.ErrUnavailable), errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		detail := "Tarn cannot reach what it depends on; try again, with an Idempotency-Key if this was a write"
		return &Problem{Status: http.StatusServiceUnavailable, Detail: detail, Cause: err}
	default:
		return &Problem{Status: http.StatusInternalServerError, Detail: "internal error; the server's log has the cause under this request's id", Cause: err}
	}
}
