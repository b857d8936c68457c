//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// Every request has a log of its own, which shows a second charge or a missing one, and
// shares another with a hundredth of the rest.
const (
	ledgerLimit    = 1_000_000
	ledgerAccounts = 100
	ledgerPolicies = `policies:
  before:
    repeat_window: 1h
    rules: [{key: request, limit: 1_000_000, window: 1h}, {key: account, limit: 1_000_000, window: 1h}]
  after:
    repeat_window: 1h
    rules: [{key: request, limit: 1_000_000, window: 1h, charge: after}, {key: account, limit: 1_000_000, window: 1h, charge: after}]`
)

func ledgerFields(request int) string {
	return fmt.Sprintf(`"fields": {"request": %d, "account": %d}`, request, request%ledgerAccounts)
}

func ledgerRequest(request, cost int) string {
	return fmt.Sprintf(`{%s, "cost": %d, "id": "request %d"}`, ledgerFields(request), cost, request)
}

// expectRecorded checks that a policy has exactly these costs, one for each request.
func (f *fleet) expectRecorded(policy string, costs []int) {
	f.t.Helper()
	var totals [ledgerAccounts]int
	for request, cost := range costs {
		totals[request%ledgerAccounts] += cost
	}
	wrong := 0
	for first := 0; first < len(costs); first += ledgerAccounts {
		var peeks []string
		for request := first; request < first+ledgerAccounts; request++ {
			peeks = append(peeks, `{"peek": true, "explain": true, `+ledgerFields(request)+`}`)
		}
		results := f.expect(200, first, policy+"/batch", `{"requests": [`+strings.Join(peeks, ",")+`]}`).Results
		for account := range totals {
			rules, cost := results[account].Rules, costs[first+account]
			if len(rules) == 2 && rules[0].Remaining == ledgerLimit-cost && rules[1].Remaining == ledgerLimit-totals[account] {
				continue
			}
			wrong++
			if wrong <= 5 {
				f.t.Errorf("in policy %s, request %d leaves %v of %d, want it to have cost %d and its account %d", policy, first+account, rules, ledgerLimit, cost, totals[account])
			}
		}
	}
}

func TestRetriesUnderOneIDAreChargedOnce(t *testing.T) {
	eachFleet(t, ledgerPolicies, func(f *fleet) {
		requests, kills := testkit.Size(600, 4000), testkit.Size(2, 20)
		before, after := make([]int, requests), make([]int, requests)
		var repeats atomic.Int64
		f.loseReplies()
		f.sendWhileKilling(requests, kills, func(request int) {
			path := []string{"before/allow", "before/reserve", "after/charge"}[request%3]
			costs := [][]int{before, before, after}[request%3]
			costs[request] = 1 + request%7
			if f.expect(200, request, path, ledgerRequest(request, costs[request])).Repeated {
				repeats.Add(1)
			}
		})
		f.t.Logf("%d requests, %d kills, %d replies lost, %d answered as repeats", requests, kills, f.lostReplies(), repeats.Load())
		if repeats.Load() == 0 {
			f.t.Error("no request was repeated, so nothing was shown")
		}
		f.expectRecorded("before", before)
		f.expectRecorded("after", after)
	}, shortTimeout)
}

func TestTrueCostsAboveTheirEstimatesTotalExactly(t *testing.T) {
	eachFleet(t, ledgerPolicies, func(f *fleet) {
		const estimate = 10
		costs, kills := make([]int, testkit.Size(300, 1000)), testkit.Size(1, 4)
		random, total := rand.New(rand.NewPCG(2, 0)), 0
		for request := range costs {
			costs[request] = estimate + 1 + random.IntN(2000)
			total += costs[request]
		}
		f.loseReplies()
		f.sendWhileKilling(len(costs), kills, func(request int) {
			ticket := f.expect(200, request, "before/reserve", ledgerRequest(request, estimate)).Ticket
			f.expect(200, request+1, "before/settle", fmt.Sprintf(`{"ticket": %q, "cost": %d}`, ticket, costs[request]))
		})
		f.t.Logf("%d requests with true costs of %d, %d kills, %d replies lost", len(costs), total, kills, f.lostReplies())
		f.expectRecorded("before", costs)
	}, shortTimeout)
}

func TestTheWaitOfAKeyInDebtIsExact(t *testing.T) {
	const policies = `policies:
  hour: {rules: [{limit: 1000, window: 1h}]}
  second: {rules: [{limit: 1000, window: 1s}]}`
	eachFleet(t, policies, func(f *fleet) {
		costs, used := []int{900, 700, 20, 400, 150, 11, 300, 90}, 0
		var tickets []string
		for turn := range costs {
			tickets = append(tickets, f.expect(200, turn, "hour/reserve", `{"cost": 10}`).Ticket)
		}
		// A true cost is recorded between the sending of its settle and the answer.
		var sent, answered []time.Time
		for i, cost := range costs {
			time.Sleep(50 * time.Millisecond)
			sent = append(sent, time.Now())
			f.expect(200, i+1, "hour/settle", fmt.Sprintf(`{"ticket": %q, "cost": %d}`, tickets[i], cost))
			answered = append(answered, time.Now())
			used += cost
		}
		// Each entry sets the wait of the costs that first fit once it has left.
		for i, cost := range costs {
			least, most := max(1000-used+1, 1), 1000-used+cost
			used -= cost
			if most < 1 {
				continue
			}
			for _, asked := range []int{least, most} {
				const rounding = 2 * time.Millisecond
				longest := time.Hour - time.Since(answered[i]) + rounding
				r := f.expect(429, i, "hour/allow", fmt.Sprintf(`{"cost": %d}`, asked))
				shortest := time.Hour - time.Since(sent[i]) - rounding
				if wait := r.wait(); wait < shortest || wait > longest || *r.Remaining != 0 {
					f.t.Errorf("a cost of %d waits %v with %d remaining, want %v to %v and none", asked, wait, *r.Remaining, shortest, longest)
				}
			}
		}

		ticket := f.expect(200, 0, "second/reserve", `{"cost": 10}`).Ticket
		f.expect(200, 1, "second/settle", `{"ticket": "`+ticket+`", "cost": 5000}`)
		time.Sleep(f.call(0, "second/peek", `{"cost": 1000}`).wait())
		f.expect(200, 1, "second/allow", `{"cost": 1000}`)
	})
}

func (a answer) wait() time.Duration { return time.Duration(*a.RetryAfterMS) * time.Millisecond }

func TestIDsAndBansOutliveAKill(t *testing.T) {
	const policies = `policies:
  retried: {repeat_window: 1h, rules: [{limit: 100, window: 1h}]}
  banned: {rules: [{limit: 1, window: 1h, ban: 1d}]}
  warned: {rules: [{limit: 1, window: 1h, ban: [1ms, 1d]}]}`
	eachFleet(t, policies, func(f *fleet) {
		ticket := f.expect(200, 0, "retried/reserve", `{"id": "a"}`).Ticket
		settle := `{"ticket": "` + ticket + `", "cost": 7}`
		f.expect(200, 0, "retried/settle", settle)
		for _, policy := range []string{"banned", "warned"} {
			f.expect(200, 0, policy+"/allow", `{}`)
			f.expect(429, 0, policy+"/allow", `{}`)
		}
		for _, in := range f.instances {
			in.Kill()
		}
		if f.restartStore != nil {
			f.restartStore()
		}
		for _, in := range f.instances {
			in.served = in.start()
		}

		if r := f.expect(200, 1, "retried/reserve", `{"id": "a"}`); !r.Repeated || r.Ticket != ticket || *r.Remaining != 93 {
			f.t.Errorf("the retry got %s, want a repeat with its ticket and 93 remaining", r.body)
		}
		if r := f.expect(200, 1, "retried/settle", settle); !r.Repeated {
			f.t.Error("the settle was made again")
		}
		// A peek starts no ban, and only a key with a history gets the second length.
		for _, r := range []fleetReply{f.expect(200, 1, "banned/peek", `{}`), f.expect(429, 1, "warned/allow", `{}`)} {
			if !r.Banned || r.wait() <= time.Hour {
				f.t.Errorf("got %s, want a day's ban", r.body)
			}
		}
	})
}
