//go:build unix

package redisstore

import (
	"slices"
	"time"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/digest"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// judgeByMode gives any check of a step its verdict.
func (m *stepModel) judgeByMode(s *step, log *remote.Log) {
	now, entries := m.live(log)
	log.Verdict, log.OnlyHoldsRefuse = store.Verdict{}, false
	switch {
	case decision.HasLimit(log.Mode):
		log.OnlyHoldsRefuse = m.judge(log, spends(s.op) && !s.repeated && !s.refused)
		log.NextFree *= int64(boolByte(s.wantNextFree))
	case log.Mode == store.Once && len(entries) > 0:
		e := entries[0]
		s.repeated = true
		if e.pendingTo != 0 {
			s.receipt = receipt{e.ticket, stage(e.units), now - e.time}
		} else if e.reserved {
			s.receipt.ticket = e.ticket
		}
	case log.Mode == store.Ban:
		log.Room = store.AnyRoom
		for _, e := range entries {
			if end := e.time + log.Bans.Lengths[e.units-1].Microseconds(); end > now {
				log.Verdict = store.Verdict{Wait: end - m.now, NextFree: end - m.now}
			}
		}
	}
	if s.repeated {
		log.Wait = 0
	}
}

// record changes a log for a step that is admitted.
func (m *stepModel) record(s *step, log *remote.Log) {
	now, live := m.live(log)
	records := log.Wait == 0 && log.Cost > 0 && log.Mode != store.CheckOnly && log.Mode != store.Ban
	switch log.Mode {
	case store.Once:
		m.logs[log.Digest] = nil
	case store.Replace:
		isEstimate := func(e modelEntry) bool { return e.ticket == s.replaces }
		records = records && (!log.Shadow || slices.ContainsFunc(live, isEstimate))
		m.logs[log.Digest] = slices.DeleteFunc(m.logs[log.Digest], isEstimate)
	}
	if records {
		pendingTo := (m.now + m.holdFor) * int64(boolByte(s.hold))
		m.logs[log.Digest] = append(m.logs[log.Digest], modelEntry{now, log.Cost, s.ticket, pendingTo, s.op == remote.Reserve})
	}
}

// startBan starts the ban of a refused step's ith log, if it has earned one.
func (m *stepModel) startBan(s *step, i int) {
	log := &s.logs[i]
	if !s.startsBans || log.Mode != store.Ban || log.Wait != 0 || !s.logs[i-1].Refuses() || s.logs[i-1].OnlyHoldsRefuse {
		return
	}
	if slices.ContainsFunc(s.logs, func(l remote.Log) bool { return l.Refuses() && l.Wait == store.Never }) {
		return
	}
	now, last := m.live(log)
	place := int64(1)
	if len(last) > 0 && now-last[0].time < log.Bans.Remember.Microseconds() {
		place = min(last[0].units+1, int64(len(log.Bans.Lengths)))
	}
	m.logs[log.Digest] = []modelEntry{{time: now, units: place}}
	wait := now + log.Bans.Lengths[place-1].Microseconds() - m.now
	log.Verdict, s.startedBan = store.Verdict{Wait: wait, NextFree: wait}, true
}

var modelBans = []*store.Bans{
	{Lengths: []time.Duration{9 * time.Second}},
	{Lengths: []time.Duration{3 * time.Second, 20 * time.Second, 50 * time.Second}, Remember: 80 * time.Second},
}

// addModes makes a step a charge or gives some of its checks other modes, and may give it
// bans and an id.
func (r *requester) addModes(s *step, now int64) {
	hidden := func(kind, key byte, check store.Check) remote.Log {
		const window = 100_000_000
		check.Cost, check.Limit = 1, 1
		return remote.Log{Digest: digest.Digest{r.name, key, kind}, Window: window, Retain: window, Check: &check}
	}
	var logs []remote.Log
	if r.IntN(3) == 0 {
		logs = append(logs, hidden('i', byte(r.IntN(40)), store.Check{Mode: store.Once}))
	}
	isCharge := s.op == remote.Spend && r.IntN(15) == 0
	for _, log := range s.logs {
		if r.IntN(8) == 0 {
			log.Since = now - r.Int64N(60)*1_000_000
		}
		if isCharge {
			log.Mode = store.RecordOnly
		} else if r.IntN(6) == 0 {
			log.Mode, log.Cost = store.CheckOnly, 1
		}
		logs = append(logs, log)
		if key := log.Digest[1]; !isCharge && !log.Shadow && r.IntN(2) == 0 {
			logs = append(logs, hidden('b', key, store.Check{Mode: store.Ban, Bans: modelBans[key%2], Since: log.Since}))
		}
	}
	s.logs = logs
}

// settleOf returns a step that gives a reservation's logs true costs.
func (r *requester) settleOf(reserved step) step {
	s := step{op: remote.Spend, replaces: reserved.ticket}
	for _, log := range reserved.logs {
		if decision.HasLimit(log.Mode) {
			log.Check = &store.Check{Mode: store.Replace, Cost: r.Int64N(r.maxCost + 1), Shadow: log.Shadow}
			s.logs = append(s.logs, log)
		}
	}
	return s
}
