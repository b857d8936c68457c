package memory

import (
	"hash/maphash"
	"time"

	"github.com/rollcap/rollcap/store"
)

// SpendOne and Spend are short ways through Decide for the commonest call: a spend
// at the clock's time, with one key for each rule, at the rules' own limits. They
// return the least room and the longest wait. If anything is out of the ordinary,
// they record nothing and report false, and the call needs Decide.
//
// SpendOne is for a lone rule. It is written out flat, because at this size each
// function call is a twentieth of the whole.
func (l *Ledger) SpendOne(text string, cost int64) (room, wait int64, ok bool) {
	if l.timeline.driver.Load() != clockDriven {
		return 0, 0, false
	}
	t := l.first.table
	key := newDigest(maphash.Comparable(t.seeds[0], text), maphash.Comparable(t.seeds[1], text))
	sh := &t.shards[t.shardIndex(key)]
	var now int64
	if tl := l.timeline; tl.clock == nil {
		now = tl.after(time.Since(tl.start))
	} else {
		now = tl.readClock()
	}

	sh.mu.Lock()
	now = max(now, sh.now)
	sh.now = now
	slot, head := sh.find(key)
	room, wait, ok = head.Glance(now, l.first.window, l.first.limit, cost)
	if !ok {
		room, wait = l.first.judge(sh, slot, now, l.first.limit, cost, true)
	}
	ok = true
	if wait == 0 {
		room -= cost
		ok = head != &emptyHead && sh.log(slot).AppendInPlace(now, cost) || t.record(sh, slot, key, cost, 0, false)
	}
	sh.mu.Unlock()
	return room, wait, ok
}

// Spend is SpendOne for any number of rules.
func (l *Ledger) Spend(keys []string, cost int64) (room, wait int64, ok bool) {
	if l.timeline.driver.Load() != clockDriven {
		return 0, 0, false
	}
	var few [fewSeats]seat
	seats := few[:]
	if len(keys) > fewSeats {
		var many [manySeats]seat
		seats = many[:]
	}
	seats = seats[:len(keys)]
	for i := range seats {
		s, rule := &seats[i], &l.rules[i]
		s.place(rule, keys[i])
		s.limit, s.cost = rule.limit, cost
	}
	if !l.ranked {
		sortSeats(seats)
	}
	now := lock(seats, l.timeline.readClock())
	_, short := l.settle(seats, now, store.Spend, firstTry)
	unlock(seats)
	room = store.Never
	for i := range seats {
		room, wait = min(room, seats[i].room), max(wait, seats[i].wait)
	}
	return room, wait, short == nil
}
