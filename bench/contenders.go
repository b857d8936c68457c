package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/go-chi/httprate"
	"github.com/puzpuzpuz/xsync/v4"
	"github.com/sethvargo/go-limiter/memorystore"
	"github.com/throttled/throttled/v2"
	"github.com/throttled/throttled/v2/store/memstore"
	"golang.org/x/time/rate"

	"github.com/rollcap/rollcap"
)

var ctx = context.Background()

// A contender makes limiters of one kind, each set up to be as fast as it can be.
type contender struct {
	name string
	open func(limit int, window time.Duration) limiter
}

type limiter struct {
	allow func(key string) bool
	close func()
}

// contenders has rollcap first.
var contenders = []contender{
	{"rollcap", openRollcap},
	{"x/time/rate", openTimeRate},
	{"sethvargo", openSethvargo},
	{"throttled", openThrottled},
	{"httprate", openHTTPRate},
}

func openRollcap(limit int, window time.Duration) limiter {
	l := must(rollcap.New(rollcap.Rule{Limit: limit, Window: window}))
	return limiter{
		allow: func(key string) bool { return must(l.Allow(ctx, key)).Allowed },
		close: func() { check(l.Close()) },
	}
}

// openTimeRate keeps a limiter for each key in a concurrent map, since the
// package has no keys of its own.
func openTimeRate(limit int, window time.Duration) limiter {
	limiters := xsync.NewMap[string, *rate.Limiter]()
	fresh := func() (*rate.Limiter, bool) {
		return rate.NewLimiter(rate.Limit(float64(limit)/window.Seconds()), limit), false
	}
	return limiter{
		allow: func(key string) bool {
			l, _ := limiters.LoadOrCompute(key, fresh)
			return l.Allow()
		},
		close: func() {},
	}
}

func openSethvargo(limit int, window time.Duration) limiter {
	store := must(memorystore.New(&memorystore.Config{Tokens: uint64(limit), Interval: window}))
	return limiter{
		allow: func(key string) bool {
			_, _, _, ok, err := store.Take(ctx, key)
			check(err)
			return ok
		},
		close: func() { check(store.Close(ctx)) },
	}
}

// openThrottled uses the store without a bound on keys, which is the faster one.
func openThrottled(limit int, window time.Duration) limiter {
	quota := throttled.RateQuota{MaxRate: throttled.PerDuration(limit, window), MaxBurst: limit - 1}
	l := must(throttled.NewGCRARateLimiterCtx(must(memstore.NewCtx(0)), quota))
	return limiter{
		allow: func(key string) bool {
			// It gives up with an error when it loses too many races on one key.
			limited, _, err := l.RateLimitCtx(ctx, key, 1)
			return err == nil && !limited
		},
		close: func() {},
	}
}

// openHTTPRate turns the response headers off, so only the decision is timed.
func openHTTPRate(limit int, window time.Duration) limiter {
	l := httprate.NewRateLimiter(limit, window, httprate.WithResponseHeaders(httprate.ResponseHeaders{}))
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	return limiter{
		allow: func(key string) bool { return !l.OnLimit(w, r, key) },
		close: func() {},
	}
}
