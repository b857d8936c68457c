//go:build unix

package server

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap/httplimit"
	"github.com/rollcap/rollcap/internal/testutil/sharedtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/policy"
	"github.com/rollcap/rollcap/store/pgstore"
	"github.com/rollcap/rollcap/store/redisstore"
)

// openAsProgram opens the store of a server's configuration, as a Go program would.
func openAsProgram(t *testing.T, config Config) (logs sharedtest.Store) {
	c := config.Store
	var err error
	if strings.HasPrefix(c.URL, "redis") {
		logs, err = redisstore.Open(t.Context(), c.URL, redisstore.Options{Secret: c.Secret, Timeout: c.Timeout})
	} else {
		logs, err = pgstore.Open(t.Context(), c.URL, pgstore.Options{Secret: c.Secret, Timeout: c.Timeout})
	}
	testkit.Must(t, err)
	t.Cleanup(func() { logs.Close() })
	return logs
}

func TestWhatOperatorsSetReachesAGoProgram(t *testing.T) {
	eachFleet(t, func(t *testing.T, _ sharedtest.Server, _ bool, join func() *site) {
		s := join()
		s.override("local", byAccount, `"limit": 0, "for": "1d"`)
		logs := openAsProgram(t, s.config)
		open := func(name string) *policy.Limiter {
			limiter, err := policy.Watch(t.Context(), s.config.PolicyFiles[0], name, &policy.WatchOptions{Store: logs})
			testkit.Must(t, err)
			t.Cleanup(func() { limiter.Close() })
			return limiter
		}
		login, local := open("login"), open("local")

		d, err := local.Allow(t.Context(), policy.Fields{"account": account})
		if err != nil || d.Allowed || d.RetryAfter.Round(time.Hour) != 24*time.Hour {
			t.Errorf("the first request of a blocked key got %+v, %v, want a wait of a day", d, err)
		}
		guard, err := httplimit.FromPolicy(local, nil, httplimit.Fields{"account": httplimit.Header("Account")})
		testkit.Must(t, err)
		write(t, s.config.PolicyFiles[0], strings.ReplaceAll(deskPolicies, "limit: 2", "limit: 3"))
		testkit.Must(t, local.Reload(t.Context()))
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
		r.Header.Set("Account", account)
		guard.Allow(w, r)
		seconds, _ := strconv.Atoi(w.Header().Get("Retry-After"))
		if w.Code != http.StatusTooManyRequests || (time.Duration(seconds)*time.Second).Round(time.Hour) != 24*time.Hour {
			t.Errorf("after a reload, the middleware answered %d %v, want a wait of a day", w.Code, w.Header())
		}

		local.Close()
		local.Close() // the other limiter must go on following the store
		s.lockOut(fromHome)
		s.expect(s.post("login/reset", byAccount, bearer(adminToken)), 200)
		eventually(t, "the reset", func() bool {
			d, _ := login.Peek(t.Context(), policy.Fields{"account": account, "ip": "192.0.2.71"})
			return d.Allowed
		})
	})
}
