package ingest

import "tarn/internal/guard"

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
		t.err = guard.Call(work)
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
