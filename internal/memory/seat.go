package memory

import (
	"hash/maphash"

	"github.com/rollcap/rollcap/internal/window"
)

// A seat is where one of a call's logs lies.
type seat struct {
	rule  *ledgerRule
	shard *shard
	key   digest
	rank  uint64
	check int // index in the call
	// slot is where the key was last seen, or where it would have gone.
	slot int
}

// fewSeats is how many seats an ordinary call needs.
const fewSeats = 2

// seatsIn returns n seats, in few if they fit.
func seatsIn(few []seat, n int) []seat {
	if n <= len(few) {
		return few[:n]
	}
	return make([]seat, n)
}

func (s *seat) place(rule *ledgerRule, key string, check int) {
	t := rule.table
	s.key = digest{hi: max(maphash.String(t.seeds[0], key), 1), lo: maphash.String(t.seeds[1], key)}
	index := s.key.lo & uint64(len(t.shards)-1)
	s.rule, s.shard, s.rank, s.check = rule, &t.shards[index], t.rank+index, check
}

// sortSeats puts seats in the one order in which all calls lock. They nearly
// always are already.
func sortSeats(seats []seat) {
	for i := 1; i < len(seats); i++ {
		for j := i; j > 0 && seats[j].rank < seats[j-1].rank; j-- {
			seats[j], seats[j-1] = seats[j-1], seats[j]
		}
	}
}

// lock locks the shards of sorted seats, and returns now or, if one of them has
// seen a later time, that. The clock is read before locking, so another call may
// have read it later and come first.
func lock(seats []seat, now int64) int64 {
	var previous *shard
	for i := range seats {
		if sh := seats[i].shard; sh != previous {
			sh.mu.Lock()
			now, previous = max(now, sh.now), sh
		}
	}
	return now
}

func stamp(seats []seat, now int64) {
	for i := range seats {
		seats[i].shard.now = now
	}
}

func unlock(seats []seat) {
	var previous *shard
	for i := range seats {
		if sh := seats[i].shard; sh != previous {
			sh.mu.Unlock()
			previous = sh
		}
	}
}

// emptyHead stands in for a key without a slot. Nothing writes to it.
var emptyHead window.Head

// find returns the seat's log, which is only for reading unless it was found.
func (s *seat) find() (log window.Log, found bool) {
	if s.slot, found = s.shard.find(s.key); found {
		return s.shard.log(s.slot), true
	}
	return window.Log{Head: &emptyHead}, false
}

// record appends to the seat's log. It reports false, with no entry changed, if
// that takes memory beyond the cap or, unless mayGrow, a larger table that a
// sweep might spare.
func (s *seat) record(now, cost int64, id uint64, mayGrow bool) bool {
	t, sh := s.rule.table, s.shard
	// Another seat in this shard may have moved the key since it was judged.
	if uint(s.slot) >= uint(len(sh.slots)) || sh.slots[s.slot].key != s.key {
		if !s.insert(now, mayGrow) {
			return false
		}
	}
	if id == 0 && sh.slots[s.slot].head.AppendInline(now, cost) {
		return true
	}
	if (sh.bodies != nil || sh.addBodies(t.budget)) && sh.log(s.slot).Append(now, cost, id, t.budget) {
		return true
	}
	s.takeOut(func(window.Log) {})
	return false
}

// insert makes sure that the seat's key has a slot.
func (s *seat) insert(now int64, mayGrow bool) bool {
	t, sh := s.rule.table, s.shard
	var found bool
	if s.slot, found = sh.find(s.key); found {
		return true
	}
	if sh.loadOver(fullLoad) {
		if !mayGrow && t.due(sh, now, urgentRestBytes) || !sh.resize(1, t.budget) {
			return false
		}
		s.slot, _ = sh.find(s.key)
	}
	sh.occupy(s.slot, s.key)
	return true
}

// takeOut lets change remove entries from the seat's log, if it has one, and
// frees the slot if none are left.
func (s *seat) takeOut(change func(window.Log)) {
	log, found := s.find()
	if !found {
		return
	}
	if change(log); !log.Empty() {
		return
	}
	s.shard.remove(s.slot, s.rule.table.budget)
	if !s.shard.loadOver(sparseLoad) || s.shard.count == 0 {
		s.shard.earliest.Store(longAgo) // so that the next sweep shrinks the table
	}
}
