package memory

import (
	"hash/maphash"
	"time"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

// An Outcome says how [Ledger.SpendOne] ended.
type Outcome uint8

// The outcomes of SpendOne.
const (
	Undecided Outcome = iota // nothing is recorded, and the call needs Decide
	Decided
	Banned // refused during a ban
)

// SpendOne is a short way round Decide for the commonest call: a spend on a ledger's only
// rule, at its own limit and the clock's time. ban is the check of the rule's bans, without its
// key, or nil. It leaves to Decide a ban that is due, a banned key whose log must be
// searched, and a lack of memory.
//
// It takes about a third off the time of Allow. It reads the clock and locks the shard
// itself, because calling readClock and table.lock would add 5%.
func (l *Ledger) SpendOne(key string, cost int64, ban *store.Check) (v store.Verdict, outcome Outcome) {
	rule, t, timeline := &l.first, l.first.table, l.timeline
	if timeline.driver.Load() != clockDriven {
		return v, Undecided
	}
	digest := newDigest(maphash.Comparable(t.seeds[0], key), maphash.Comparable(t.seeds[1], key))
	shards := t.shards.Load()
	sh := shards.of(digest)
	var now int64
	if timeline.clock == nil {
		now = timeline.after(time.Since(timeline.start))
	} else {
		now = timeline.readClock()
	}
	sh.mu.Lock()
	now = max(now, sh.now)
	banLeft, known := int64(0), t.shards.Load() == shards // or else the keys have moved to other shards
	if ban != nil && known {
		now, banLeft, known = l.banLeft(ban, digest, now)
	}
	sh.now = now

	slot, head := sh.find(digest)
	_, wait, sure := head.JudgeFromHead(now, rule.window, rule.limit, cost)
	recorded := false
	switch {
	case !known, banLeft > 0 && !sure:
	case banLeft > 0:
		wait = max(wait, banLeft)
		v, outcome = store.Verdict{Wait: wait, NextFree: wait}, Banned
	case sure && wait > 0 && ban == nil:
		v, outcome = store.Verdict{Wait: wait, NextFree: wait}, Decided
	case head == &emptyHead && sure && wait == 0:
		v = store.Verdict{Room: rule.limit - cost, NextFree: rule.window}
		recorded = sh.append(digest, slot, head, window.Entry{At: now, Units: cost}, t.budget)
	default:
		if head != &emptyHead && t.retention.Load() == rule.window {
			room, oldest, slid := sh.logAt(slot, head).Slide(now, rule.window, rule.limit, cost, t.budget)
			v, recorded = store.Verdict{Room: room, NextFree: oldest + rule.window - now}, slid
		}
		if !recorded {
			v, outcome = lockedLog{rule, sh, digest}.spend(now, cost, ban != nil)
		}
	}
	if recorded {
		outcome = Decided
	}
	filled := sh.takeFilled()
	sh.mu.Unlock()
	if filled {
		t.relieve(sh)
	}
	return v, outcome
}

// spend is SpendOne for a log that must grow or be searched.
func (l lockedLog) spend(now, cost int64, hasBans bool) (store.Verdict, Outcome) {
	call := store.Call{Checks: []store.Check{{Cost: cost, Limit: l.rule.limit}}, WantNextFree: true}
	noSpace := decision.Decide(&call, []lockedLog{l}, now)
	check := &call.Checks[0]
	if noSpace != decision.Done || hasBans && check.Refuses() {
		return store.Verdict{}, Undecided
	}
	return check.Verdict, Decided
}

// banLeft returns how long a key's ban still lasts, at a time that is no earlier than now. It
// fails if it would have to wait for the lock, which its caller may be taking out of order.
func (l *Ledger) banLeft(ban *store.Check, key digest, now int64) (at, left int64, ok bool) {
	rule := &l.rules[ban.Rule]
	shards := rule.table.shards.Load()
	log := lockedLog{rule, shards.of(key), key}
	locked := log.shard.mu.TryLock()
	if !locked {
		return now, 0, false
	}
	now = max(now, log.shard.now)
	last, moved := log.Newest(now), rule.table.shards.Load() != shards
	log.shard.mu.Unlock()
	return now, decision.BanLeft(ban.Bans, last, now), !moved
}
