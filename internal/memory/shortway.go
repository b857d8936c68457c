package memory

import (
	"hash/maphash"
	"time"

	"github.com/rollcap/rollcap/store"
)

// SpendOne is a short way round Decide for the commonest call: a spend on a ledger's only
// rule, at its own limit and the clock's time. It handles a full log, a log with space for
// one more entry, and a new key. Otherwise it records nothing and reports false, and the
// call needs Decide.
//
// If the rule has bans, banRule is the index of their rule, and otherwise 0. SpendOne then
// handles only the admission of a key that has had no ban.
//
// It takes about a third off the time of Allow. It reads the clock and locks the shard
// itself, because calling readClock and table.lock would add 5%.
func (l *Ledger) SpendOne(key string, cost int64, banRule int) (v store.Verdict, ok bool) {
	rule, t, timeline := &l.first, l.first.table, l.timeline
	if timeline.driver.Load() != clockDriven {
		return v, false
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
	sh.now = now

	slot, head := sh.find(digest)
	_, wait, sure := head.JudgeFromHead(now, rule.window, rule.limit, cost)
	filled := false
	switch {
	case t.shards.Load() != shards: // the keys have moved to other shards
	case banRule != 0 && (sure && wait > 0 || l.rules[banRule].table.mayHave(key)):
	case sure && wait > 0:
		v, ok = store.Verdict{Wait: wait, NextFree: wait}, true
	case head != &emptyHead && t.retention.Load() == rule.window:
		v.Room, ok = sh.logAt(slot, head).Slide(now, rule.window, rule.limit, cost, t.budget)
		v.NextFree = head.Oldest() + rule.window - now
	case head == &emptyHead && sure:
		v, ok = store.Verdict{Room: rule.limit - cost, NextFree: rule.window}, sh.append(digest, cost, 0, t.budget)
		filled = sh.takeFilled()
	}
	sh.mu.Unlock()
	if filled {
		t.relieve(sh)
	}
	return v, ok
}

// mayHave reports false only if a key has no log. It does not wait for the shard's lock,
// which its caller may be taking out of order.
func (t *table) mayHave(key string) bool {
	digest, shards := t.digestOf(key), t.shards.Load()
	sh := shards.of(digest)
	locked := sh.mu.TryLock()
	if !locked {
		return true
	}
	_, head := sh.find(digest)
	moved := t.shards.Load() != shards
	sh.mu.Unlock()
	return moved || head != &emptyHead
}
