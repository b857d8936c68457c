package main

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"
)

// A trial measures a new limiter of one kind on 1 goroutine and on 2.
type trial func(c contender) [2]sample

func comparePeers() {
	titles := []string{"Keys, path", "Goroutines"}
	for _, c := range contenders {
		titles = append(titles, c.name+" ns")
	}
	printHeader(append(titles, "Fastest peer ÷ rollcap", "rollcap allocations")...)

	var all []cellTimes
	summary := header("Path", "Fastest peer ÷ rollcap, geometric mean", "Lowest")
	summarize := func(name string, times []cellTimes) {
		if len(times) > 0 {
			lowest := slices.MinFunc(times, func(a, b cellTimes) int { return cmp.Compare(a.ratio(), b.ratio()) })
			summary += row(name, fixed(geometricMean(times, cellTimes.ratio), 2), fixed(lowest.ratio(), 2))
		}
	}
	group := func(name string, times []cellTimes) {
		if len(times) > 0 {
			all = append(all, times...)
			summarize(name, times)
			printBar(bar{"Library, memory", name, "fastest of four",
				1e9 / geometricMean(times, func(l cellTimes) float64 { return l.own }), 1e9 / geometricMean(times, func(l cellTimes) float64 { return l.peer })})
		}
	}
	for _, p := range []path{refused, allowedShort, allowedLong} {
		var times []cellTimes
		for _, s := range spreads {
			name := s.name + ", " + p.name
			if selected(name) {
				times = append(times, compareOn(name, steadyTrial(s, p))...)
			}
		}
		group(p.name, times)
	}
	const flood = "flood of 2M new keys"
	if selected(flood) {
		group(flood, compareOn(flood, floodTrial()))
	}
	summarize("all cells", all)

	// Between these sizes logs outgrow the processor's cache, and the peers' counters do not yet.
	var busy []cellTimes
	for _, s := range []spread{{"4k uniform", 4000, false}, {"25k uniform", 25_000, false}} {
		name := s.name + ", " + allowedLong.name
		if selected(name) {
			busy = append(busy, compareOn(name, steadyTrial(s, allowedLong))...)
		}
	}
	summarize("4k and 25k busy keys, apart", busy)
	fmt.Print("\n", summary)
}

// cellTimes are the nanoseconds of rollcap and of the fastest peer in one cell.
type cellTimes struct{ own, peer float64 }

func (l cellTimes) ratio() float64 { return l.peer / l.own }

// compareOn prints a trial's rows and returns their times. Contenders take turns,
// each alone in the heap, so that none pays for collecting another's garbage.
func compareOn(name string, run trial) (times []cellTimes) {
	samples := make([][2][]sample, len(contenders))
	for range *rounds {
		for i, c := range contenders {
			runtime.GC()
			for g, s := range run(c) {
				samples[i][g] = append(samples[i][g], s)
			}
		}
	}
	for g := range 2 {
		cells := []string{name, fmt.Sprint(g + 1)}
		l := cellTimes{median(samples[0][g], nanos), math.Inf(1)}
		for i := range contenders {
			ns := median(samples[i][g], nanos)
			cells = append(cells, fixed(ns, 0))
			if i > 0 {
				l.peer = min(l.peer, ns)
			}
		}
		printRow(append(cells, fixed(l.ratio(), 2), fixed(median(samples[0][g], allocs), 3))...)
		times = append(times, l)
	}
	return times
}

func steadyTrial(s spread, p path) trial {
	keys := s.stream()
	return func(c contender) (samples [2]sample) {
		l := c.open(p.limit, p.window)
		defer l.close()
		p := p
		if c.name != contenders[0].name {
			p.window = 0 // a peer has no logs, so it need not run for a window to fill them
		}
		d := &driver{keys: keys, allow: l.allow}
		p.warm(d, s.keys)
		samples[0] = p.verify(c.name, d.runFor(sampleTime, 1))
		p.reachSteadyState(d, 2)
		samples[1] = p.verify(c.name, d.runFor(sampleTime, 2))
		return samples
	}
}

func floodTrial() trial {
	keys := distinct(scaled(2 << 20))
	p := path{"flood", 3, time.Hour, true}
	return func(c contender) (samples [2]sample) {
		for g := range samples {
			runtime.GC()
			l := c.open(p.limit, p.window)
			samples[g] = p.verify(c.name, (&driver{keys: keys, allow: l.allow}).runOnce(g+1))
			l.close()
		}
		return samples
	}
}
