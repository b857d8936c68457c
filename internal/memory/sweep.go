package memory

import (
	"iter"
	"runtime"
	"time"
	"weak"

	"github.com/rollcap/rollcap/internal/window"
)

const (
	sweepEvery = time.Second
	// sweepStep is how many slots a sweep visits while it holds a lock.
	sweepStep = 1024

	// A shard rests between sweeps for a microsecond per so many bytes in the
	// store. That bounds the share of a core spent on sweeps, whatever the size:
	// at 1 GiB the rests are about 8 s and, at the cap, a quarter of a second.
	idleRestBytes   = 128
	urgentRestBytes = 4096
)

// sweepLater arranges for a sweep of the store, and then the next. The timer
// does not keep the store alive, so one that is dropped unclosed is collected.
func sweepLater(ref weak.Pointer[Store]) *time.Timer {
	return time.AfterFunc(sweepEvery, func() {
		s := ref.Value()
		if s == nil {
			return
		}
		for t, sh := range s.dueShards(idleRestBytes) {
			t.sweep(sh, false)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.closed {
			s.dropUnusedLocked()
			s.sweeper = sweepLater(ref)
		}
	})
}

// dueShards yields the shards that may hold expired entries and have rested.
func (s *Store) dueShards(restBytes int64) iter.Seq2[*table, *shard] {
	return func(yield func(*table, *shard) bool) {
		for _, t := range *s.tables.Load() {
			now := t.timeline.now()
			for i := range t.shards {
				if sh := &t.shards[i]; t.due(sh, now, restBytes) && !yield(t, sh) {
					return
				}
			}
		}
	}
}

func (t *table) due(sh *shard, now, restBytes int64) bool {
	return sh.earliest.Load() <= now-t.retain.Load() && now-sh.sweptAt.Load() >= t.budget.Used()/restBytes
}

// sweep reclaims a shard's expired entries, a step at a time, and then fits the
// shard to the keys that are left. A crowded one, which keys are streaming into,
// does not shrink; if it is still busy it grows, or it would soon be swept again.
func (t *table) sweep(sh *shard, crowded bool) {
	now := t.timeline.now()
	sh.sweptAt.Store(now)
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
		earliest = min(earliest, sh.sweepSlots(from, now-t.retain.Load(), t.budget))
		moves++ // the step's own
	}
	switch {
	case sh.count == 0 && !crowded:
		sh.earliest.Store(noEntry)
	case crowded && sh.sparse(): // it stays due, for the background to shrink
	case moves == sh.moves:
		sh.earliest.Store(earliest)
	}
	if crowded && sh.loadOver(busyLoad) || !crowded && sh.sparse() {
		sh.resize(0, t.budget)
	}
}

// sweepSlots is one step of a sweep. It returns the oldest time that it left.
func (s *shard) sweepSlots(from int, cutoff int64, budget *window.Budget) (earliest int64) {
	earliest = noEntry
	s.moves++
	// Once a slot is freed, the keys after it move up as they are met, so the step
	// goes on to the end of their cluster.
	freed := false
	for i, left := from, min(sweepStep, len(s.slots)-from); left > 0 || freed; i, left = s.next(i), left-1 {
		if s.slots[i].key.hi == 0 {
			freed = false
			continue
		}
		log := s.log(i)
		if log.Oldest() <= cutoff {
			log.Trim(cutoff, budget)
		}
		if log.Empty() {
			s.vacate(i, budget)
			freed = true
			continue
		}
		log.Shrink(budget)
		earliest = min(earliest, log.Oldest())
		if freed {
			s.moveUp(i)
		}
	}
	return earliest
}
