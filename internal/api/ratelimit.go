package api

import (
	"net/http"
	"strconv"
	"sync"

	"golang.org/x/time/rate"
)

// rateLimiter gives each key a bucket that holds one second's requests.
type rateLimiter struct {
	perSecond int
	buckets   sync.Map // key id to *rate.Limiter
}

func (l *rateLimiter) admit(r *Request) error {
	if l.perSecond <= 0 {
		return nil
	}
	found, ok := l.buckets.Load(r.Key.ID)
	if !ok {
		found, _ = l.buckets.LoadOrStore(r.Key.ID, rate.NewLimiter(rate.Limit(l.perSecond), l.perSecond))
	}
	bucket, _ := found.(*rate.Limiter)
	allowed := bucket.Allow()
	r.Gin.Header("X-RateLimit-Limit", strconv.Itoa(l.perSecond))
	r.Gin.Header("X-RateLimit-Remaining", strconv.Itoa(max(0, int(bucket.Tokens()))))
	r.Gin.Header("X-RateLimit-Reset", "1")
	if !allowed {
		r.Gin.Header("Retry-After", "1")
		return Errorf(http.StatusTooManyRequests, "this key may send %d requests a second", l.perSecond)
	}
	return nil
}
