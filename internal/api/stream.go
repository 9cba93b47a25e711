package api

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"

	"tarn/domain"
)

// Limits on Server-Sent Events.
const (
	MaxStreams = 500 // at once, in one API process
	// A subscriber that takes nothing for this long is cut off, and resumes with Last-Event-ID.
	streamWriteTimeout = time.Minute
	streamKeepAlive    = 5 * time.Second
)

// Frame is one Server-Sent Event. Data is one line of JSON.
type Frame struct {
	ID   string
	Data []byte
}

// WantsStream reports whether the client accepts Server-Sent Events.
func (r *Request) WantsStream() bool {
	return strings.Contains(strings.ToLower(r.Gin.GetHeader("Accept")), "text/event-stream")
}

// Stream sends frames until they end, the client or the server goes, or the key
// stops working. frames runs on another goroutine, and is given the caller's limits.
func (r *Request) Stream(frames func(context.Context, domain.Access) iter.Seq2[Frame, error]) error {
	if r.server.streams.Add(1) > MaxStreams {
		r.server.streams.Add(-1)
		r.Gin.Header("Retry-After", "5")
		return Errorf(http.StatusTooManyRequests, "this API process already serves %d streams", MaxStreams)
	}
	defer r.server.streams.Add(-1)
	ctx, cancel := r.WaitContext()
	key, ready := r.Key, make(chan Frame)
	go func() {
		defer close(ready)
		for frame, err := range frames(ctx, key.Access) {
			if err != nil {
				r.server.config.Logger.Warn("a stream has ended", "request", r.ID, "error", err)
				return
			}
			ready <- frame
		}
	}()
	controller := http.NewResponseController(r.Gin.Writer)
	release := context.AfterFunc(r.server.stopping, func() { _ = controller.SetWriteDeadline(time.Now().Add(time.Second)) })
	defer func() {
		release()
		cancel()
		for range ready {
		}
	}()
	r.Gin.Header("Content-Type", "text/event-stream")
	r.Gin.Header("Cache-Control", "no-store")
	r.Gin.Header("X-Accel-Buffering", "no")
	r.Gin.Header("Connection", "close")
	text := ": open\n\n"
	for keepAlive := time.Tick(streamKeepAlive); ctx.Err() == nil && r.stillHolds(key); {
		_ = controller.SetWriteDeadline(time.Now().Add(streamWriteTimeout))
		if _, err := r.Gin.Writer.WriteString(text); err != nil {
			break
		}
		r.Gin.Writer.Flush()
		select {
		case frame, more := <-ready:
			if !more {
				return nil
			}
			if text = fmt.Sprintf("data: %s\n\n", frame.Data); frame.ID != "" {
				text = "id: " + frame.ID + "\n" + text
			}
		case <-keepAlive:
			text = ": still open\n\n"
		}
	}
	return nil
}

func (r *Request) stillHolds(key *domain.APIKey) bool {
	state := r.server.config.Projection.Current()
	return domain.Get[domain.APIKey](state, key.Ref()) == key && key.Usable(time.Now()) && domain.ConfiningAccount(state, key) == nil
}
