//go:build unix

package server

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/sharedtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// configOn returns the configuration of one more instance on a shared store.
func configOn(t *testing.T, server sharedtest.Server) Config {
	config := newConfig(t)
	config.Store.URL = server.URL
	return config
}

func (s *site) awaitStatus(path string, status int) {
	s.t.Helper()
	eventually(s.t, path, func() bool { return s.get(path).status == status })
}

func TestTheServerStartsInAnOutageAndConnectsLater(t *testing.T) {
	t.Parallel()
	sharedtest.Each(t, func(t *testing.T, server sharedtest.Server) {
		config := configOn(t, server)
		writePolicies(t, config, `policies:
  strict: {rules: [{limit: 1, window: 1h}]}
  lenient: {on_store_failure: allow, rules: [{limit: 1, window: 1h}]}`)
		server.Stop()
		s := start(t, config)
		s.expect(s.get("/healthz"), 200)
		s.expect(s.get("/readyz"), 503)
		s.expect(s.get("/metrics"), 200, "rollcap_store_up 0")
		s.expect(s.post("strict/allow", `{}`), 503, "unavailable")
		s.expect(s.post("lenient/allow", `{}`), 200, `"degraded":true`)
		s.awaitLog("connection refused")

		server.Resume()
		s.awaitStatus("/readyz", 200)
		for _, policy := range []string{"strict", "lenient"} {
			s.expect(s.post(policy+"/allow", `{}`), 200)
			s.expect(s.post(policy+"/allow", `{}`), 429)
		}
		s.expect(s.get("/metrics"), 200, "rollcap_store_up 1", `rollcap_degraded_total{policy="lenient"} 1`)
	})
}

func TestAWrongStoreStopsTheStartHoweverLateItAnswers(t *testing.T) {
	t.Parallel()
	sharedtest.Each(t, func(t *testing.T, server sharedtest.Server) {
		const cause = "made without a secret"
		start(t, configOn(t, server)).stop()
		config := configOn(t, server)
		config.Store.Secret = []byte("0123456789abcdef")
		_, err := Open(t.Context(), config)
		expectCause(t, err, cause)

		server.Stop()
		s, err := Open(t.Context(), config)
		testkit.Must(t, err)
		server.Resume()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		expectCause(t, s.Run(ctx), cause)
	})
}

func TestALossOfDataIsLoggedAndCounted(t *testing.T) {
	t.Parallel()
	server := sharedtest.Redis(t)
	s := start(t, configOn(t, server))
	s.expect(s.post("one/allow", `{}`), 200)
	s.expect(s.get("/metrics"), 200, "rollcap_store_data_losses_total 0")
	server.Empty()
	s.awaitLog("lost")
	eventually(t, "the count", func() bool { return strings.Contains(s.get("/metrics").body, "rollcap_store_data_losses_total 1\n") })
}

func expectCause(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("got error %v, want one with %q", err, cause)
	}
}

// publicCipher is the one that anyone can make, since it comes from no secret.
func publicCipher(t *testing.T) cipher.AEAD {
	mac := hmac.New(sha256.New, nil)
	mac.Write([]byte("rollcap tickets"))
	block, err := aes.NewCipher(mac.Sum(nil))
	testkit.Must(t, err)
	gcm, err := cipher.NewGCMWithRandomNonce(block)
	testkit.Must(t, err)
	return gcm
}

func (s *site) reserve(policy, body string) (ticket string) {
	s.t.Helper()
	return decode[struct {
		Ticket string `json:"ticket"`
	}](s.t, s.expect(s.post(policy+"/reserve", body), 200)).Ticket
}

func (s *site) refund(policy, ticket string) httpReply {
	s.t.Helper()
	return s.post(policy+"/refund", `{"ticket": "`+ticket+`"}`)
}

func TestTicketsAreSealedWithoutASecret(t *testing.T) {
	t.Parallel()
	sharedtest.Each(t, func(t *testing.T, server sharedtest.Server) {
		first := start(t, configOn(t, server))
		ticket := first.reserve("reset", kai)
		sealed, err := base64.RawURLEncoding.DecodeString(ticket)
		testkit.Must(t, err)
		if data, err := publicCipher(t).Open(nil, nil, sealed, []byte("reset")); err == nil {
			t.Errorf("the ticket's holder can read %q", data)
		}
		second := start(t, configOn(t, server))
		second.expect(second.refund("reset", ticket), 200, `{"refunded":["ip","email"]}`)
		second.expect(second.refund("reset", ticket), 200, `{"refunded":[]}`)

		// Instances come to agree again after the store has lost the secret.
		server.Empty()
		third := start(t, configOn(t, server))
		eventually(t, "one secret", func() bool {
			return third.refund("one", first.reserveAfterReset("one")).status == 200
		})
	})
}

func (s *site) reserveAfterReset(policy string) (ticket string) {
	s.t.Helper()
	s.expect(s.post(policy+"/reset", `{"rules": ["all"]}`, bearer(adminToken)), 200)
	return s.reserve(policy, `{}`)
}

func TestATicketSealedUnderNoSecretStillRefunds(t *testing.T) {
	t.Parallel()
	server := sharedtest.Redis(t)
	l, err := rollcap.Open(t.Context(), rollcap.Config{Name: "one", Rules: []rollcap.Rule{{Name: "all", Limit: 1, Window: time.Hour}}, Store: server.Open(t)})
	testkit.Must(t, err)
	_, reservation, err := l.Reserve(t.Context(), "all")
	testkit.Must(t, err)
	data, err := reservation.MarshalBinary()
	testkit.Must(t, err)

	s := start(t, configOn(t, server))
	s.expect(s.post("one/allow", `{}`), 429)
	s.expect(s.refund("one", base64.RawURLEncoding.EncodeToString(publicCipher(t).Seal(nil, nil, data, []byte("one")))), 200, `["all"]`)
	s.expect(s.post("one/allow", `{}`), 200)
}

func TestAServerThatStartedInAnOutageCallsNoTicketFalse(t *testing.T) {
	t.Parallel()
	server := sharedtest.Postgres(t)
	ticket := start(t, configOn(t, server)).reserve("one", `{}`)
	server.Stop()
	s := start(t, configOn(t, server))
	s.expect(s.refund("one", ticket), 503, "unavailable")
	server.Resume()
	s.awaitStatus("/readyz", 200)
	s.expect(s.refund("one", ticket), 200, `["all"]`)
	s.expect(s.refund("one", ticket[4:]), 400, "ticket")
}

func TestAServerIsNotReadyMerelyForHavingConnected(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.StartReplica()
	eventually(t, "the replica's offset", func() bool { return !strings.Contains(primary.Info("slave0"), "offset=0,") })
	replica.Signal(syscall.SIGSTOP)
	config := newConfig(t)
	config.Store = StoreConfig{URL: primary.URL, Timeout: 500 * time.Millisecond}
	config.checkStoreEvery = time.Hour
	s := start(t, config)
	s.expect(s.get("/readyz"), 503)
	s.expect(s.post("one/allow", `{}`), 503)
}
