package httplimit_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/httplimit"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store/redisstore"
)

func banning(name string) rollcap.Rule {
	return rollcap.Rule{Name: name, Limit: 1, Window: time.Minute, Ban: &rollcap.Ban{Lengths: []time.Duration{time.Hour}}}
}

func TestABanIsInTheReply(t *testing.T) {
	s := newSite(t, banning("ip")).protect(nil, addr)
	s.get("/").is(200)
	s.get("/").is(429, "Retry-After: 3600").says(`"banned":true}`).problem()
	s.advance(10 * time.Minute) // The window has room again.
	s.get("/").is(429, "Retry-After: 3000", `RateLimit: "ip";a=0;w=3000;r=0;t=3000`).says(`"banned":true}`)
	s.advance(50 * time.Minute)
	s.get("/").is(200)
}

func TestTheBanOfAHiddenRuleIsHiddenToo(t *testing.T) {
	s := newSite(t, perHour("ip", 1), banning("user")).protect(nil, addr, httplimit.Query("user"))
	s.get("/?user=kai").is(200)
	if body := s.get("/?user=kai").is(429).body; strings.Contains(body, "banned") {
		t.Errorf("the reply tells of another's key: %s", body)
	}
}

func TestNoHeaderIsARequestID(t *testing.T) {
	s := newSite(t, hourly(1)).protect(nil, addr)
	for _, status := range []int{200, 429} {
		s.get("/?id=1", "Idempotency-Key: 1", "X-Request-Id: 1").is(status)
	}
}

func TestAFallbackGivesTrueHeadersAndTakesTrueCosts(t *testing.T) {
	redis := redistest.Start(t)
	logs, err := redisstore.Open(t.Context(), redis.URL, redisstore.Options{})
	testkit.Must(t, err)
	defer logs.Close()
	s := &site{t: t}
	s.limiter = s.open(rollcap.Config{Name: "p", Rules: []rollcap.Rule{perHour("tokens", 10)}, Store: logs, Fallback: newMemoryStore(t)})
	defer s.limiter.Close()
	redis.Kill()

	var log testkit.Buffer
	options := &httplimit.Options{Estimates: estimates{"tokens": guess}, XRateLimit: true, Logger: loggingTo(&log)}
	s.serve(s.guard(options, addr).Handler(http.HandlerFunc(reportUsed)))
	s.get("/?guess=1&used=8").is(200, `RateLimit: "tokens";a=9;w=3600;r=9;t=3600`)
	s.get("/?guess=3").is(429, "X-RateLimit-Remaining: 2")
	if text := log.String(); !strings.Contains(text, "in this process alone") || strings.Contains(text, "unjudged") {
		t.Errorf("the log should tell of local answers:\n%s", text)
	}
}
