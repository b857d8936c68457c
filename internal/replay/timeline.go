package replay

import "time"

// A timeline has from fewestColumns to mostColumns columns.
const fewestColumns, mostColumns = 12, 96

// roundSteps are the lengths of a column that people read easily.
var roundSteps = []time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour,
}

// A timeline counts requests in equal steps of time. Times are in microseconds.
type timeline struct {
	start, step int64
	columns     []stepCounts
}

type stepCounts struct{ allowed, wouldRefuse, refused, refusedUncounted int64 }

func newTimeline(times timeRange) *timeline {
	t := &timeline{}
	for i := 0; ; i++ {
		if i < len(roundSteps) {
			t.step = roundSteps[i].Microseconds()
		} else {
			t.step *= 2
		}
		t.start = times.first - times.first%t.step
		needed := (times.last-t.start)/t.step + 1
		if needed <= mostColumns {
			t.columns = make([]stepCounts, max(needed, fewestColumns))
			return t
		}
	}
}

func (t *timeline) add(micros int64, res *result) {
	column := &t.columns[(micros-t.start)/t.step]
	if !res.allowed {
		column.refused++
		if !res.counted {
			column.refusedUncounted++
		}
		return
	}
	column.allowed++
	if res.wouldBeRefused() {
		column.wouldRefuse++
	}
}

// span returns the start and the end of a column.
func (t *timeline) span(column int) Span { return Span{t.edge(column), t.edge(column + 1)} }

// edge returns the time at which a column starts.
func (t *timeline) edge(column int) time.Time {
	return time.UnixMicro(t.start + int64(column)*t.step).UTC()
}
