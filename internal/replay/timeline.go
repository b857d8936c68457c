package replay

import "time"

// A timeline has between so many columns.
const fewestColumns, mostColumns = 12, 96

// roundSteps are the lengths of a column that people read easily.
var roundSteps = []time.Duration{
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour, 24 * time.Hour,
}

// A timeline counts verdicts in equal steps of time. Times are in microseconds.
type timeline struct {
	start, step int64
	columns     []stepCounts
}

type stepCounts struct{ allowed, wouldRefuse, refused int64 }

func newTimeline(times timeRange) *timeline {
	t := &timeline{}
	for i := 0; ; i++ {
		if t.step *= 2; i < len(roundSteps) {
			t.step = roundSteps[i].Microseconds()
		}
		t.start = times.first - times.first%t.step
		if needed := (times.last-t.start)/t.step + 1; needed <= mostColumns {
			t.columns = make([]stepCounts, max(needed, fewestColumns))
			return t
		}
	}
}

func (t *timeline) add(micros int64, v verdict) {
	column := &t.columns[(micros-t.start)/t.step]
	if v.refusedBy != 0 {
		column.refused++
		return
	}
	if column.allowed++; v.wouldRefuse != 0 {
		column.wouldRefuse++
	}
}

// edge returns the time at which a column starts.
func (t *timeline) edge(column int) time.Time {
	return time.UnixMicro(t.start + int64(column)*t.step).UTC()
}
