//go:build unix

package redisstore

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/digest"
	"github.com/rollcap/rollcap/store/internal/remote"
)

type modelEntry struct {
	time, units int64
	ticket      store.Ticket
	// pendingTo is 0 unless it is a hold.
	pendingTo int64
	reserved  bool
}

// A stepModel answers steps as the script should, from lists that it never trims.
type stepModel struct {
	logs         map[digest.Digest][]modelEntry
	now, holdFor int64
}

// live returns a log's own time, and the entries in its window.
func (m *stepModel) live(log *remote.Log) (now int64, entries []modelEntry) {
	now, entries = m.now, m.logs[log.Digest]
	if len(entries) > 0 {
		now = max(now, entries[len(entries)-1].time)
	}
	from := len(entries)
	for from > 0 && entries[from-1].time > max(now-log.Window, log.Since) {
		from--
	}
	return now, entries[from:]
}

// judge gives a log its verdict, and reports if it would fit but for pending holds.
func (m *stepModel) judge(log *remote.Log, recorded bool) bool {
	now, entries := m.live(log)
	var units, pending int64
	for _, e := range entries {
		units += e.units
		if e.pendingTo > m.now {
			pending += e.units
		}
	}
	untilAtMost := func(most int64) int64 {
		left := units
		for _, e := range entries {
			left -= e.units
			if left <= most {
				return e.time + log.Window - m.now
			}
		}
		return store.Never
	}
	log.Verdict = store.Verdict{Room: max(log.Limit-units, 0), NextFree: untilAtMost(min(units, log.Limit) - 1)}
	if units == 0 && log.Limit > 0 { // as if it were admitted
		log.NextFree = now + log.Window - m.now
	}
	if log.Room < log.Cost && log.Mode != store.RecordOnly {
		log.Wait = untilAtMost(log.Limit - log.Cost)
	}
	if log.Mode == store.RecordOnly && recorded && log.Limit > 0 {
		entries = append(slices.Clip(entries), modelEntry{time: now, units: log.Cost})
		units += log.Cost
		log.NextFree = untilAtMost(min(units, log.Limit) - 1)
	}
	return log.Wait != 0 && units-pending+log.Cost <= log.Limit
}

func (m *stepModel) do(s *step) {
	for i := range s.logs {
		log := &s.logs[i]
		entries := m.logs[log.Digest]
		if log.Mode == store.Once && (s.op == confirm || s.op == release) {
			s.lostReceipt = !slices.ContainsFunc(entries, func(e modelEntry) bool { return e.ticket == s.ticket && e.pendingTo != 0 })
			if s.lostReceipt && s.op == release {
				return
			}
		}
		switch s.op {
		case remote.Reset:
			delete(m.logs, log.Digest)
		case remote.Refund, release:
			m.logs[log.Digest] = slices.DeleteFunc(entries, func(e modelEntry) bool { return e.ticket == s.ticket })
			_, kept := m.live(&remote.Log{Digest: log.Digest, Window: log.Retain, Check: &store.Check{}})
			if s.op == release && len(m.logs[log.Digest]) == len(entries) && len(kept) > 0 && !log.Shadow {
				s.missingHoldRetain = max(s.missingHoldRetain, log.Retain)
			}
		case confirm:
			if at := slices.IndexFunc(entries, func(e modelEntry) bool { return e.ticket == s.ticket }); at >= 0 {
				entries[at].pendingTo = 0
			}
		case remote.List:
			_, entries = m.live(log)
			for at, e := range entries {
				if at == 0 || e.time != entries[at-1].time {
					s.entries = append(s.entries, store.Entry{Left: e.time + log.Window - m.now})
				}
				s.entries[len(s.entries)-1].Units += e.units
			}
		default:
			m.judgeByMode(s, log)
			if log.Refuses() {
				s.refused, s.onlyHoldsRefuse = true, log.OnlyHoldsRefuse && (s.onlyHoldsRefuse || !s.refused)
			}
		}
	}
	for i := 0; spends(s.op) && !s.repeated && i < len(s.logs); i++ {
		if s.refused {
			m.startBan(s, i)
		} else {
			m.record(s, &s.logs[i])
		}
	}
}

// A requester makes the random steps of requests that keep to the protocol of holds.
type requester struct {
	*rand.Rand
	name                   byte
	keys                   int
	window, limit, maxCost int64
	// setBack has the clock go both ways. Nothing is then taken back, as a log's own
	// time would go back too.
	setBack bool
	// modes adds checks in every mode.
	modes bool

	// holding may yet be confirmed or released, until their deadlines.
	holding   []step
	deadlines []int64
	// released may hold again, with the ticket that they had.
	released, reserved []step
}

func (r *requester) next(m *stepModel) step {
	for len(r.holding) > 0 && r.deadlines[0] <= m.now {
		r.holding, r.deadlines = r.holding[1:], r.deadlines[1:]
	}
	s := step{op: []remote.Op{remote.Spend, remote.Spend, remote.Reserve, remote.Reserve, remote.Peek}[r.IntN(5)], wantNextFree: r.IntN(2) == 0}
	for _, key := range r.Perm(r.keys)[:1+r.IntN(2)] {
		retain := r.window >> (key % 3) // the shortest window ends before a hold's pending does
		s.logs = append(s.logs, remote.Log{
			Digest: digest.Digest{r.name, byte(key)}, Window: retain - r.Int64N(8)/7*retain/3*2, Retain: retain,
			Check: &store.Check{Cost: 1 + r.Int64N(r.maxCost), Limit: r.limit - r.Int64N(8)/7*r.Int64N(r.limit+1), Shadow: r.IntN(12) == 0},
		})
	}
	if r.modes {
		r.addModes(&s, m.now)
	}
	switch n := r.IntN(1000); {
	case n == 0:
		s.op = remote.Reset
	case n < 20:
		s.op, s.logs = remote.List, s.logs[:1]
		s.logs[0].Since = 0
	case r.setBack:
	case n < 150 && len(r.reserved) > 0:
		s = r.reserved[max(0, len(r.reserved)-1-int(r.ExpFloat64()*float64(r.limit)/2))]
		s.op, s.hold = remote.Refund, false
	case n < 300 && len(r.holding) > 0:
		at := r.IntN(len(r.holding))
		s = r.holding[at]
		r.holding, r.deadlines = slices.Delete(r.holding, at, at+1), slices.Delete(r.deadlines, at, at+1)
		op := confirm + remote.Op(r.IntN(2))
		if op == release {
			r.released = append(r.released, s)
		} else if s.op == remote.Reserve {
			r.reserved = append(r.reserved, s)
		}
		s.op, s.hold, s.logs = op, false, (&part{logs: s.logs}).logsWithHolds()
	case n < 400 && len(r.released) > 0:
		s, r.released = r.released[0], r.released[1:]
	case r.modes && n < 500 && len(r.reserved) > 0:
		s = r.settleOf(r.reserved[max(0, len(r.reserved)-1-r.IntN(20))])
	case spends(s.op):
		s.hold, s.ticket = r.IntN(5) == 0, store.Ticket(r.Uint64())
		s.startsBans = !s.hold
		if !s.hold && s.op == remote.Reserve {
			r.reserved = append(r.reserved, s)
		}
	}
	if s.hold && len((&part{logs: s.logs}).logsWithHolds()) > 0 {
		r.holding, r.deadlines = append(r.holding, s), append(r.deadlines, m.now+m.holdFor)
	}
	return s
}

func (s step) clone() *step {
	s.logs = slices.Clone(s.logs)
	for i := range s.logs {
		check := *s.logs[i].Check
		s.logs[i].Check = &check
	}
	return &s
}

func (s *step) answer() string {
	text := fmt.Sprintf("%+v %v", s.outcome, s.entries)
	for _, log := range s.logs {
		text += fmt.Sprintf(" %+v", log.Verdict)
	}
	return text
}

// The conformance suite takes no holds on one server, sends mostly batches of one,
// and cannot see when a key expires.
func TestBatchesAgainstAModel(t *testing.T) {
	t.Parallel()
	servers := map[string]*redistest.Server{
		"Redis": redistest.Start(t), "Valkey": redistest.Valkey.Start(t), "Cluster": redistest.Redis.StartShards(t, 1).Shards[0],
	}
	for program, server := range servers {
		for seed, c := range []struct {
			requester
			tinyRuns bool
		}{
			{requester{keys: 12, limit: 3, maxCost: 1}, false},
			{requester{keys: 6, limit: 12, maxCost: 1}, false},
			{requester{keys: 3, limit: 40, maxCost: 1}, true},
			{requester{keys: 3, limit: 90, maxCost: 4}, true},
			{requester{keys: 2, limit: 400, maxCost: 1}, false},
			{requester{keys: 4, limit: 30, maxCost: 2, setBack: true}, true},
			{requester{keys: 8, limit: 3, maxCost: 1, modes: true}, false},
			{requester{keys: 3, limit: 60, maxCost: 3, modes: true}, true},
			{requester{keys: 3, limit: store.MaxLimit, maxCost: store.MaxLimit, modes: true}, true},
			{requester{keys: 4, limit: 20, maxCost: 2, modes: true, setBack: true}, true},
		} {
			var now atomic.Int64
			now.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro())
			b := onClockAt(t, server, &now, c.tinyRuns)
			primary, err := b.owner(t.Context(), 0)
			testkit.Must(t, err)
			m, r := &stepModel{logs: map[digest.Digest][]modelEntry{}, holdFor: b.timeout.Microseconds()}, c.requester
			// Whole ticks make entries leave a window at the very time of a batch.
			const tick = 1_000_000
			r.Rand, r.name, r.window = rand.New(rand.NewPCG(uint64(seed), 0)), byte(seed), 300*tick
			for round := range testkit.Size(100, 250) {
				ticks := r.Int64N(2 + min(900/r.limit, 30) + r.maxCost/store.MaxLimit*30)
				if r.setBack && r.IntN(10) == 0 {
					ticks *= -5
				} else if r.IntN(200) == 0 {
					ticks = 250
				}
				m.now = now.Add(ticks * tick)
				var got, want []*step
				for range 1 + r.IntN(1+r.IntN(20)) {
					s := r.next(m)
					got, want = append(got, s.clone()), append(want, s.clone())
					m.do(want[len(want)-1])
				}
				testkit.Must(t, primary.do(t.Context(), got...))
				for i, s := range got {
					if s.answer() != want[i].answer() {
						t.Fatalf("%s, seed %d, round %d, step %d: %+v\n got %s\nwant %s", program, seed, round, i, s, s.answer(), want[i].answer())
					}
				}
				log := got[len(got)-1].logs[0]
				log.Window, log.Check = log.Retain, &store.Check{}
				expires, err := server.Client.Do(t.Context(), "pexpiretime", b.layout.log(log.Digest)).Int64()
				testkit.Must(t, err)
				_, live := m.live(&log)
				if expires == -1 || len(live) > 0 && (expires-b.grace)*1000 < live[len(live)-1].time+log.Retain ||
					!r.setBack && (expires-b.grace)*1000 > m.now+log.Retain {
					t.Fatalf("%s, seed %d, round %d: at %d, a log expires at %d ms with the entries %v", program, seed, round, m.now, expires-b.grace, live)
				}
			}
		}
	}
}
