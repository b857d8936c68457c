package operator

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func TestTheAuditTrailHasWhoWhenWhatAndWhy(t *testing.T) {
	const rules = "{key: [account, ip], limit: 1, window: 1h}, {key: account, limit: 9, window: 1h}"
	f := newFleet(t, testSecret)
	in, began := f.start(rules), time.UnixMicro(f.now.Load())
	kai := Order{Values: values("account=kai"), Reason: "kai phoned"}
	_, err := in.Reset(t.Context(), "ana", kai, in.limiter)
	testkit.Must(t, err)
	f.pass(time.Minute)
	_, err = in.SetOverride(t.Context(), "ben", kai, 40, time.Hour)
	testkit.Must(t, err)
	f.pass(time.Minute)
	_, err = in.LiftOverride(t.Context(), "cat", order("account=kai"))
	testkit.Must(t, err)

	events, err := f.start(rules).desk.Audit(t.Context(), "p", 10)
	testkit.Must(t, err)
	var got string
	for _, e := range events {
		got += fmt.Sprintln(e.At.Sub(began).Round(time.Second), e.By, e.Action, e.Rules, e.Key, e.Limit, e.For, "-", e.Reason+".")
	}
	want := `2m0s cat lift [account] [{account kai}] 0 0s - .
1m0s ben override [account] [{account kai}] 40 1h0m0s - kai phoned.
0s ana reset [account+ip account] [{account kai}] 0 0s - kai phoned.
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestTheAuditTrailKeepsOnlyItsNewestEvents(t *testing.T) {
	in := newFleet(t, "").start("{key: user, limit: 1, window: 1h}")
	in.desk.maxEvents = 50
	var group sync.WaitGroup
	for range 30 {
		group.Go(func() { in.reset("user=early") })
	}
	group.Wait()
	stored, err := in.desk.readAudit(t.Context())
	if err != nil || len(stored) != 30 {
		t.Fatalf("30 resets at once left %d events and error %v", len(stored), err)
	}
	for i := range 100 {
		in.reset(fmt.Sprint("user=", i))
	}
	stored, err = in.desk.readAudit(t.Context())
	testkit.Must(t, err)
	events, err := in.desk.Audit(t.Context(), "", MaxEvents)
	if err != nil || len(stored) > 75 || len(events) != 50 || events[0].Key[0].Value != "99" || events[49].Key[0].Value != "50" {
		t.Errorf("%d events are stored, and the trail is %v with error %v", len(stored), events, err)
	}
}

func TestAProgramsResetsPushOutOnlyItsOwnEvents(t *testing.T) {
	in := newFleet(t, "").start("{key: user, limit: 1, window: 1h}")
	in.desk.maxEvents = 50
	reset := func(by, user, reason string) {
		_, err := in.Reset(t.Context(), by, Order{Values: values("user=" + user), Reason: reason}, in.limiter)
		testkit.Must(t, err)
	}
	in.set("user=spammer", 0, time.Hour)
	reset("ana", "kai", "ticket 4411")
	reset("ben", "kim", "")
	for i := range 100 {
		reset("ana", fmt.Sprint(i), "") // a program that shares her token
		reset("app", fmt.Sprint(i), fmt.Sprint("login ", i))
	}
	events, err := in.desk.Audit(t.Context(), "", MaxEvents)
	testkit.Must(t, err)
	var oldest string
	for _, e := range events[47:] {
		oldest += e.Key[0].Value + " "
	}
	if oldest != "kim kai spammer " || events[0].Reason != "login [user]" {
		t.Errorf("the trail is %v", events)
	}
}

func TestOnlyAFloodOfEventsPutsOffTrimming(t *testing.T) {
	for gap, want := range map[time.Duration]int{time.Millisecond: 2, time.Second: 10} {
		var trail auditTrail
		trims := 0
		for i := range int64(1000) {
			trim := trail.countEvent(1000, i*gap.Microseconds())
			if trim {
				trims++
			}
		}
		if trims != want {
			t.Errorf("1,000 events %v apart had %d trims, want %d", gap, trims, want)
		}
	}
}
