package rollcap

import (
	"context"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/store"
)

// Allow judges a request now and, if it fits every rule, records it in all.
func (l *Limiter) Allow(ctx context.Context, keys ...string) (Decision, error) {
	if len(keys) == 1 && l.hasShortWay() && !invalidKey(keys[0]) && ctx.Err() == nil {
		v, outcome := l.local.SpendOne(keys[0], int64(l.cost), l.firstBan)
		if outcome != memory.Undecided {
			return newDecision(v.Room, v.Wait, Marks{Banned: outcome == memory.Banned}), nil
		}
	}
	return l.judge(ctx, store.Spend, store.Clock, keys, nil)
}

// hasShortWay reports whether a plain request may skip the general call.
func (l *Limiter) hasShortWay() bool {
	return l.short && l.cost >= 1 && l.id == "" && !l.closed.Load()
}

// needsPlan reports whether a request is more than one enforced check for each rule.
func (l *Limiter) needsPlan() bool { return l.bans || l.chargesAfter || l.id != "" }

// Peek answers as Allow would, but changes nothing. If it allows, Remaining is
// the room before spending.
func (l *Limiter) Peek(ctx context.Context, keys ...string) (Decision, error) {
	return l.judge(ctx, store.Peek, store.Clock, keys, nil)
}

// AllowAt is Allow at a given time, for replays and tests on a memory store.
//
// A limiter's first allow fixes whether the clock or the caller drives its
// time; an allow of the other kind is then an [ErrTimeSource], as is Peek when
// the caller drives. Time never runs backwards: a call that brings an earlier
// time than the limiter has seen is judged at the later one, and its wait counts
// from the time that it brought.
func (l *Limiter) AllowAt(ctx context.Context, t time.Time, keys ...string) (Decision, error) {
	return l.judgeAt(ctx, store.Spend, t, keys)
}

// PeekAt is Peek at a given time. It does not move the limiter's time.
func (l *Limiter) PeekAt(ctx context.Context, t time.Time, keys ...string) (Decision, error) {
	return l.judgeAt(ctx, store.Peek, t, keys)
}

// A call keeps up to manyChecks on the stack, and most have only fewChecks. Clearing the
// larger array on every call would add a tenth to an Allow with two rules.
const fewChecks, manyChecks = 2, 16

// judge decides a request that has one key for each rule. ticket receives the ticket of
// a reservation, and is nil for any other call.
func (l *Limiter) judge(ctx context.Context, op store.Op, at int64, keys []string, ticket *store.Ticket) (Decision, error) {
	if err := l.validate(keys); err != nil {
		return Decision{}, err
	}
	if l.needsPlan() {
		return l.judgeByPlan(ctx, op, at, keys)
	}
	// The keys go straight into an array. Stored through a slice, they would move to the heap.
	call := store.Call{At: at, Op: op}
	switch {
	case len(keys) <= fewChecks:
		var few [fewChecks]store.Check
		for i, key := range keys {
			few[i].Key = key
		}
		call.Checks = few[:len(keys)]
	case len(keys) <= manyChecks:
		var many [manyChecks]store.Check
		for i, key := range keys {
			many[i].Key = key
		}
		call.Checks = many[:len(keys)]
	default:
		call.Checks = make([]store.Check, len(keys))
		for i, key := range keys {
			call.Checks[i].Key = strings.Clone(key)
		}
	}
	for i := range call.Checks {
		c := &call.Checks[i]
		c.Rule, c.Cost, c.Limit = i, int64(l.cost), int64(l.rules[i].Limit)
	}
	degraded, err := l.decide(ctx, &call)
	if err != nil {
		return Decision{}, err
	}
	if op == store.Reserve {
		*ticket = call.Ticket
	}
	return l.sumUp(&call, degraded), nil
}

// A workspace is the memory of a call to judgeByPlan.
type workspace struct {
	checks []store.Check
	keys   []byte
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// judgeByPlan is judge for an allow or a peek that needs a plan. It works on copies of the
// keys, so that the callers of Allow can keep theirs on the stack.
func (l *Limiter) judgeByPlan(ctx context.Context, op store.Op, at int64, keys []string) (Decision, error) {
	if err := l.validateID(); err != nil {
		return Decision{}, err
	}
	work := workspaces.Get().(*workspace)
	checks, text := work.checks[:0], work.keys[:0]
	for i, key := range keys {
		text = append(text, key...)
		log := store.Log{Rule: i, Key: unsafe.String(&text[len(text)-len(key)], len(key))}
		checks = l.plan.AppendAdmission(checks, store.Check{Log: log, Cost: int64(l.cost), Limit: int64(l.rules[i].Limit)})
	}
	if l.id != "" {
		start := len(text)
		text = l.appendIDKey(text, allowID, l.id, checks)
		checks = l.plan.AppendOnce(checks, unsafe.String(&text[start], len(text)-start))
	}
	call := store.Call{Checks: checks, At: at, Op: op}
	degraded, err := l.decide(ctx, &call)
	var d Decision
	if err == nil {
		d = l.sumUp(&call, degraded)
	}
	work.checks, work.keys = checks, text
	workspaces.Put(work)
	return d, err
}

func (l *Limiter) judgeAt(ctx context.Context, op store.Op, t time.Time, keys []string) (Decision, error) {
	if err := validateTime(t); err != nil {
		return Decision{}, err
	}
	return l.judge(ctx, op, t.UnixMicro(), keys, nil)
}
