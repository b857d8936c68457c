package memory

import (
	"runtime"
	"time"
	"weak"

	"github.com/rollcap/rollcap/internal/window"
)

const (
	sweepEvery = time.Second
	// sweepStep is how many slots a sweep visits while it holds a lock.
	sweepStep = 1024
	// reclaimSlots is about the most that one call sweeps in other shards.
	reclaimSlots = 128 << 10
)

// An occasion is the reason for a sweep.
type occasion uint8

const (
	routine occasion = iota
	crowded          // a call found the shard full
	atCap            // a call needs whatever memory the shard can spare
)

// sweepLater arranges for a sweep of the store, and then the next. The timer
// does not keep the store alive, so one that is dropped unclosed is collected.
func sweepLater(ref weak.Pointer[Store]) *time.Timer {
	return time.AfterFunc(sweepEvery, func() {
		s := ref.Value()
		if s == nil {
			return
		}
		s.sweep()
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.closed {
			s.sweeper = sweepLater(ref)
		}
	})
}

// sweep does a second's background work.
func (s *Store) sweep() {
	for _, t := range *s.tables.Load() {
		if !t.empty() {
			set, now := *t.shards.Load(), t.timeline.now()
			for i := range set {
				t.sweepIfDue(&set[i], now, routine)
			}
		}
		t.mergeIfQuiet()
	}
	if excess := s.space.excess.Load(); excess > 0 && s.Bytes() <= s.space.common() {
		s.space.excess.CompareAndSwap(excess, 0)
	}
	if !s.digested {
		s.Relax()
	}
}

// reclaim sweeps shards that are due until enough reports true. It gives up after
// reclaimSlots, so that no call pays for the whole store, and the next call starts
// from another place.
func (s *Store) reclaim(enough func() bool) {
	tables, start, swept := *s.tables.Load(), int(s.reclaimFrom.Load()), 0
	for i := range tables {
		t := tables[(start+i)%len(tables)]
		if t.empty() {
			continue
		}
		set, now := *t.shards.Load(), t.timeline.now()
		for j := range set {
			slots, due := t.sweepIfDue(&set[(start+j)%len(set)], now, atCap)
			swept += slots
			if !due {
				continue
			}
			done := enough()
			if done || swept >= reclaimSlots {
				s.reclaimFrom.Store(uint32(start+j+1) % (1 << 30))
				return
			}
		}
	}
}

// due reports whether a shard may hold expired entries and has rested since its
// last sweep. The rest grows with the store, which bounds the share of a core that
// sweeps take, but ends by the time that a good part of the entries has expired.
func (t *table) due(sh *shard, now int64, why occasion) bool {
	if why == atCap && sh.loose.Load() {
		return true
	}
	retain := t.retention.Load()
	if sh.earliest.Load() > now-retain {
		return false
	}
	rest := t.space.used.Load() >> 10 // in microseconds: a second for each GiB
	if why == routine {
		rest *= 8
	}
	return now-sh.sweptAt.Load() >= min(rest, retain/8)
}

// sweepIfDue returns how many slots it swept. It waits for a sweep in progress,
// whose memory the caller may need.
func (t *table) sweepIfDue(sh *shard, now int64, why occasion) (slots int, wasDue bool) {
	if !t.due(sh, now, why) {
		return 0, false
	}
	sh.sweeping.Lock()
	defer sh.sweeping.Unlock()
	if t.due(sh, now, why) {
		slots = t.sweep(sh, now, why)
	}
	return slots, true
}

// sweep reclaims a shard's expired entries, a step at a time, and then fits the
// shard to the keys that are left.
func (t *table) sweep(sh *shard, now int64, why occasion) (slots int) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.now = max(sh.now, now)

	// Keys added between steps are no older than now. If any change place, the
	// sweep may miss some, and leaves the shard due.
	earliest, moves := now, sh.moves
	for from := 0; from < len(sh.slots); from += sweepStep {
		if from > 0 {
			sh.mu.Unlock()
			runtime.Gosched()
			sh.mu.Lock()
		}
		earliest = min(earliest, sh.sweepSlots(from, now-t.retention.Load(), t.budget))
	}
	slots, undisturbed := len(sh.slots), moves == sh.moves

	// Keys are streaming into a crowded shard. It keeps its size or, if it would
	// soon be crowded again, grows.
	if why == routine && sh.sparse() || why == crowded && sh.loadOver(busyLoad) || why == atCap && sh.oversized() {
		sh.resize(0, t.budget)
	}
	switch {
	case len(sh.slots) == 0:
		sh.earliest.Store(noEntry)
	case undisturbed && !sh.sparse(): // a sparse shard stays due, to be shrunk
		sh.earliest.Store(earliest)
	}
	sh.loose.Store(sh.oversized())
	sh.sweptAt.Store(now)
	return slots
}

// sweepSlots is one step of a sweep. It returns the oldest time that it left.
func (s *shard) sweepSlots(from int, cutoff int64, budget *window.Budget) (earliest int64) {
	earliest = noEntry
	// Once a slot is freed, the keys after it move up as they are met, so the step
	// goes on to the end of their cluster.
	freed := false
	for i, left := from, min(sweepStep, len(s.slots)-from); left > 0 || freed; i, left = s.next(i), left-1 {
		if s.slots[i].key.hi == 0 {
			freed = false
			continue
		}
		log := s.log(i)
		left := log.Trim(cutoff, budget)
		if left.Total == 0 {
			s.vacate(i, budget)
			freed = true
			continue
		}
		log.Shrink(budget)
		earliest = min(earliest, left.Oldest)
		if freed {
			s.moveUp(i)
		}
	}
	return earliest
}
