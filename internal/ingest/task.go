package ingest

import (
	"fmt"
	"runtime/debug"
)

// PanicError is a panic, turned into an error so that it stops one table and not the worker.
type PanicError struct {
	Value any
	Stack string
}

func (e *PanicError) Error() string { return fmt.Sprintf("internal error: %v", e.Value) }

// Guard calls work, and returns its panic as a *PanicError.
func Guard(work func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{Value: value, Stack: string(debug.Stack())}
		}
	}()
	return work()
}

// task is at most one piece of work in the background. Its first error is final.
type task struct {
	done chan struct{} // nil when idle
	err  error
}

// start needs a task that has been waited for.
func (t *task) start(work func() error) {
	done := make(chan struct{})
	t.done = done
	go func() {
		defer close(done)
		t.err = Guard(work)
	}()
}

func (t *task) wait() error {
	if t.done != nil {
		<-t.done
		t.done = nil
	}
	return t.err
}

func closed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
