package replay

import (
	"errors"
	"testing"
)

func TestPassesAreAsManyAsFitInMemory(t *testing.T) {
	const keys, passBytes = 10_000_000, 280_000_000
	table := newRequestTable(optionsFor(t, "user=1/1s"), false)
	table.columns[0].keys.count = keys
	for spare, want := range map[int64]int{passBytes * 3 / 2: 1, 100 * passBytes: workers()} {
		got, err := table.passesThatFit(func(bytes int64) (int64, error) { return spare / bytes, nil })
		if got != want || err != nil {
			t.Errorf("in %d bytes: %d passes and error %v, want %d", spare, got, err, want)
		}
	}
}

func TestASummaryWithNoRoomToJudgeSaysSo(t *testing.T) {
	paths, options := writeLogs(t, "time\n1\n"), optionsFor(t, "1/1s")
	errNoRoom := errors.New("no room")
	options.HowManyFit = func(int64) (int64, error) { return 0, errNoRoom }
	if _, err := Summarize(t.Context(), paths, options, 0, nil); !errors.Is(err, errNoRoom) {
		t.Errorf("got %v, want the memory limit's error", err)
	}
}
