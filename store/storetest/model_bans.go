package storetest

import (
	"cmp"
	"slices"

	"github.com/rollcap/rollcap"
)

// A ban is the last that a key has had under a rule.
type ban struct {
	rule, key  string
	start, end int64
	// earlier counts the bans that led up to it.
	earlier int
}

func (m model) lastBan(c rollcap.Check) (ban, bool) {
	i := slices.IndexFunc(m.bans, func(b ban) bool { return b.rule == c.Rule && b.key == c.Key })
	if i < 0 || c.Shadow || ignores(c, m.bans[i].start) {
		return ban{}, false
	}
	return m.bans[i], true
}

// banEnd returns when a check's last ban ends or ended, or 0 if it has had none.
func (m model) banEnd(c rollcap.Check) int64 {
	last, _ := m.lastBan(c)
	return last.end
}

// startBans starts a ban for each check of a refused request that earns one.
func (m *model) startBans(enforced []rollcap.Check) {
	if m.firstFit(m.now, enforced...) == never {
		return
	}
	for _, c := range enforced {
		settings := m.rule(c.Rule).Ban
		if settings == nil || m.banEnd(c) > m.now || c.Cost <= m.room(m.now, c) {
			continue
		}
		next := ban{rule: c.Rule, key: c.Key, start: m.now}
		remember := cmp.Or(settings.Remember, slices.Max(settings.Lengths)+day)
		last, found := m.lastBan(c)
		if found && m.now < last.start+remember.Microseconds() {
			next.earlier = last.earlier + 1
		}
		next.end = m.now + settings.Lengths[min(next.earlier, len(settings.Lengths)-1)].Microseconds()
		m.bans = with(without(m.bans, func(b ban) bool { return b.rule == c.Rule && b.key == c.Key }), next)
	}
}
