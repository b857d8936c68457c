package memory

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

// A lockedLog is one of a call's logs. It implements decision.Log from when its shard
// is locked until that is unlocked.
type lockedLog struct {
	rule  *ledgerRule
	shard *shard
	key   digest
}

// digestOf returns what stands for a key in the table.
func (t *table) digestOf(key string) digest {
	if t.digested {
		return t.scramble(Digest([]byte(key)))
	}
	return newDigest(maphash.Comparable(t.seeds[0], key), maphash.Comparable(t.seeds[1], key))
}

// find returns the log, which is empty if the key has no slot.
func (l lockedLog) find() window.Log { return l.shard.logAt(l.shard.find(l.key)) }

func (l lockedLog) Judge(now, limit, cost int64) (room, wait int64) {
	slot, head := l.shard.find(l.key)
	room, wait, sure := head.JudgeFromHead(now, l.rule.window, limit, cost)
	if sure {
		return room, wait
	}
	log := l.shard.logAt(slot, head)
	if head != &emptyHead {
		// A peek may look ahead of the shard's time, and must trim nothing that is live at it.
		log.Trim(l.shard.now-l.rule.table.retention.Load(), l.rule.table.budget)
	}
	return log.Judge(now, l.rule.window, limit, cost)
}

func (l lockedLog) NextFree(now, limit, room int64) int64 {
	return l.find().NextFree(now, l.rule.window, limit, room)
}

func (l lockedLog) UnitsAfter(now, since int64) int64 {
	return window.UnitsAfter(l.find(), max(since, now-l.rule.window))
}

func (l lockedLog) Newest(now int64) window.Entry {
	log := l.find()
	if log.Head == &emptyHead {
		return window.Entry{}
	}
	return window.Newest(log, now-l.rule.window)
}

func (l lockedLog) FirstTicket(now int64) (store.Ticket, bool) {
	log := l.find()
	if log.Head == &emptyHead {
		return 0, false
	}
	return window.FirstTicket(log.After(now - l.rule.window))
}

func (l lockedLog) Append(now, cost int64, ticket store.Ticket, shadow bool) (appended bool) {
	t, e := l.rule.table, window.Entry{At: now, Units: cost, ID: uint64(ticket)}
	slot, head := l.shard.find(l.key)
	if !shadow || t.shadowsMayGrow() {
		appended = l.shard.append(l.key, slot, head, e, t.budget)
	} else if head != &emptyHead {
		appended = l.shard.logAt(slot, head).AppendInPlace(e)
	}
	if appended && t.digested {
		l.rule.ledger.noteRecorded(l, e)
	}
	return appended
}

func (l lockedLog) Undo(cost int64) {
	l.shard.takeOut(l.key, l.rule.table.budget, func(log window.Log) { log.Undo(cost) })
	if l.rule.table.digested {
		l.rule.ledger.forgetRecorded()
	}
}

func (l lockedLog) Refund(now int64, ticket store.Ticket) bool {
	var refunded window.Entry
	budget := l.rule.table.budget
	l.shard.takeOut(l.key, budget, func(log window.Log) { refunded = log.Refund(uint64(ticket), budget) })
	return refunded.Units > 0 && refunded.At > now-l.rule.window
}

func (l lockedLog) clear() {
	budget := l.rule.table.budget
	l.shard.takeOut(l.key, budget, func(log window.Log) { log.Clear(budget) })
}

// compare gives the one order in which all calls lock, however many shards there are.
func (l *lockedLog) compare(other *lockedLog) int {
	if a, b := l.rule.table, other.rule.table; a != b {
		return cmp.Compare(a.rank, b.rank)
	}
	return cmp.Compare(l.key.lo, other.key.lo)
}

// appendLockOrder appends the indexes of the logs, in the order of locking.
func appendLockOrder(order []uint16, logs []lockedLog) []uint16 {
	sorted := true
	for i := range logs {
		order = append(order, uint16(i))
		sorted = sorted && (i == 0 || logs[i-1].rule.table.rank < logs[i].rule.table.rank)
	}
	if !sorted {
		slices.SortFunc(order, func(i, j uint16) int { return logs[i].compare(&logs[j]) })
	}
	return order
}

// Every index of a call's logs fits 16 bits.
const _ = uint16(store.MaxChecks - 1)

// lock locks the shards of the logs and brings them to one time, which it returns. That
// is now, or a later time that one of them has seen: the clock is read before locking,
// so another call may have read it later and come first.
func lock(logs []lockedLog, order []uint16, now int64) int64 {
	var previous *shard
	for _, i := range order {
		log := &logs[i]
		table := log.rule.table
		shards := table.shards.Load()
		log.shard = shards.of(log.key)
		if log.shard == previous {
			continue
		}
		log.shard.mu.Lock()
		if table.shards.Load() != shards { // the keys have moved to other shards
			log.shard.mu.Unlock()
			log.shard = table.lock(log.key)
		}
		now, previous = max(now, log.shard.now), log.shard
	}
	setTime(logs, now)
	return now
}

func setTime(logs []lockedLog, now int64) {
	for i := range logs {
		logs[i].shard.now = now
	}
}

// unlock undoes lock, and then makes room in any shard that the call has filled.
func unlock(logs []lockedLog, order []uint16) {
	var previous *shard
	var filled []lockedLog
	for _, i := range order {
		log := &logs[i]
		if log.shard == previous {
			continue
		}
		wasFilled := log.shard.takeFilled()
		if wasFilled {
			filled = append(filled, *log)
		}
		log.shard.mu.Unlock()
		previous = log.shard
	}
	for _, log := range filled {
		log.rule.table.relieve(log.shard)
	}
}
