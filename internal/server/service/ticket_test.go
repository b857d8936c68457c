package service

import (
	"bytes"
	"encoding/base64"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/testutil/frozen"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// reserveTwice returns a policy in which kai has reserved 3 units and then 1, and
// the ticket for the 3.
func reserveTwice(t testing.TB) (p *Policy, ticket []byte) {
	logs := memory.New(1<<20, func() time.Time { return frozen.Start })
	t.Cleanup(func() { logs.Close() })
	logs.SetLastTicket(41)
	file, err := policy.Parse("policies.yaml", []byte("policies: {login: {rules: [{key: user, limit: 1000, window: 1h}]}}"))
	testkit.Must(t, err)
	s, err := New(t.Context(), Config{Storage: Storage{Store: logs}, Policies: file.Policies, TicketSecret: frozen.Secret, Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(t, err)
	p = s.Policies()[0]
	for _, cost := range []int{3, 1} {
		c := Call{Values: policy.Values{{Name: "user", Text: "kai"}}, Cost: cost, Task: rollcap.Task{Request: rollcap.Request{Reserve: true}}}
		testkit.Must(t, p.Decide(t.Context(), &c))
		if ticket == nil {
			ticket = p.AppendTicket(nil, c.Result.Reservation)
		}
	}
	return p, ticket
}

func TestFrozenTicketRefunds(t *testing.T) {
	p, ticket := reserveTwice(t)
	files := frozen.Load(t, "format1", func() frozen.Files { return frozen.Files{"ticket": ticket} })
	_, err := p.Refund(t.Context(), string(files["ticket"]))
	testkit.Must(t, err)
	frozen.ExpectLog(t, p.limiter, "user", "kai", []rollcap.Entry{{Units: 1, ExpiresIn: time.Hour}})
}

func FuzzOnlyTheTicketItselfIsTaken(f *testing.F) {
	p, _ := reserveTwice(f)
	ticket := string(frozen.Read(f, "testdata/format1")["ticket"])
	sealed, err := base64.RawURLEncoding.DecodeString(ticket)
	testkit.Must(f, err)
	for _, seed := range []string{ticket, ticket[1:], ticket[:20], ticket + "A", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		data, err := base64.RawURLEncoding.DecodeString(text)
		genuine := err == nil && bytes.Equal(data, sealed)
		if _, err := p.Refund(t.Context(), text); genuine && err != nil || !genuine && !errors.Is(err, errBadTicket) {
			t.Errorf("error %v for a ticket that is genuine: %t", err, genuine)
		}
	})
}
