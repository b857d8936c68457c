package memory

import (
	"math"
	"math/bits"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/rollcap/rollcap/internal/window"
)

// A digest stands for a key. The top of hi chooses the slot and the top of lo
// the shard. hi is 0 only in a free slot.
type digest struct{ hi, lo uint64 }

func newDigest(hi, lo uint64) digest { return digest{hi: max(hi, 1), lo: lo} }

type slot struct {
	key  digest
	head window.Head
}

// A shard is an open-addressed table of logs, with linear probing, under one lock.
type shard struct {
	// The first cache line is seldom written, and the lock is in the second. A processor can
	// then start to fetch a slot while it waits for the lock.
	slots []slot
	// bodies lies beside slots once any log here needs one. Apart, it leaves the
	// slots free of pointers, and both can be fetched at once.
	bodies []window.Body
	// earliest is no later than any entry here, or noEntry.
	earliest atomic.Int64
	sweptAt  atomic.Int64

	mu sync.Mutex
	// now is the latest time at which anything was done here.
	now   int64
	count int
	// moves counts the times that a call moved slots, which a sweep in progress
	// must know.
	moves uint64
	// sweeping is held for a whole sweep, and taken before mu.
	sweeping sync.Mutex
	// loose says that the shard was oversized when keys last left it.
	loose atomic.Bool
	// filled says that the next new key would make the shard grow.
	filled bool
	_      [19]byte // pads a shard to two cache lines
}

const (
	noEntry = math.MaxInt64
	longAgo = math.MinInt64 / 2

	fewestSlots = 4

	slotBytes = int64(unsafe.Sizeof(slot{}))
	bodyBytes = int64(unsafe.Sizeof(window.Body{}))
)

// Loads, in percent. A resized table keeps a key under 64 bytes.
const (
	sparseLoad  = 25
	resizedLoad = 54
	busyLoad    = 60
	fullLoad    = 78
)

func (s *shard) loadOver(percent int) bool { return (s.count+1)*100 > len(s.slots)*percent }

func (s *shard) sparse() bool { return s.count*100 < len(s.slots)*sparseLoad }

// oversized reports whether a resize would free memory enough to be worth it.
func (s *shard) oversized() bool { return slotsFor(s.count) < len(s.slots)-len(s.slots)/8 }

func (s *shard) next(i int) int {
	i++
	if i == len(s.slots) {
		return 0
	}
	return i
}

// emptyHead stands in for a key without a slot. Nothing writes to it.
var emptyHead window.Head

// find returns the slot and head of key or, if it has none, the slot that it would
// get and emptyHead.
func (s *shard) find(key digest) (int, *window.Head) {
	slots := s.slots
	i, _ := bits.Mul64(key.hi, uint64(len(slots)))
	for i < uint64(len(slots)) {
		at := &slots[i]
		if at.key == key {
			return int(i), &at.head
		}
		if at.key.hi == 0 {
			break
		}
		i++
		if i == uint64(len(slots)) {
			i = 0
		}
	}
	return int(i), &emptyHead
}

func (s *shard) log(i int) window.Log { return s.logAt(i, &s.slots[i].head) }

// logAt returns the log of what find returned.
func (s *shard) logAt(i int, head *window.Head) window.Log {
	log := window.Log{Head: head}
	if uint(i) < uint(len(s.bodies)) {
		log.Body = &s.bodies[i]
	}
	return log
}

// append adds an entry to the log of key, in the slot that find gave. It reports false, with no
// entry changed, if the budget lacks the memory.
func (s *shard) append(key digest, slot int, head *window.Head, e window.Entry, budget *window.Budget) bool {
	if head == &emptyHead {
		if s.loadOver(fullLoad) {
			grown := s.resize(1, budget)
			if !grown {
				return false
			}
			slot, _ = s.find(key)
		}
		s.occupy(slot, key)
	}
	appended := s.log(slot).AppendInPlace(e)
	if !appended {
		appended = s.ensureBodies(budget) && s.log(slot).Append(e, budget)
	}
	if !appended {
		s.removeIfEmpty(slot, budget)
	}
	return appended
}

// takeOut lets change remove entries from the log of key, if it has one.
func (s *shard) takeOut(key digest, budget *window.Budget, change func(window.Log)) {
	slot, head := s.find(key)
	if head != &emptyHead {
		change(s.log(slot))
		s.removeIfEmpty(slot, budget)
	}
}

func (s *shard) removeIfEmpty(slot int, budget *window.Budget) {
	if !s.log(slot).Empty() {
		return
	}
	s.remove(slot, budget)
	s.loose.Store(s.oversized())
	if s.sparse() {
		s.earliest.Store(longAgo) // so that the next sweep shrinks it
	}
}

// takeFilled reports whether a key has filled the shard since this was last asked.
func (s *shard) takeFilled() bool {
	if !s.filled {
		return false
	}
	s.filled = false
	return true
}

// occupy gives key the free slot i, which find chose.
func (s *shard) occupy(i int, key digest) {
	s.slots[i].key = key
	s.count++
	s.filled = s.loadOver(fullLoad)
	if s.earliest.Load() == noEntry {
		s.earliest.Store(s.now)
	}
}

// ensureBodies makes s.log return logs with a Body, if the budget allows.
func (s *shard) ensureBodies(budget *window.Budget) bool {
	if s.bodies != nil {
		return true
	}
	granted := budget.Take(bodyBytes * int64(len(s.slots)))
	if !granted {
		return false
	}
	s.bodies = make([]window.Body, len(s.slots))
	return true
}

// remove frees slot i and its log.
func (s *shard) remove(i int, budget *window.Budget) {
	s.vacate(i, budget)
	for i = s.next(i); s.slots[i].key.hi != 0; i = s.next(i) {
		s.moveUp(i)
	}
	s.moves++
}

// vacate frees slot i and its log. That would end probes early, so each later key
// of the cluster then needs moveUp, in order.
func (s *shard) vacate(i int, budget *window.Budget) {
	s.log(i).Clear(budget)
	s.slots[i].key = digest{}
	s.count--
}

// forget drops every slot, and gives nothing back to the budget.
func (s *shard) forget() {
	s.slots, s.bodies, s.count = nil, nil, 0
	s.moves++
	s.earliest.Store(noEntry)
	s.loose.Store(false)
}

// moveUp moves the key in slot i to the first free slot that its probe meets.
func (s *shard) moveUp(i int) {
	to, _ := s.find(s.slots[i].key)
	if to == i {
		return
	}
	s.slots[to], s.slots[i] = s.slots[i], slot{}
	if s.bodies != nil {
		s.bodies[to], s.bodies[i] = s.bodies[i], window.Body{}
	}
}

// resize moves the logs to a table at resizedLoad with room for extra keys more,
// if the budget allows.
func (s *shard) resize(extra int, budget *window.Budget) bool {
	size := slotsFor(s.count + extra)
	perSlot := slotBytes
	if s.bodies != nil {
		perSlot += bodyBytes
	}
	granted := budget.Take(perSlot * int64(size-len(s.slots)))
	if !granted {
		return false
	}
	slots, bodies := s.slots, s.bodies
	s.slots, s.bodies = nil, nil
	s.moves++
	if size == 0 {
		return true
	}
	s.slots = make([]slot, size)
	// A fresh page that is read before it is written faults twice. Writing to each first
	// saves about 15% under a flood of new keys.
	for i := 0; i < size; i += 4096 / int(slotBytes) {
		s.slots[i].key.lo = 0
	}
	if bodies != nil {
		s.bodies = make([]window.Body, size)
	}
	for from := range slots {
		if slots[from].key.hi == 0 {
			continue
		}
		to, _ := s.find(slots[from].key)
		s.slots[to] = slots[from]
		if bodies != nil {
			s.bodies[to] = bodies[from]
		}
	}
	return true
}

// slotsFor returns the size of a table for so many keys. The allocator rounds a
// large table up to whole pages, so this rounds it down to them.
func slotsFor(keys int) int {
	const slotsPerPage = int(8192 / slotBytes)
	size := keys * 100 / resizedLoad
	switch {
	case keys == 0:
		return 0
	case size < 2*slotsPerPage:
		return max(fewestSlots, 1<<bits.Len(uint(size-1)))
	case size < 8*slotsPerPage:
		return (size + slotsPerPage - 1) / slotsPerPage * slotsPerPage
	default:
		return size / slotsPerPage * slotsPerPage
	}
}
