package diskstore_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store/diskstore"
)

// spendOnMany admits a unit on each of rollcap.MaxChecks keys, from the first.
func spendOnMany(t *testing.T, l *rollcap.Limiter, first int) {
	t.Helper()
	var request rollcap.Request
	for i := range rollcap.MaxChecks {
		request.Checks = append(request.Checks, rollcap.Check{Key: fmt.Sprint(first + i), Cost: 1})
	}
	var result rollcap.Result
	err := l.Do(t.Context(), request, &result)
	if err != nil || !result.Allowed {
		t.Fatalf("got %+v, error %v, want an admission", result.Decision, err)
	}
}

func TestDiskUseIsBoundedWithMixedWindows(t *testing.T) {
	t.Parallel()
	const bound = 2200 << 10
	rounds := testkit.Size(700, 1500) // the journals of 500 rounds would pass the bound
	// Time here outruns the background sweeps, so the cap stands in for them.
	s := newFixture(t, noSync, func(o *diskstore.Options) { o.MaxMemory = 512 << 10 })
	second, year := s.limiter("second", 1, time.Second), s.limiter("year", 1, rollcap.MaxWindow)
	for round := range rounds {
		spendOnMany(t, second, round*rollcap.MaxChecks)
		admit(t, year, fmt.Sprint(round))
		s.pass(time.Second)
		if round%20 == 0 {
			testkit.Must(t, s.Tick())
		}
		if size := diskBytes(t, s.dir); size > bound {
			t.Fatalf("round %d: %d bytes, want at most %d", round, size, bound)
		}
	}
	s.crash()
	s.start()
	year = s.limiter("year", 1, rollcap.MaxWindow)
	for round := range rounds {
		expectUsed(t, year, fmt.Sprint(round), 1)
	}
}

// Entries a few microseconds apart are packed more tightly in memory than on disk.
func TestTheRoomKeptForASnapshotFitsABusyKey(t *testing.T) {
	t.Parallel()
	s := newFixture(t, noSync)
	l := s.limiter("p", rollcap.MaxLimit, time.Hour)
	for range 30_000 {
		admit(t, l, "k")
		s.pass(10 * time.Microsecond)
	}
	bound := s.SnapshotBound()
	s.compact()
	for name, data := range contents(t, s.dir) {
		if strings.HasSuffix(name, ".snapshot") && int64(len(data)) > bound {
			t.Errorf("the snapshot takes %d bytes, and the store kept room for %d", len(data), bound)
		}
	}
}

func TestAnIdleStoreShrinks(t *testing.T) {
	t.Parallel()
	s := newFixture(t, noSync)
	admit(t, s.limiter("year", 1, rollcap.MaxWindow), "kai")
	l := s.limiter("minute", 1, time.Minute)
	for round := range 300 {
		spendOnMany(t, l, round*rollcap.MaxChecks)
	}
	testkit.Must(t, l.Close())
	testkit.Must(t, s.Tick())
	if diskBytes(t, s.dir) < 1<<20 || len(contents(t, s.dir)) != 2 {
		t.Fatal("the live entries were compacted, or are too few for the test")
	}
	s.pass(time.Hour)
	// The open limiter keeps two: its own, and that of its ids.
	rules := func() int { return strings.Count(contents(t, s.dir)["manifest"], "retain_us") }
	for deadline := time.Now().Add(time.Minute); diskBytes(t, s.dir) > 100<<10 || rules() != 2; time.Sleep(20 * time.Millisecond) {
		testkit.Must(t, s.Tick())
		if time.Now().After(deadline) {
			t.Fatalf("%d bytes and %d rules are left", diskBytes(t, s.dir), rules())
		}
	}
	s.stop()
	s.start()
	expectUsed(t, s.limiter("year", 1, rollcap.MaxWindow), "kai", 1)
}

func TestRestartsLeaveFewFilesAndSpareOthers(t *testing.T) {
	t.Parallel()
	const restarts = 40
	s := newFixture(t)
	s.write("notes.txt", "mine")
	for range restarts {
		admit(t, s.limiter("p", restarts, time.Hour), "kai")
		s.pass(time.Second)
		testkit.Must(t, s.Tick())
		s.stop()
		s.start()
	}
	expectUsed(t, s.limiter("p", restarts, time.Hour), "kai", restarts)
	if files := contents(t, s.dir); len(files) > restarts/2 || files["notes.txt"] != "mine" {
		t.Errorf("%d files are left, and the notes say %q", len(files), files["notes.txt"])
	}
}

func TestCallsGoOnWhenCompactionFails(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	l := s.limiter("p", 9, time.Hour)
	admit(t, l, "kai")
	if err := s.Compact(); err == nil {
		t.Error("it compacted in the microsecond of an entry")
	}
	admit(t, l, "kai")
	s.pass(time.Second)
	testkit.Must(t, os.Mkdir(filepath.Join(s.dir, "00000003.snapshot.draft"), 0o700))
	testkit.Must(t, os.WriteFile(filepath.Join(s.dir, "00000003.snapshot.draft", "in the way"), nil, 0o600))
	if err := s.Compact(); err == nil {
		t.Error("it compacted without a snapshot")
	}
	admit(t, l, "kai")
	s.stop()
	s.start()
	expectUsed(t, s.limiter("p", 9, time.Hour), "kai", 3)
}

// Long logs are copied in steps, between which calls add to them and take from them.
func TestCompactionUnderTrafficKeepsEveryEntryOnce(t *testing.T) {
	t.Parallel()
	const callers, limit = 4, 1_000_000
	dir, options := t.TempDir(), patient()
	options.NoSync = true
	var used [callers]int
	for range testkit.Size(2, 5) {
		s, err := diskstore.OpenTicking(dir, options, diskstore.Manual)
		testkit.Must(t, err)
		l := open(t, s, "p", rollcap.Rule{Limit: limit, Window: time.Hour})
		var group sync.WaitGroup
		var finished atomic.Int32
		for caller := range callers {
			key := fmt.Sprint(caller)
			expectUsed(t, l, key, used[caller])
			group.Go(func() {
				defer finished.Add(1)
				for range 1500 {
					_, r, reserveErr := l.Reserve(t.Context(), key)
					_, allowErr := l.Allow(t.Context(), key)
					if err := errors.Join(reserveErr, allowErr, r.Refund(t.Context())); err != nil {
						t.Error(err)
					}
					used[caller]++
				}
			})
		}
		for finished.Load() == 0 {
			testkit.Must(t, s.Compact())
		}
		group.Wait()
		testkit.Must(t, s.Close())
	}
}
