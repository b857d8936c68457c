package main

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"
)

// A trial measures a new limiter of one kind on 1 goroutine and on 2.
type trial func(c contender) [2]sample

func comparePeers() {
	header := []string{"Keys, path", "Goroutines"}
	for _, c := range contenders {
		header = append(header, c.name+" ns")
	}
	printHeader(append(header, "Fastest peer ÷ rollcap", "rollcap allocations")...)

	var all []float64
	var summary string
	for _, p := range []path{refused, allowedShort, allowedLong} {
		var ratios []float64
		for _, s := range spreads {
			if name := s.name + ", " + p.name; selected(name) {
				ratios = append(ratios, compareOn(name, steadyTrial(s, p))...)
			}
		}
		all, summary = append(all, ratios...), summary+summarize(p.name, ratios)
	}
	if name := "flood of 2M new keys"; selected(name) {
		ratios := compareOn(name, floodTrial())
		all, summary = append(all, ratios...), summary+summarize(name, ratios)
	}
	fmt.Print("\n", summary, summarize("all", all))
}

func summarize(group string, ratios []float64) string {
	if len(ratios) == 0 {
		return ""
	}
	return fmt.Sprintf("- %s: geometric mean %.2f, lowest %.2f\n", group, geometricMean(ratios), slices.Min(ratios))
}

// compareOn prints a trial's rows and returns their ratios. Contenders take turns,
// each alone in the heap, so that none pays for collecting another's garbage.
func compareOn(name string, run trial) (ratios []float64) {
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
		row := []string{name, fmt.Sprint(g + 1)}
		fastestPeer := math.Inf(1)
		for i := range contenders {
			ns := median(samples[i][g], nanos)
			row = append(row, fixed(ns, 0))
			if i > 0 {
				fastestPeer = min(fastestPeer, ns)
			}
		}
		ratio := fastestPeer / median(samples[0][g], nanos)
		printRow(append(row, fixed(ratio, 2), fixed(median(samples[0][g], allocs), 3))...)
		ratios = append(ratios, ratio)
	}
	return ratios
}

func steadyTrial(s spread, p path) trial {
	keys := s.stream()
	return func(c contender) (samples [2]sample) {
		l := c.open(p.limit, p.window)
		defer l.close()
		d := &driver{keys: keys, allow: l.allow}
		p.warm(d, s.keys)
		samples[0] = p.verify(c.name, d.runFor(sampleTime, 1))
		p.settle(d, 2)
		samples[1] = p.verify(c.name, d.runFor(sampleTime, 2))
		return samples
	}
}

func floodTrial() trial {
	keys := distinct(2 << 20)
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
