package decode

import (
	"errors"

	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
)

// ErrNeedsColumns means that the table's schema must evolve before it can hold the record.
var ErrNeedsColumns = cell.ErrNeedsColumns

// ErrNoSchema means that a key or value carries no schema id.
var ErrNoSchema = errors.New("no schema id")

// IncompatibleError reports a field whose new type its column cannot hold.
type IncompatibleError = shape.IncompatibleError

// BadRecordError reports a record that no retry or schema change will decode.
type BadRecordError struct {
	// Cause quotes none of the record's data, so it is safe in logs and events.
	Cause string
}

func (e *BadRecordError) Error() string { return e.Cause }

func badRecord(side shape.Side, err error) *BadRecordError {
	return &BadRecordError{Cause: "cannot decode the " + string(side) + ": " + err.Error()}
}

func isBad(err error) bool {
	_, bad := errors.AsType[*BadRecordError](err)
	return bad
}
