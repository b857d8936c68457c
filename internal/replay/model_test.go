package replay

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

// The model judges by the definition, with none of replay's or the limiter's code.

type modelRequest struct {
	line      int
	micros    int64
	cost      int
	client    int // in modelClients
	uncounted bool
	fields    map[string]string
}

// A modelClaim is what a request asks of a rule. Its cost is that in the rule.
type modelClaim struct {
	modelRequest
	key        string
	limit      int
	otherLimit bool
}

func (r modelRequest) claim(rule *policy.Rule) (c modelClaim, applies bool) {
	if !r.meetsConditions(rule) {
		return c, false
	}
	c.modelRequest = r
	c.key, applies = r.key(rule)
	if text := r.fields[rule.CostField]; rule.CostField != "" {
		c.cost, _ = strconv.Atoi(text)
		applies = applies && (text != "" || rule.Optional || rule.ChargeAfter)
	}
	c.limit, c.otherLimit = r.otherLimit(rule, c.key)
	if !c.otherLimit {
		c.limit = rule.Limit
	}
	return c, applies
}

type modelDecision struct {
	Line        int      `json:"line"`
	Allowed     bool     `json:"allowed"`
	Remaining   *int     `json:"remaining"`
	Wait        *int64   `json:"retry_after_ms"`
	RefusedBy   []string `json:"refused_by"`
	WouldRefuse []string `json:"would_refuse,omitempty"`
	Banned      bool     `json:"banned,omitempty"`
	Uncounted   bool     `json:"uncounted,omitempty"`

	// These name the rules that start a ban, and those whose ban was in force.
	bansStarted, bansMet []string
}

func (d modelDecision) blames(rule *policy.Rule) bool {
	return slices.Contains(d.RefusedBy, rule.Name) || slices.Contains(d.WouldRefuse, rule.Name)
}

func spentAt(entries []modelClaim, now int64, rule *policy.Rule) (cost int, first int64) {
	for _, e := range slices.Backward(entries) {
		if e.micros <= now-rule.Window.Microseconds() {
			break
		}
		cost, first = cost+e.cost, e.micros
	}
	return cost, first
}

// A modelLog is one key's state under one rule.
type modelLog struct {
	rule             *policy.Rule
	entries          []modelClaim
	bans             int
	banStart, banEnd int64
}

// fitsAt returns the first time from now at which a cost, no larger than the limit, fits.
func (l *modelLog) fitsAt(now int64, cost, limit int) int64 {
	for {
		spent, first := spentAt(l.entries, now, l.rule)
		if spent+cost <= limit {
			return now
		}
		now = first + l.rule.Window.Microseconds()
	}
}

func (l *modelLog) startBan(now int64) {
	lengths := l.rule.Ban.Lengths
	remember := cmp.Or(l.rule.Ban.Remember, slices.Max(lengths)+24*time.Hour)
	if now-l.banStart >= remember.Microseconds() {
		l.bans = 0
	}
	l.banStart, l.banEnd = now, now+lengths[min(l.bans, len(lengths)-1)].Microseconds()
	l.bans++
}

// A modelVerdict is one rule's judgement of a request.
type modelVerdict struct {
	log         *modelLog
	claim       modelClaim
	room, spend int
	fitsAt      int64
	never       bool
}

type model struct {
	rules []policy.Rule
	logs  map[[2]string]*modelLog
	// reserves says that each request is a reservation, which needs room even at no cost.
	reserves bool
}

func (m *model) verdicts(r modelRequest) (verdicts []modelVerdict) {
	for i := range m.rules {
		rule := &m.rules[i]
		c, applies := r.claim(rule)
		if !applies || c.limit == rollcap.Unlimited || c.cost == 0 && c.limit != 0 && !rule.ChargeAfter && !m.reserves {
			continue
		}
		name := [2]string{rule.Name, c.key}
		m.logs[name] = cmp.Or(m.logs[name], &modelLog{rule: rule})
		v := modelVerdict{log: m.logs[name], claim: c, spend: c.cost}
		if rule.ChargeAfter {
			v.spend = 0
		}
		spent, _ := spentAt(v.log.entries, r.micros, rule)
		v.room, v.never = max(c.limit-spent, 0), max(v.spend, 1) > c.limit
		if !v.never {
			v.fitsAt = v.log.fitsAt(r.micros, max(v.spend, 1), c.limit)
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}

func (m *model) decide(r modelRequest) modelDecision {
	d, verdicts := modelDecision{Line: r.line, RefusedBy: []string{}, Uncounted: r.uncounted}, m.verdicts(r)
	never := slices.ContainsFunc(verdicts, func(v modelVerdict) bool { return v.never && !v.log.rule.Shadow })
	before, after, fitsAt := rollcap.Unlimited, rollcap.Unlimited, r.micros
	for _, v := range verdicts {
		rule, fits := v.log.rule, v.fitsAt == r.micros
		if rule.Shadow {
			if !fits {
				d.WouldRefuse = append(d.WouldRefuse, rule.Name)
			}
			continue
		}
		if v.log.banEnd > r.micros {
			d.bansMet = append(d.bansMet, rule.Name)
		} else if rule.Ban != nil && !fits && !never {
			v.log.startBan(r.micros)
			d.bansStarted = append(d.bansStarted, rule.Name)
		}
		if v.log.banEnd > r.micros {
			d.Banned, fits, v.room = true, false, 0
		}
		if !fits {
			d.RefusedBy = append(d.RefusedBy, rule.Name)
		}
		before, after, fitsAt = min(before, v.room), min(after, v.room-v.spend), max(fitsAt, v.fitsAt, v.log.banEnd)
	}
	room := before
	d.Allowed = len(d.RefusedBy) == 0
	if d.Allowed {
		room = after
	}
	for _, v := range verdicts {
		if d.Allowed && !r.uncounted && (v.fitsAt == r.micros || v.log.rule.ChargeAfter) {
			v.log.entries = append(v.log.entries, v.claim)
		}
	}
	if room != rollcap.Unlimited {
		d.Remaining = &room
	}
	if !never {
		d.Wait = new((fitsAt - r.micros + 999) / 1000)
	}
	return d
}

func modelDecisions(requests []modelRequest, rules []policy.Rule, reserves bool) (decisions []modelDecision) {
	m := model{rules, map[[2]string]*modelLog{}, reserves}
	for _, r := range requests {
		decisions = append(decisions, m.decide(r))
	}
	return decisions
}
