// Package guard turns panics into errors, so that a bug met by one table stops that table and not the worker.
package guard

import (
	"fmt"
	"runtime/debug"
)

// PanicError is a recovered panic.
type PanicError struct {
	Value any
	Stack string
}

func (e *PanicError) Error() string { return fmt.Sprintf("internal error: %v", e.Value) }

// Call calls work, and returns its panic as a *PanicError.
func Call(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{Value: value, Stack: string(debug.Stack())}
		}
	}()
	return work()
}

// Func wraps work for a goroutine of its own.
func Func(work func() error) func() error {
	return func() error { return Call(work) }
}
