package domain

import "fmt"

// Reason says why a request was refused. Each API maps it to its own status and shape.
type Reason string

// The reasons for a refusal.
const (
	Invalid       Reason = "invalid"
	NotFound      Reason = "not_found"
	AlreadyExists Reason = "already_exists"
	Conflict      Reason = "conflict"
	Forbidden     Reason = "forbidden"
)

// Error is a refusal that the sender can act on.
type Error struct {
	Reason Reason
	// Field names the offending input, where there is one.
	Field   string
	Message string
}

func (e *Error) Error() string { return e.Message }

// Refuse returns an *Error.
func Refuse(reason Reason, format string, args ...any) error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// InvalidField returns an *Error about one input.
func InvalidField(field, format string, args ...any) error {
	return &Error{Reason: Invalid, Field: field, Message: fmt.Sprintf(format, args...)}
}
