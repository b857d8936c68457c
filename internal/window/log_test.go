package window

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rollcap/rollcap/store"
)

type plainEntry struct {
	at, cost int64
	id       uint64
}

// A plainLog is the textbook log that a Log must agree with.
type plainLog []plainEntry

func (p plainLog) judge(now, window, limit, cost int64) (room, wait int64) {
	room = limit
	for _, e := range p {
		if e.at > now-window {
			room -= e.cost
		}
	}
	if cost <= room {
		return room, 0
	}
	freed := room
	for _, e := range p {
		if e.at > now-window {
			freed += e.cost
			if freed >= cost {
				return max(room, 0), e.at + window - now
			}
		}
	}
	return max(room, 0), store.Never
}

func (p plainLog) after(cutoff int64) (entries []Entry) {
	for _, e := range p {
		if e.at > cutoff {
			entries = append(entries, Entry{e.at, e.cost, e.id})
		}
	}
	return entries
}

// merged joins neighbours of one microsecond that have no id, as a log may or may not.
func merged(entries []Entry) (joined []Entry) {
	for _, e := range entries {
		last := len(joined) - 1
		if last >= 0 && joined[last].At == e.At && joined[last].ID == 0 && e.ID == 0 {
			joined[last].Units += e.Units
		} else {
			joined = append(joined, e)
		}
	}
	return joined
}

type traffic struct {
	name                   string
	window, pace, maxCost  int64
	reserveOneIn, maxBytes int64
}

func TestLogAgreesWithAPlainOne(t *testing.T) {
	const hour, plenty = 3600e6, math.MaxInt64
	for _, tr := range []traffic{
		{"inline", 1000, 500, 1, 1e9, plenty},
		{"gaps at the edge of inline", 48 * hour, maxGap, 1, 1e9, plenty},
		{"single reservations", 1000, 900, 1, 2, plenty},
		{"run", 1000, 20, 3, 1e9, plenty},
		{"chain", 1e6, 400, 3, 1e9, plenty},
		{"some reservations", 1e6, 400, 3, 20, plenty},
		{"all reservations", 1e6, 400, 2, 1, plenty},
		{"crowded microseconds", 1000, 0, 2, 2, plenty},
		{"large costs", 1e6, 1e4, 1 << 22, 5, plenty},
		{"crowded microseconds of large costs", 1000, 0, 1e9, 20, plenty},
		{"few reservations in a long log", 1e7, 4000, 1, 300, plenty},
		{"totals past 32 bits", 1e6, 1e4, 4e8, 1e9, plenty},
		{"gaps of days", 366 * 24 * hour, 30 * hour, 2, 7, plenty},
		{"hardly any memory", 1000, 100, 3, 9, 200},
		{"too little memory", 1e6, 400, 3, 4, 6000},
		{"a short chain at the cap", 1e5, 200, 3, 9, 1000},
	} {
		for seed := range uint64(3) {
			t.Run(fmt.Sprintf("%s, seed %d", tr.name, seed), func(t *testing.T) { tr.run(t, rand.New(rand.NewPCG(seed, 0))) })
		}
	}
}

func (tr traffic) run(t *testing.T, random *rand.Rand) {
	log, budget := newLog(), &Budget{Max: tr.maxBytes}
	var want plainLog
	var now int64
	oneIn := func(n int64) bool { return random.Int64N(n) == 0 }
	for step := range uint64(6000) {
		now += random.Int64N(2*tr.pace + 1)
		if oneIn(1500) {
			now += random.Int64N(tr.window + tr.window/4)
		}
		switch {
		case oneIn(3):
			left := log.Trim(now-tr.window, budget)
			want = slices.DeleteFunc(want, func(e plainEntry) bool { return e.at <= now-tr.window })
			if left.Total != total(log) || len(want) > 0 && left.Oldest != want[0].at {
				t.Fatalf("step %d: Trim leaves %+v, want the summary of %v", step, left, want)
			}
			if !log.Empty() && oneIn(4) {
				log.Shrink(budget)
			}
		case oneIn(6) && len(want) > 0:
			if id := want[random.IntN(len(want))].id; id != 0 {
				first, second := log.Refund(id, budget), log.Refund(id, budget)
				if first.ID != id || second.Units != 0 {
					t.Fatalf("step %d: two refunds of %d take %v and %v", step, id, first, second)
				}
				want = slices.DeleteFunc(want, func(e plainEntry) bool { return e.id == id })
			}
		case oneIn(4):
			e, limit := plainEntry{at: now, cost: 1 + random.Int64N(tr.maxCost)}, min(total(log)+random.Int64N(3), 1e9)
			room, oldest, recorded := log.Slide(now, tr.window, limit, e.cost, budget)
			log.Trim(now-tr.window, budget) // a slide that fails may or may not have trimmed
			want = slices.DeleteFunc(want, func(e plainEntry) bool { return e.at <= now-tr.window })
			wantRoom, wantWait := want.judge(now, tr.window, limit, e.cost)
			if recorded {
				want = append(want, e)
			}
			if recorded && (wantWait != 0 || room != wantRoom-e.cost || oldest != want[0].at) {
				t.Fatalf("step %d: Slide leaves room %d from %d; the plain log had room %d, wait %d", step, room, oldest, wantRoom, wantWait)
			}
		default:
			e := plainEntry{at: now, cost: 1 + random.Int64N(tr.maxCost)}
			if oneIn(tr.reserveOneIn) {
				e.id = step + 1
			}
			switch {
			case !appendEntry(log, e, budget):
				if tr.maxBytes == math.MaxInt64 {
					t.Fatalf("step %d: out of memory without a cap", step)
				}
			case oneIn(10):
				log.Undo(e.cost)
			default:
				want = append(want, e)
			}
		}

		if oldest := log.Summary().Oldest; len(want) > 0 && oldest != want[0].at || log.Empty() != (len(want) == 0) {
			t.Fatalf("step %d: oldest %d, empty %v; want those of %v", step, oldest, log.Empty(), want)
		}
		if oneIn(20) {
			cutoff := now - random.Int64N(tr.window)
			if got := slices.Collect(log.After(cutoff)); !slices.Equal(merged(got), merged(want.after(cutoff))) {
				t.Fatalf("step %d: the entries after %d are %v, want %v", step, cutoff, got, want.after(cutoff))
			}
		}
		if used := budget.Used(); used != footprint(log) || used > tr.maxBytes {
			t.Fatalf("step %d: the budget counts %d bytes of %d, the log has %d", step, used, tr.maxBytes, footprint(log))
		}
		limit := min(random.Int64N(total(log)+4), 1e9)
		window, cost := tr.window/(1+random.Int64N(2)), 1+random.Int64N(limit+2)*random.Int64N(2)
		wantRoom, wantWait := want.judge(now, window, limit, cost)
		if room, wait := log.Judge(now, window, limit, cost); room != wantRoom || wait != wantWait {
			t.Fatalf("step %d: Judge gives %d, %d; want %d, %d", step, room, wait, wantRoom, wantWait)
		}
		if room, wait, sure := log.JudgeFromHead(now, window, limit, cost); sure && (room != wantRoom || wait != wantWait) {
			t.Fatalf("step %d: JudgeFromHead gives %d, %d; want %d, %d", step, room, wait, wantRoom, wantWait)
		}
	}
	log.Clear(budget)
	if budget.Used() != 0 || !log.Empty() {
		t.Errorf("a cleared log keeps %d bytes", budget.Used())
	}
}

func newLog() Log { return Log{Head: new(Head), Body: new(Body)} }

func appendEntry(log Log, e plainEntry, budget *Budget) bool {
	return log.Append(Entry{e.at, e.cost, e.id}, budget)
}

// footprint adds up a log's memory without trusting the sums that it keeps.
func footprint(log Log) int64 {
	switch log.form() {
	case formRun:
		return int64(log.run().bytes())
	case formChain:
		c, bytes := log.chain(), int64(chainBytes)
		walk(c.middle, 1, func(*node, int) { bytes += nodeBytes })
		return bytes
	default:
		if log.Body.p != nil {
			return int64(log.run().bytes())
		}
		return 0
	}
}

func walk(n *node, depth int, visit func(n *node, depth int)) {
	if n != nil {
		visit(n, depth)
		walk(n.older, depth+1, visit)
		walk(n.newer, depth+1, visit)
	}
}

func TestLongLogIsCompactAndShallow(t *testing.T) {
	const entries = 500_000
	log, budget := newLog(), &Budget{Max: math.MaxInt64}
	for i := range int64(entries) {
		appendEntry(log, plainEntry{at: 7 * i, cost: 1 + i%2000}, budget)
	}
	if perEntry := float64(budget.Used()) / entries; perEntry > 7 {
		t.Errorf("%.1f bytes an entry, want at most 7", perEntry)
	}
	deepest := 0
	walk(log.chain().middle, 1, func(_ *node, depth int) { deepest = max(deepest, depth) })
	if deepest > 60 {
		t.Errorf("the tree of %d runs is %d deep", log.chain().middle.sum.nodes, deepest)
	}

	log.Trim(7*(entries-3), budget)
	log.Shrink(budget)
	if total(log) != 1999+2000 || budget.Used() > 64 {
		t.Errorf("two entries are left as %d units in %d bytes", total(log), budget.Used())
	}
}

func TestRefundsLeaveNoMemoryBehind(t *testing.T) {
	const entries = 10_000
	log, budget := newLog(), &Budget{Max: math.MaxInt64}
	for i := range int64(entries) {
		appendEntry(log, plainEntry{at: i, cost: 1, id: uint64(i + 1)}, budget)
	}
	for _, i := range rand.New(rand.NewPCG(1, 0)).Perm(entries - 1) {
		log.Refund(uint64(i+2), budget)
	}
	if total(log) != 1 || budget.Used() > 512 {
		t.Errorf("one entry is left as %d units in %d bytes", total(log), budget.Used())
	}
}

func TestLargeCostIsOneEntry(t *testing.T) {
	log, budget := newLog(), &Budget{Max: minRunBytes}
	if !appendEntry(log, plainEntry{at: 5, cost: 1e9}, budget) {
		t.Fatal("a cost of a billion does not fit the smallest run")
	}
	if room, wait := log.Judge(6, 1000, 1e9, 1); room != 0 || wait != 999 {
		t.Errorf("room %d, wait %d; want 0, 999", room, wait)
	}
}

func total(log Log) int64 {
	_, units := log.Units(0)
	return units
}

// A flood takes every byte that the log gives back.
func TestSteadyKeyNeedsNoMoreMemoryAtTheCap(t *testing.T) {
	for _, gap := range []int64{1000, 500_000, 60e6, 3600e6} {
		for entries := int64(1); entries <= 128; entries++ {
			log, budget := newLog(), &Budget{Max: math.MaxInt64}
			for i := range entries + 400 {
				log.Trim((i-entries)*gap, budget)
				appended := appendEntry(log, plainEntry{at: i * gap, cost: 1}, budget)
				if !appended {
					t.Fatalf("a log of %d entries, %d µs apart, has no space for entry %d", entries, gap, i)
				}
				if oldest := max(i-entries+1, 0) * gap; log.Summary() != (Summary{oldest, min(i+1, entries)}) {
					t.Fatalf("a log of %d entries, %d µs apart, has %+v after entry %d", entries, gap, log.Summary(), i)
				}
				log.Shrink(budget)
				if i >= entries {
					budget.Max = budget.Used()
				}
			}
		}
	}
}
