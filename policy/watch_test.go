package policy_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/httplimit"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/policy"
)

// A watched is a limiter that follows a file.
type watched struct {
	*policy.Limiter
	t    *testing.T
	path string
	log  testkit.Buffer
}

func watch(t *testing.T, body string) *watched {
	w := &watched{t: t, path: filepath.Join(t.TempDir(), "policies.yaml")}
	w.write(named(body))
	var err error
	w.Limiter, err = policy.Watch(t.Context(), w.path, "", &policy.WatchOptions{Logger: slog.New(slog.NewTextHandler(&w.log, nil))})
	testkit.Must(t, err)
	t.Cleanup(func() { w.Close() })
	return w
}

func (w *watched) write(text string) { testkit.Must(w.t, os.WriteFile(w.path, []byte(text), 0o600)) }

// edit rewrites the file, and lets fake time pass until the old limiter has closed.
func (w *watched) edit(text string) {
	w.write(text)
	time.Sleep(2 * time.Minute)
}

func perIP(limit int) string {
	return fmt.Sprintf("rules: [{name: client, key: ip, limit: %d, window: 1d, public: true}]", limit)
}

func TestAnEditTakesEffectAndKeepsTheCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, perIP(1))
		view, handler := w.WithCost(2), guarded(t, w.Limiter, nil, nil)
		get(t, handler, "/").is(200)
		get(t, handler, "/").is(429)
		w.edit(named(perIP(5)))
		get(t, handler, "/").is(200, `RateLimit-Policy: "client";q=5;w=86400`)
		expect(t, view.Allow, policy.Fields{"ip": "192.0.2.1"}, "true 1 [] []")

		w.edit(named(strings.Replace(perIP(5), "client", "caller", 1)))
		if !strings.Contains(w.log.String(), `counts no longer apply" policy=api rule=client`) {
			t.Errorf("the log does not tell of the renamed rule:\n%s", &w.log)
		}
	})
}

func TestABadEditKeepsTheOldPolicyAndIsReported(t *testing.T) {
	for mention, text := range map[string]string{
		"policies.yaml:1":  named(perIP(-1)),
		"free every key":   named(strings.Replace(perIP(9), "client", "Client", 1)),
		"has no policy":    strings.Replace(named(perIP(9)), "api", "API", 1),
		"nothing supplies": named(strings.Replace(perIP(9), "public", "when: {plan: free}, public", 1)),
	} {
		synctest.Test(t, func(t *testing.T) {
			w := watch(t, perIP(1))
			willing := guarded(t, w.Limiter, nil, httplimit.Fields{"plan": httplimit.Query("plan")})
			handler := guarded(t, w.Limiter, nil, nil)
			get(t, handler, "/").is(200)
			w.edit(text)
			get(t, handler, "/").is(429)
			get(t, willing, "/").is(429)
			if n := strings.Count(w.log.String(), mention); n != 1 {
				t.Errorf("%q is logged %d times, want once:\n%s", mention, n, &w.log)
			}
			if err := w.Reload(t.Context()); err == nil || !strings.Contains(err.Error(), mention) {
				t.Errorf("got %v, want an error mentioning %q", err, mention)
			}
			w.edit(named(perIP(2)))
			get(t, handler, "/").is(200)
			get(t, handler, "/").is(429)
		})
	}
}

func TestARequestCanOutlastItsPolicy(t *testing.T) {
	const rules = `rules: [{key: user, limit: %d, window: 1h},
		{name: tokens, key: user, limit: 1000, window: 1h, cost: tokens},
		{name: daily, key: user, limit: 1000, window: 1d, cost: tokens, charge: after}]`
	synctest.Test(t, func(t *testing.T) {
		w := watch(t, fmt.Sprintf(rules, 10))
		_, reservation, err := w.Reserve(t.Context(), policy.Fields{"user": "kai", "tokens": "5"})
		testkit.Must(t, err)
		options := &httplimit.Options{Estimates: estimates{"tokens": guess}, Count: func(int) bool { return false }}
		guard, err := httplimit.FromPolicy(w.Limiter, options, httplimit.Fields{"user": httplimit.Query("user")})
		testkit.Must(t, err)
		get(t, guard.Handler(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
			w.edit(named(fmt.Sprintf(rules, 20)))
			testkit.Must(t, httplimit.ReportCost(r.Context(), 300))
			reply.WriteHeader(http.StatusOK)
		})), "/?user=kai&guess=50").is(200)
		wantRemaining(t, w.Limiter, 19, 695, 700)

		_, err = w.Settle(t.Context(), reservation, policy.Fields{"tokens": "100"})
		testkit.Must(t, errors.Join(err, w.Refund(t.Context(), reservation)))
		wantRemaining(t, w.Limiter, 20, 600, 600)
	})
}

func TestReloadsUnderLoadAdmitExactlyTheLimit(t *testing.T) {
	w := watch(t, perIP(300))
	handler := guarded(t, w.Limiter, nil, nil)
	var clients sync.WaitGroup
	admitted := make([]int, 4)
	for i := range admitted {
		clients.Go(func() {
			for n := range 100 {
				if n%10 == 0 {
					testkit.Must(t, w.Reload(t.Context()))
				}
				if get(t, handler, "/").Code == http.StatusOK {
					admitted[i]++
				}
			}
		})
	}
	clients.Wait()
	if admitted[0]+admitted[1]+admitted[2]+admitted[3] != 300 {
		t.Errorf("admitted %v, want 300 in all", admitted)
	}
}

func TestThereMustBeSomethingToReload(t *testing.T) {
	wantInvalid(t, open(t, nil).Reload(t.Context()), "Watch")
	w := watch(t, perIP(1))
	testkit.Must(t, w.Close())
	if err := w.Reload(t.Context()); !errors.Is(err, rollcap.ErrClosed) {
		t.Errorf("got %v, want ErrClosed", err)
	}
	if _, err := policy.Watch(t.Context(), w.path+".gone", "", nil); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v, want ErrNotExist", err)
	}
}
