package replay

import (
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
)

func TestPassesAreAsManyAsFitInMemory(t *testing.T) {
	const keys, passBytes = 10_000_000, 280_000_000
	defer debug.SetMemoryLimit(memoryLimit())
	l := newLog(optionsFor(t, "user=1/1s").Policy, false, false, nil)
	l.columns[0].keys.count = keys
	runtime.GC()
	for limit, want := range map[int64]int{passBytes: 0, 2 * passBytes: 1, 100 * passBytes: workers()} {
		debug.SetMemoryLimit(limit)
		if got, err := l.passesThatFit(); got != want || (err != nil) != (want == 0) {
			t.Errorf("in %d bytes: %d passes and error %v, want %d", limit, got, err, want)
		}
	}
}

func TestASummaryWithNoRoomToJudgeSaysSo(t *testing.T) {
	paths, options := writeLogs(t, "time\n1\n"), optionsFor(t, "1/1s")
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(1))
	if _, err := Summarize(t.Context(), paths, options, 0, nil); err == nil || !strings.Contains(err.Error(), "more memory than its limit") {
		t.Errorf("got %v, want the memory limit's error", err)
	}
}
