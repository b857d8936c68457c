package httplimit_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/httplimit"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
)

type estimates = map[string]func(*http.Request) (int, error)

func guess(r *http.Request) (int, error) { return strconv.Atoi(r.FormValue("guess")) }

// reportUsed reports the query's "used", if it has one.
func reportUsed(w http.ResponseWriter, r *http.Request) {
	used, err := strconv.Atoi(r.FormValue("used"))
	if err != nil {
		return
	}
	if err := httplimit.ReportCost(r.Context(), used); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func perHour(name string, limit int) rollcap.Rule {
	return rollcap.Rule{Name: name, Limit: limit, Window: time.Hour}
}

func chargedAfter(name string, limit int) rollcap.Rule {
	return rollcap.Rule{Name: name, Limit: limit, Window: time.Hour, ChargeAfter: true}
}

func loggingTo(log *testkit.Buffer) *slog.Logger { return slog.New(slog.NewTextHandler(log, nil)) }

// recorded checks the units that a rule has for the loopback client.
func (s *site) recorded(rule string, want int) {
	s.t.Helper()
	limit := rollcap.MaxLimit
	var result rollcap.Result
	check := rollcap.Check{Rule: rule, Key: "127.0.0.1", Cost: 1, Limit: &limit}
	testkit.Must(s.t, s.limiter.Do(s.t.Context(), rollcap.Request{Checks: []rollcap.Check{check}, Peek: true}, &result))
	if got := limit - result.Remaining; got != want {
		s.t.Errorf("rule %q has %d units, want %d", rule, got, want)
	}
}

// serveOnce passes a request from the loopback client to a handler, and returns the status.
func serveOnce(ctx context.Context, handler http.Handler, target string) int {
	w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	r.RemoteAddr = "127.0.0.1:4000"
	handler.ServeHTTP(w, r)
	return w.Code
}

var addr = httplimit.ClientAddr()

func TestATrueCostReplacesTheEstimateAndChargesAfterwards(t *testing.T) {
	s := newSite(t, perHour("calls", 10), perHour("tokens", 1000), chargedAfter("daily", 5000))
	s.serve(s.guard(&httplimit.Options{Estimates: estimates{"tokens": guess}}, addr, addr, addr).Handler(http.HandlerFunc(reportUsed)))
	for _, step := range []struct {
		query                        string
		status, calls, tokens, daily int
	}{
		{"guess=500&used=20", 200, 1, 20, 20},
		{"guess=100", 200, 2, 120, 20},
		{"guess=300&used=0", 200, 3, 120, 20},
		{"guess=-1&used=5", 400, 3, 120, 20},
		{"guess=881&used=5", 429, 3, 120, 20},
		{"guess=0&used=1200", 200, 4, 1320, 1220},
		{"guess=0&used=1", 429, 4, 1320, 1220},
	} {
		s.advance(time.Minute)
		s.get("/?" + step.query).is(step.status)
		s.recorded("calls", step.calls)
		s.recorded("tokens", step.tokens)
		s.recorded("daily", step.daily)
	}
	s.get("/?guess=1").is(429, "Retry-After: 3540")
}

func TestCostsByName(t *testing.T) {
	s := newSite(t, perHour("in", 100), perHour("kept", 100), chargedAfter("out", 100))
	handler := s.guard(&httplimit.Options{Estimates: estimates{"in": guess, "kept": guess}}, addr, addr, addr).Handler(
		http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			testkit.Must(t, httplimit.ReportCosts(r.Context(), map[string]int{"in": 3, "out": 70}))
		}))
	serveOnce(t.Context(), handler, "/?guess=10")
	s.recorded("in", 3)
	s.recorded("kept", 10)
	s.recorded("out", 70)
}

func TestAReportThatWouldBeDroppedIsAnErrorAndIsLogged(t *testing.T) {
	for mention, report := range map[string]func(context.Context) error{
		"true cost -1":  func(ctx context.Context) error { return httplimit.ReportCost(ctx, -1) },
		"true cost -2":  func(ctx context.Context) error { return httplimit.ReportCosts(ctx, map[string]int{"tokens": -2}) },
		"no true costs": func(ctx context.Context) error { return httplimit.ReportCosts(ctx, nil) },
		"two true costs": func(ctx context.Context) error {
			return httplimit.ReportCosts(ctx, map[string]int{"tokens": 1, "Tokens": 2})
		},
		"no rule takes": func(ctx context.Context) error {
			return httplimit.ReportCosts(ctx, map[string]int{"tokens": 9, "calls": 2})
		},
		"reported already": func(ctx context.Context) error {
			return errors.Join(httplimit.ReportCost(ctx, 0), httplimit.ReportCost(ctx, 9))
		},
	} {
		var log testkit.Buffer
		var err error
		s := newSite(t, perHour("calls", 10), chargedAfter("tokens", 100))
		guard := s.guard(&httplimit.Options{Logger: loggingTo(&log)}, addr, addr)
		serveOnce(t.Context(), guard.Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { err = report(r.Context()) })), "/")
		if !errors.Is(err, rollcap.ErrInvalid) || !strings.Contains(err.Error(), mention) || !strings.Contains(log.String(), mention) {
			t.Errorf("got %v, want ErrInvalid and a log that mention %q:\n%s", err, mention, &log)
		}
		s.recorded("tokens", 0)
	}
	s := newSite(t, hourly(5))
	s.serve(s.guard(nil, addr).Handler(http.HandlerFunc(reportUsed))).get("/?used=3").is(500).says("nothing takes a true cost")
}

func TestHandlersThatNeverReportAreWarnedOfOnce(t *testing.T) {
	for first, want := range map[string]int{"/": 1, "/?used=1": 0} {
		var log testkit.Buffer
		handler := newSite(t, chargedAfter("", 9)).guard(&httplimit.Options{Logger: loggingTo(&log)}, addr).Handler(http.HandlerFunc(reportUsed))
		serveOnce(t.Context(), handler, first)
		serveOnce(t.Context(), handler, "/")
		if got := strings.Count(log.String(), "ReportCost"); got != want {
			t.Errorf("after %s: %d warnings, want %d", first, got, want)
		}
	}
}

func TestAReportReachesEveryGuardAroundItsHandler(t *testing.T) {
	outer, inner, skipping := newSite(t, chargedAfter("", 100)), newSite(t, hourly(100)), newSite(t, chargedAfter("", 100))
	ctx, hangUp := context.WithCancel(t.Context())
	var handler http.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { hangUp(); reportUsed(w, r) })
	handler = skipping.guard(&httplimit.Options{Skip: func(*http.Request) bool { return true }}, addr).Handler(handler)
	handler = inner.guard(&httplimit.Options{Estimates: estimates{"": guess}}, addr).Handler(handler)
	if status := serveOnce(ctx, outer.guard(nil, addr).Handler(handler), "/?guess=5&used=42"); status != 200 {
		t.Errorf("status %d", status)
	}
	outer.recorded("", 42)
	inner.recorded("", 42)
	skipping.recorded("", 0)
}

func TestARefundLeavesTheTrueCost(t *testing.T) {
	s := newSite(t, perHour("calls", 10), perHour("tokens", 100))
	options := &httplimit.Options{Estimates: estimates{"tokens": guess}, Count: func(int) bool { return false }}
	s.serve(s.guard(options, addr, addr).Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reportUsed(w, r)
		w.WriteHeader(http.StatusOK)
	}))).get("/?guess=7&used=7").is(200)
	s.recorded("calls", 0)
	s.recorded("tokens", 7)
}

// A lossyStore does each call, and loses the reply while it is told to.
type lossyStore struct {
	*rollcap.MemoryStore
	loses atomic.Bool
}

type lossyLedger struct {
	store.Ledger
	loses *atomic.Bool
}

func (s *lossyStore) Open(ctx context.Context, policy string, rules []store.Rule) (store.Ledger, error) {
	ledger, err := s.MemoryStore.Open(ctx, policy, rules)
	return lossyLedger{ledger, &s.loses}, err
}

func (l lossyLedger) Decide(ctx context.Context, call *store.Call) error {
	err := l.Ledger.Decide(ctx, call)
	if l.loses.Load() {
		return rollcap.ErrUnavailable
	}
	return err
}

func newMemoryStore(t *testing.T) *rollcap.MemoryStore {
	logs := rollcap.NewMemoryStore(1 << 20)
	t.Cleanup(func() { logs.Close() })
	return logs
}

func TestAReportThatFailedCountsOnceWhenMadeAgain(t *testing.T) {
	s, logs := &site{t: t}, &lossyStore{MemoryStore: newMemoryStore(t)}
	s.limiter = s.open(rollcap.Config{Name: "p", Rules: []rollcap.Rule{perHour("tokens", 100), chargedAfter("daily", 100)}, Store: logs})
	options := &httplimit.Options{Estimates: estimates{"tokens": guess}, Logger: slog.New(slog.DiscardHandler)}
	serveOnce(t.Context(), s.guard(options, addr, addr).Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		logs.loses.Store(true)
		if err := httplimit.ReportCost(r.Context(), 30); !errors.Is(err, rollcap.ErrUnavailable) {
			t.Errorf("got %v, want ErrUnavailable", err)
		}
		logs.loses.Store(false)
		testkit.Must(t, httplimit.ReportCost(r.Context(), 30))
	})), "/?guess=5")
	s.recorded("tokens", 30)
	s.recorded("daily", 30)
}

func TestAnUnjudgedAdmissionHasNoEstimateToReplace(t *testing.T) {
	s, logs := &site{t: t}, &lossyStore{MemoryStore: newMemoryStore(t)}
	logs.loses.Store(true)
	s.limiter = s.open(rollcap.Config{Name: "p", Rules: []rollcap.Rule{hourly(100)}, Store: logs, FailOpen: true})
	options := &httplimit.Options{Estimates: estimates{"": guess}, Logger: slog.New(slog.DiscardHandler)}
	s.serve(s.guard(options, addr).Handler(http.HandlerFunc(reportUsed))).get("/?guess=1&used=2").is(500, "RateLimit: ").says("unjudged")
}

func TestBadEstimates(t *testing.T) {
	limiter := newSite(t, perHour("tokens", 1), chargedAfter("daily", 1)).limiter
	for mention, given := range map[string]estimates{
		"no rule has that name": {"token": guess},
		"charges afterwards":    {"daily": guess},
		"nil function":          {"tokens": nil},
	} {
		_, err := httplimit.New(limiter, &httplimit.Options{Estimates: given}, addr, addr)
		if !errors.Is(err, rollcap.ErrInvalid) || !strings.Contains(err.Error(), mention) {
			t.Errorf("got %v, want ErrInvalid mentioning %q", err, mention)
		}
	}
}

func TestNestedGuardsTakeTheirOwnReports(t *testing.T) {
	outer, inner := newSite(t, chargedAfter("bytes", 100)), newSite(t, chargedAfter("tokens", 100))
	handler := inner.guard(nil, addr).Handler(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		testkit.Must(t, httplimit.ReportCosts(r.Context(), map[string]int{"tokens": 3}))
		testkit.Must(t, httplimit.ReportCosts(r.Context(), map[string]int{"bytes": 70}))
	}))
	serveOnce(t.Context(), outer.guard(nil, addr).Handler(handler), "/")
	outer.recorded("bytes", 70)
	inner.recorded("tokens", 3)
}
