package decision

import (
	"slices"

	"github.com/rollcap/rollcap/internal/window"
	"github.com/rollcap/rollcap/store"
)

// lastBan returns the entry of a key's newest ban. It has no units if there is none.
func lastBan[L Log](c *store.Check, log L, now int64) window.Entry {
	last := log.Newest(now)
	if c.Since != 0 && last.At <= c.Since {
		return window.Entry{}
	}
	return last
}

// banLength takes a place that may be past the end of a list which has been edited.
func banLength(bans *store.Bans, place int64) int64 {
	return bans.Lengths[min(int(place), len(bans.Lengths))-1].Microseconds()
}

// BanLeft returns the rest of the ban that an entry started. It is 0 if that is over, or if
// the entry has no units.
func BanLeft(bans *store.Bans, last window.Entry, now int64) int64 {
	if last.Units == 0 {
		return 0
	}
	return max(last.At+banLength(bans, last.Units)-now, 0)
}

func judgeBan[L Log](c *store.Check, log L, now int64) (room, wait int64) {
	left := BanLeft(c.Bans, lastBan(c, log, now), now)
	if left == 0 {
		return store.AnyRoom, 0
	}
	return 0, left
}

// BanIsDue reports whether the verdicts of a call earn a ban that the check at index i
// has yet to start.
func BanIsDue(checks []store.Check, i int) bool {
	if checks[i].Mode != store.Ban || checks[i].Wait != 0 || !checks[i-1].Refuses() {
		return false
	}
	return !slices.ContainsFunc(checks, func(c store.Check) bool { return c.Refuses() && c.Wait == store.Never })
}

// WouldWrite reports whether a call that has been judged as a peek would otherwise have
// been admitted or have started a ban.
func WouldWrite(call *store.Call) bool {
	for i := range call.Checks {
		if BanIsDue(call.Checks, i) {
			return true
		}
	}
	return Admitted(call)
}

// startBans starts the bans that are due. Those before one that has no space stay started.
func startBans[L Log](checks []store.Check, logs []L, now int64) (noSpace int) {
	for i := range checks {
		c := &checks[i]
		if c.Mode != store.Ban || !BanIsDue(checks, i) {
			continue
		}
		last, place := lastBan(c, logs[i], now), int64(1)
		if now-last.At < c.Bans.Remember.Microseconds() {
			place = min(last.Units+1, int64(len(c.Bans.Lengths)))
		}
		recorded := logs[i].Append(now, place, 0, false)
		if !recorded {
			return i
		}
		length := banLength(c.Bans, place)
		c.Verdict = store.Verdict{Wait: length, NextFree: length}
	}
	return Done
}
