package kafka

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

func TestGatheringHoldsABurstTogetherButNotForLong(t *testing.T) {
	for _, c := range []struct {
		calls, requests int
		longestWait     time.Duration
	}{{1, 1, pausePerCall}, {400, 1, longestGather}, {4000, 4, longestGather + longestPause}} {
		t.Run(fmt.Sprint(c.calls), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				sent := make(chan time.Duration, c.calls)
				creator := coalescer[time.Time, time.Time]{
					send: func(_ context.Context, asked []time.Time) ([]time.Time, error) {
						sent <- time.Since(asked[0])
						return asked, nil
					},
					weigh: func(time.Time) int { return 1 }, maxWeight: c.calls, gathers: true,
				}
				for range c.calls {
					go func() { _, _ = creator.do(t.Context(), time.Now()) }()
					time.Sleep(450 * time.Microsecond) // on synctest's clock
				}
				time.Sleep(time.Second)
				if len(sent) != c.requests {
					t.Errorf("%d requests", len(sent))
				}
				for len(sent) > 0 {
					if wait := <-sent; wait > c.longestWait {
						t.Errorf("a call waited %s", wait)
					}
				}
			})
		})
	}
}
