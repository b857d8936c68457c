//go:build linux

package integration_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// What the callers count. A run that lacks one of these proves too little.
const (
	bansHeld    = "bans that held"
	totalsExact = "exact totals after duplicates"
	refunds     = "refunds"
	settles     = "settles"
	charges     = "charges"
	retries     = "retries"
)

const (
	planAccount  = "acme"
	crowdSize    = 40
	ledgerLimit  = 1000
	ledgerWindow = 20 * time.Second
)

var (
	gameLimits = []int{20, 12}     // by reloads
	planLimits = []int{6, 3, 0, 9} // by overrides
	banLengths = []time.Duration{2 * time.Second, 3 * time.Second}

	userRule   = &soakRule{policy: "play", name: "user", window: 3 * time.Second, limits: []int{3}}
	gameRule   = &soakRule{policy: "play", name: "game", window: 3 * time.Second, limits: gameLimits}
	planRule   = &soakRule{policy: "plan", name: "account", window: time.Second, limits: planLimits}
	feedRule   = &soakRule{policy: "feed", name: "all", window: 10 * time.Second, limits: []int{140}} // a long log in every store
	dayRule    = &soakRule{policy: "day", name: "all", window: 24 * time.Hour, limits: []int{5}}      // full through every event
	tokensRule = &soakRule{policy: "tokens", name: "account", window: 3 * time.Second, limits: []int{20}}
	usageRule  = &soakRule{policy: "usage", name: "account", window: 3 * time.Second, limits: []int{10}, chargeAfter: true}
	loginRule  = &soakRule{policy: "login", name: "account", window: time.Second, limits: []int{3}}
	soakRules  = []*soakRule{userRule, gameRule, planRule, feedRule, dayRule, tokensRule, usageRule, loginRule}
)

// soakPolicies returns the file after some edits. Each changes a limit and a window.
func soakPolicies(edit int) string {
	rate := func(rule *soakRule) string { return fmt.Sprintf("limit: %d, window: %v", rule.limits[0], rule.window) }
	ledgerRate := fmt.Sprintf("limit: %d, window: %v", ledgerLimit, ledgerWindow+time.Duration(edit%2)*5*time.Second)
	gameRate := fmt.Sprintf("limit: %d, window: %v", gameLimits[edit%len(gameLimits)], gameRule.window)
	return `policies:
  play: {repeat_window: 10s, rules: [{key: user, ` + rate(userRule) + `}, {key: game, ` + gameRate + `}]}
  plan: {repeat_window: 10s, rules: [{key: account, ` + rate(planRule) + `}]}
  feed: {repeat_window: 10s, rules: [{` + rate(feedRule) + `}]}
  day: {repeat_window: 10s, rules: [{` + rate(dayRule) + `}]}
  crowd: {repeat_window: 5s, rules: [{key: user, limit: 5, window: 5s}]}
  tokens: {repeat_window: 10s, rules: [{key: account, ` + rate(tokensRule) + `}]}
  usage: {repeat_window: 10s, rules: [{key: account, charge: after, ` + rate(usageRule) + `}]}
  login: {rules: [{key: account, ` + rate(loginRule) + fmt.Sprintf(", ban: [%v, %v]", banLengths[0], banLengths[1]) + `, remember: 20s}]}
  ledger:
    repeat_window: ` + ledgerWindow.String() + `
    rules:
      - {key: account, ` + ledgerRate + `}
      - {key: project, ` + ledgerRate + `}
      - {name: bytes, key: account, cost: bytes, charge: after, ` + ledgerRate + `}
`
}

// soakCallers has what each caller does over and over.
var soakCallers = []func(*soakCaller){
	(*soakCaller).play, (*soakCaller).play, (*soakCaller).play,
	(*soakCaller).usePlan, (*soakCaller).readFeed, (*soakCaller).readFeed, (*soakCaller).useDay, (*soakCaller).bringCrowd,
	(*soakCaller).spendTokens, (*soakCaller).spendTokens, (*soakCaller).useAndPay,
	(*soakCaller).guessPasswords, (*soakCaller).keepLedger, (*soakCaller).keepLedger,
}

type soakCaller struct {
	*soakClient
	ctx    context.Context
	random *rand.Rand
}

// pause waits for about a length of time, so that the callers do not fall into step.
func (c *soakCaller) pause(about time.Duration) {
	time.Sleep(about/2 + time.Duration(c.random.Int64N(int64(about))))
}

func (c *soakCaller) newName() string { return strconv.FormatUint(c.random.Uint64(), 36) }

func (c *soakCaller) oneOfTwo() string { return strconv.Itoa(c.random.IntN(2)) }

// ask asks for an admission in the rules of one policy, and records it. Half of its
// requests have an id and are retried.
func (c *soakCaller) ask(call string, fields fieldValues, cost int, rules ...*soakRule) (reply soakReply, entries []*entry) {
	path, request := rules[0].policy+"/"+call, soakRequest{Fields: fields, Cost: &cost}
	if c.random.IntN(2) == 0 {
		request.ID = c.newName()
		reply = c.insist(c.ctx, path, request)
	} else {
		reply = c.try(c.ctx, path, request)
	}
	if !reply.Allowed {
		return reply, nil
	}
	for _, rule := range rules {
		e := entry{span: reply.span, units: cost}
		if rule.chargeAfter {
			e.units = 0
		}
		entries = append(entries, c.record.add(rule, fields[rule.name], e))
	}
	return reply, entries
}

// pay records a true cost by a settle or a charge.
func (c *soakCaller) pay(call string, request soakRequest, rule *soakRule, key string) {
	reply := c.insist(c.ctx, rule.policy+"/"+call, request)
	if reply.status == http.StatusOK {
		c.record.add(rule, key, entry{span: reply.span, units: *request.Cost, trueCost: true})
		c.record.count(call + "s")
	}
}

func (c *soakCaller) refund(policy, ticket string, entries ...*entry) {
	c.record.release(entries...)
	reply := c.insist(c.ctx, policy+"/refund", soakRequest{Ticket: ticket})
	if reply.status == http.StatusOK {
		c.record.count(refunds)
	}
}

// play has a few regulars overrun their own limits, and ever new users overrun the games'.
func (c *soakCaller) play() {
	c.pause(80 * time.Millisecond)
	fields := fieldValues{"user": c.oneOfTwo(), "game": c.oneOfTwo()}
	if c.random.IntN(2) == 0 {
		fields["user"] = c.newName()
	}
	if c.random.IntN(4) > 0 {
		c.ask("allow", fields, 1, userRule, gameRule)
		return
	}
	reply, entries := c.ask("reserve", fields, 1, userRule, gameRule)
	if reply.Allowed && c.random.IntN(2) == 0 {
		c.refund("play", reply.Ticket, entries...)
	}
}

func (c *soakCaller) usePlan() {
	c.pause(60 * time.Millisecond)
	c.ask("allow", fieldValues{"account": planAccount}, 1, planRule)
}

// readFeed fills its log at once the first time. At its usual pace, a slow machine may never
// fill it within a window.
func (c *soakCaller) readFeed() {
	reply, _ := c.ask("allow", nil, 1, feedRule)
	if !reply.Allowed || c.record.now() > feedRule.window {
		c.pause(60 * time.Millisecond)
	}
}

func (c *soakCaller) useDay() {
	c.pause(300 * time.Millisecond)
	c.ask("allow", nil, 1, dayRule)
}

// bringCrowd sends keys and ids that never come again, which the store must reclaim.
func (c *soakCaller) bringCrowd() {
	c.pause(250 * time.Millisecond)
	requests := make([]soakRequest, crowdSize)
	for i := range requests {
		requests[i] = soakRequest{Fields: fieldValues{"user": c.newName()}, ID: c.newName()}
	}
	for _, result := range c.try(c.ctx, "crowd/batch", soakRequest{Requests: requests}).Results {
		if result.Allowed {
			c.record.count("keys used once")
		}
	}
}

func (c *soakCaller) spendTokens() {
	c.pause(100 * time.Millisecond)
	account := c.oneOfTwo()
	reply, entries := c.ask("reserve", fieldValues{"account": account}, 1+c.random.IntN(3), tokensRule)
	if !reply.Allowed {
		return
	}
	c.pause(40 * time.Millisecond)
	if c.random.IntN(4) == 0 {
		c.refund("tokens", reply.Ticket, entries...)
		return
	}
	c.record.release(entries...)
	c.pay("settle", soakRequest{Ticket: reply.Ticket, Cost: new(c.random.IntN(7))}, tokensRule, account)
}

func (c *soakCaller) useAndPay() {
	c.pause(100 * time.Millisecond)
	fields := fieldValues{"account": c.oneOfTwo()}
	reply, _ := c.ask("allow", fields, 1, usageRule)
	if reply.Allowed {
		c.pay("charge", soakRequest{Fields: fields, Cost: new(1 + c.random.IntN(3)), ID: c.newName()}, usageRule, fields["account"])
	}
}

// guessPasswords earns each ban in turn on a new account, and keeps trying through it.
func (c *soakCaller) guessPasswords() {
	fields := fieldValues{"account": c.newName()}
	var story string
	guess := func() soakReply {
		reply := c.try(c.ctx, "login/allow", soakRequest{Fields: fields})
		story += "\n" + reply.String()
		if reply.Allowed {
			c.record.add(loginRule, fields["account"], entry{span: reply.span, units: 1})
		}
		return reply
	}
	began := c.record.now()
	for _, length := range banLengths {
		ban := guess()
		for ban.Allowed {
			ban = guess()
		}
		if ban.failed() || c.record.mayHaveForgotten(began) || ban.answered-began > 15*time.Second {
			c.pause(200 * time.Millisecond)
			return // which ban is next is unknown
		}
		if !ban.Banned {
			c.record.count("refusals without a ban") // a cluster can fail between the two
			return
		}
		// A call that had timed out may have started the ban a little earlier.
		wait := time.Duration(ban.RetryAfterMS) * time.Millisecond
		if wait > length || wait <= length-time.Second {
			c.record.addFault("a ban lasts %v, want %v, after:%s", wait, length, story)
			return
		}
		next := ban
		for !next.Allowed && c.ctx.Err() == nil {
			c.pause(200 * time.Millisecond)
			next = guess()
		}
		if !next.Allowed || c.record.mayHaveForgotten(began) {
			return
		}
		if next.answered < ban.sent+wait-clockSlack {
			c.record.addFault("a ban of %v ended early, after:%s", length, story)
			return
		}
		c.record.count(bansHeld)
	}
}

// keepLedger sends each kind of call to new keys several times over, and then expects
// their logs to hold each cost exactly once.
func (c *soakCaller) keepLedger() {
	began := c.record.now()
	fields := fieldValues{"account": c.newName(), "project": c.newName()}
	var story string
	// duplicate sends two copies of a call at once, and a third afterwards.
	duplicate := func(call string, request soakRequest) soakReply {
		c.pause(300 * time.Millisecond)
		var replies [3]soakReply
		var racer sync.WaitGroup
		racer.Go(func() { replies[0] = c.insist(c.ctx, "ledger/"+call, request) })
		replies[1] = c.insist(c.ctx, "ledger/"+call, request)
		racer.Wait()
		replies[2] = c.insist(c.ctx, "ledger/"+call, request)
		for _, reply := range replies {
			story += fmt.Sprintf("\n%s of %v", call, reply)
			replies[0].retried = replies[0].retried || reply.retried
		}
		return replies[0]
	}

	// The costs are powers of two, so that a wrong total tells which was miscounted.
	duplicate("allow", soakRequest{Fields: fields, Cost: new(1), ID: c.newName()})
	estimate := duplicate("reserve", soakRequest{Fields: fields, Cost: new(4), ID: c.newName()})
	duplicate("settle", soakRequest{Ticket: estimate.Ticket, Cost: new(16)})
	total := 1 + 16
	unwanted := duplicate("reserve", soakRequest{Fields: fields, Cost: new(64), ID: c.newName()})
	if unwanted.retried {
		total += 64 // a copy that arrived after a refund would rightly be charged
	} else {
		duplicate("refund", soakRequest{Ticket: unwanted.Ticket})
	}
	duplicate("charge", soakRequest{Fields: fieldValues{"account": fields["account"], "bytes": "256"}, ID: c.newName()})

	peek := c.insist(c.ctx, "ledger/peek", soakRequest{Fields: fields, Explain: true})
	if peek.failed() || peek.answered-began > ledgerWindow-clockSlack || c.record.mayHaveForgotten(began) {
		return
	}
	used := map[string]int{}
	for _, rule := range peek.Rules {
		used[rule.Name] = ledgerLimit - rule.Remaining
	}
	if used["account"] != total || used["project"] != total || used["bytes"] != 256 {
		c.record.addFault("the ledger's logs hold %v, want %d and 256 bytes, after:%s", used, total, story)
		return
	}
	c.record.count(totalsExact)
}
