package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/wneessen/go-mail"
)

func TestATokenExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAccounts([]string{known})
		_, token, _ := a.issueToken(known)
		time.Sleep(linkLifetime - time.Nanosecond)
		if !a.isLive(token) {
			t.Fatal("expired early")
		}
		time.Sleep(time.Nanosecond)
		if _, _, err := a.resetPassword(token, newPassword); !errors.Is(err, errDeadToken) {
			t.Fatalf("an expired token gave %v", err)
		}
		a.issueToken(known)
		if len(a.grants) != 1 {
			t.Errorf("%d grants are kept, want only the live one", len(a.grants))
		}
	})
}

func TestAFullOutboxDropsMailAndStillDrains(t *testing.T) {
	busy, resume := make(chan struct{}), make(chan struct{})
	delivered := 0
	o := newOutbox(func(context.Context, message) error { delivered++; return nil })
	o.post(func() (message, bool) { close(busy); <-resume; return message{}, false })
	<-busy
	for range outboxCapacity + 1 {
		o.post(func() (message, bool) { return message{}, true })
	}

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	if o.drain(ended) == nil {
		t.Error("a stuck outbox claims to be drained")
	}
	close(resume)
	if err := o.drain(t.Context()); err != nil || delivered != outboxCapacity {
		t.Errorf("delivered %d, want %d; error %v", delivered, outboxCapacity, err)
	}
}

func TestMailThatIsPutOffIsRetriedWithoutHoldingUpOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, tries := time.Now(), map[string][]time.Duration{}
		o := newOutbox(func(_ context.Context, m message) error {
			tries[m.To] = append(tries[m.To], time.Since(began))
			switch {
			case m.To == "rejected":
				return errors.New("no such mailbox")
			case m.To == "always later", m.To == "twice later" && len(tries[m.To]) <= 2:
				return errTryLater
			}
			return nil
		})
		defer close(o.drafts)
		for _, to := range []string{"always later", "twice later", "rejected", "accepted"} {
			o.post(func() (message, bool) { return message{To: to}, true })
		}
		time.Sleep(24 * time.Hour)
		synctest.Wait()
		got := fmt.Sprint(tries["twice later"], tries["rejected"], tries["accepted"])
		always := tries["always later"]
		if got != "[0s 1s 6s] [0s] [0s]" || len(always) != 1+len(retryDelays) || slices.Max(always) >= linkLifetime {
			t.Errorf("tried at %v", tries)
		}
	})
}

func TestTLSIsRequiredExceptToLoopback(t *testing.T) {
	for server, want := range map[string]mail.TLSPolicy{
		"smtp.mail.test:587":     mail.TLSMandatory,
		"localhost.mail.test:25": mail.TLSMandatory,
		"192.0.2.1:25":           mail.TLSMandatory,
		"localhost:1025":         mail.NoTLS,
		"[::1]:1025":             mail.NoTLS,
	} {
		r, err := newRelay(smtpConfig{server: server, from: known}) // This does not connect.
		if err != nil {
			t.Fatal(err)
		}
		got := r.client.TLSPolicy()
		if got != want.String() {
			t.Errorf("%s: %s, want %s", server, got, want)
		}
	}
}

func TestUnsafeOrBrokenSettingsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"-url https://bank.test":                "needs -smtp",
		"-trusted-proxy 127.0.0.1/32":           "needs -smtp",
		"-url bank.test":                        "-url must be",
		"-url http://localhost/bank":            "-url must be",
		"-smtp localhost":                       "HOST:PORT",
		"-smtp localhost:25 -from bad":          "-from",
		"-smtp-security tls":                    "needs -smtp",
		"-smtp localhost:25 -smtp-security ssl": "starttls or tls",
		"-window 0s":                            "window",
		"8080":                                  "unexpected argument",
	} {
		cfg, err := parseConfig(strings.Fields(args))
		if err == nil {
			_, err = newSite(cfg)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
