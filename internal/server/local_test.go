//go:build unix

package server

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/sharedtest"
)

const localPolicies = `policies:
  login: {on_store_failure: local, rules: [{key: user, limit: 2, window: 1h, ban: 2h}]}
  after: {on_store_failure: local, rules: [{limit: 10, window: 1h, charge: after}]}
  lenient: {on_store_failure: allow, rules: [{limit: 1, window: 1h}]}
`

func localConfig(t *testing.T, server sharedtest.Server) Config {
	config := configOn(t, server)
	writePolicies(t, config, localPolicies)
	return config
}

func TestAServerThatStartsInAnOutageJudgesLocally(t *testing.T) {
	t.Parallel()
	sharedtest.Each(t, func(t *testing.T, server sharedtest.Server) {
		const guess, retry = `{"fields": {"user": "kai"}}`, `{"fields": {"user": "kai"}, "id": "a"}`
		config := localConfig(t, server)
		server.Stop()
		s := start(t, config)
		s.expect(s.get("/readyz"), 200)
		s.expectBody(s.post("login/allow", retry), `{"allowed":true,"remaining":1,"retry_after_ms":0,"refused_by":[],"degraded":true}`)
		s.expect(s.post("login/allow", retry), 200, `"remaining":1,`, `"repeated":true,"degraded":true`)
		s.expectBody(s.settle("login", s.reserve("login", guess), `"cost": 5`), `{"settled":["user"],"repeated":false,"degraded":true}`)
		s.expect(s.post("login/allow", guess), 429, `"retry_after_ms":7200000,`, `"banned":true,"degraded":true`)
		s.expect(s.post("after/charge", `{"cost": 11}`), 200, `"remaining":0,`, `"degraded":true`)
		s.expect(s.post("after/allow", `{}`), 429)
		s.expectCounts("login", map[string]int{"local": 5, "degraded": 0, "allowed": 2, "refused": 1, "failed": 0})
		s.expectCounts("after", map[string]int{"local": 2, "charged": 1})
		if log := s.log.String(); strings.Contains(log, "unjudged") || !strings.Contains(log, "judged locally") {
			t.Errorf("the log is:\n%s", log)
		}
		unjudged := s.reserve("lenient", `{}`)
		s.expect(s.post("lenient/allow", `{}`), 200, `"remaining":null,`, `"degraded":true`)
		s.expectCounts("lenient", map[string]int{"local": 0, "degraded": 2})

		// The local table outlives a reload, and one strict policy makes the server unready.
		writePolicies(t, config, localPolicies+"  strict: {rules: [{limit: 1, window: 1h}]}")
		s.awaitLog("policies reloaded")
		s.expect(s.post("login/allow", guess), 429, `"banned":true`)
		s.expect(s.get("/readyz"), 503)

		server.Resume()
		s.awaitStatus("/readyz", 200)
		eventually(t, "the store's answer", func() bool { return !strings.Contains(s.post("login/peek", guess).body, "degraded") })
		s.expectBody(s.post("login/allow", guess), `{"allowed":true,"remaining":1,"retry_after_ms":0,"refused_by":[]}`)
		other := start(t, localConfig(t, server))
		other.expectBody(other.refund("lenient", unjudged), `{"refunded":[]}`)
		other.expect(other.settle("lenient", unjudged, `"cost": 1`), 400, "nothing was settled")

		// A second outage gives no key the limit yet again.
		server.Stop()
		s.expect(s.post("login/allow", guess), 429, `"degraded":true`)
	})
}

func startInAnOutage(t *testing.T, fallbackBytes int64) *site {
	t.Parallel()
	server := sharedtest.Redis(t)
	config := localConfig(t, server)
	config.Memory.Fallback = fallbackBytes
	server.Stop()
	return start(t, config)
}

func TestALocalTicketHidesItsKeysBeforeTheSecretHasCome(t *testing.T) {
	s := startInAnOutage(t, 1<<20)
	ticket := s.reserve("login", `{"fields": {"user": "kai"}}`)
	sealed, _ := base64.RawURLEncoding.DecodeString(ticket)
	if data, err := publicCipher(t).Open(nil, nil, sealed, []byte("login")); err == nil {
		t.Errorf("the ticket's holder can read %q", data)
	}
	s.expectBody(s.refund("login", ticket), `{"refunded":["user"]}`)
}

func TestABatchJudgedLocallyKeepsItsOrder(t *testing.T) {
	s := startInAnOutage(t, 1<<20)
	var items, want []string
	for i := range 200 {
		for _, turn := range []struct{ id, result string }{
			{"a", `1,"retry_after_ms":0,"refused_by":[]`}, {"b", `0,"retry_after_ms":0,"refused_by":[]`}, {"b", `0,"retry_after_ms":0,"refused_by":[],"repeated":true`},
		} {
			items = append(items, fmt.Sprintf(`{"fields": {"user": %d}, "id": %q}`, i, turn.id))
			want = append(want, `{"allowed":true,"remaining":`+turn.result+`,"degraded":true}`)
		}
	}
	s.expectBody(s.post("login/batch", `{"requests": [`+strings.Join(items, ",")+`]}`), `{"results":[`+strings.Join(want, ",")+`]}`)
}

func TestAFullLocalTableAdmitsNoNewKeyAndForgetsNone(t *testing.T) {
	const capBytes = 256 << 10
	s := startInAnOutage(t, capBytes)
	s.expect(s.post("login/allow", `{"fields": {"user": "kai"}, "cost": 2}`), 200)
	var last httpReply
	for batch := range 20 {
		var items []string
		for i := range 1000 {
			items = append(items, fmt.Sprintf(`{"fields": {"user": %d}}`, batch*1000+i))
		}
		last = s.post("login/batch", `{"requests": [`+strings.Join(items, ",")+`]}`)
	}
	s.expect(last, 200, "the store is full")
	s.expect(s.post("login/allow", `{"fields": {"user": "kai"}}`), 429)
	if bytes := s.fallback.Bytes(); bytes > capBytes {
		t.Errorf("the table has %d bytes, want at most %d", bytes, capBytes)
	}
	s.expect(s.get("/metrics"), 200, "rollcap_local_memory_bytes "+fmt.Sprint(s.fallback.Bytes()))
}

func TestReadinessDoesNotWaitForAStoreThatNoPolicyNeeds(t *testing.T) {
	s := startInAnOutage(t, 1<<20)
	s.readiness.lock <- struct{}{} // as a check of a frozen store holds it
	defer func() { <-s.readiness.lock }()
	s.client.Timeout = time.Minute
	s.expect(s.get("/readyz"), 200)
}
