package diskstore_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store/diskstore"
)

// A store that keeps restarting must answer as a memory store that never does.
func TestRestartsChangeNoAnswer(t *testing.T) {
	t.Parallel()
	rules := []rollcap.Rule{{Name: "short", Limit: 6, Window: time.Second}, {Name: "long", Limit: 400, Window: time.Minute}}
	for seed := range uint64(testkit.Size(2, 4)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, ctx := rand.New(rand.NewPCG(seed, 0)), t.Context()
			s := newFixture(t, func(o *diskstore.Options) { o.NoSync = seed%2 == 1 })
			reference := memory.New(1<<20, func() time.Time { return time.UnixMicro(s.wall.Load()) })
			defer reference.Close()
			limiters := [2]*rollcap.Limiter{open(t, reference, "p", rules...), open(t, s.Store, "p", rules...)}
			var reservations [][2][]byte
			for step := range testkit.Size(1000, 3000) {
				if random.IntN(3) > 0 {
					s.pass(time.Duration(random.IntN(80_000)) * time.Microsecond)
				}
				key, rule := fmt.Sprint(random.IntN(3)), rules[random.IntN(2)].Name
				roll := random.IntN(400)
				switch {
				case roll < 6:
					stop := []func(){s.stop, s.crash}[roll%2]
					stop()
					s.pass(time.Duration(random.IntN(1500)) * time.Millisecond)
					s.start()
					limiters[1] = open(t, s.Store, "p", rules...)
				case roll < 10:
					s.compact()
				case roll < 13:
					testkit.Must(t, errors.Join(limiters[0].Reset(ctx, key, rule), limiters[1].Reset(ctx, key, rule)))
				case roll < 60 && len(reservations) > 0:
					r := reservations[max(len(reservations)-1-random.IntN(50), 0)]
					testkit.Must(t, errors.Join(limiters[0].Refund(ctx, r[0]), limiters[1].Refund(ctx, r[1])))
				default:
					request := rollcap.Request{Reserve: roll%3 == 0, Checks: []rollcap.Check{
						{Rule: "long", Key: key, Cost: 1 + random.IntN(3)},
						{Rule: "short", Key: fmt.Sprint(random.IntN(3)), Cost: 1, Shadow: roll%2 == 0},
					}}
					var results [2]rollcap.Result
					var r [2][]byte
					for i, l := range limiters {
						testkit.Must(t, l.Do(ctx, request, &results[i]))
						r[i], _ = results[i].Reservation.MarshalBinary()
					}
					if !slices.Equal(results[0].Checks, results[1].Checks) {
						t.Fatalf("step %d: got %+v, want %+v", step, results[1].Checks, results[0].Checks)
					}
					if request.Reserve {
						reservations = append(reservations, r)
					}
				}
			}
		})
	}
}

func TestTicketsNeverRepeat(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, stop func(*fixture)) {
		s := newFixture(t, noSync) // which stamps no batch
		var stale [][]byte
		for range 4 {
			l := s.limiter("p", 1, time.Hour)
			_, r, err := l.Reserve(t.Context(), "kai")
			testkit.Must(t, err)
			for _, old := range stale {
				testkit.Must(t, l.Refund(t.Context(), old))
			}
			expectUsed(t, l, "kai", 1)
			data, _ := r.MarshalBinary()
			stale = append(stale, data)
			testkit.Must(t, r.Refund(t.Context()))
			stop(s)
			s.wall.Store(0)
			s.start()
		}
	})
}

func TestTimeAcrossARestart(t *testing.T) {
	t.Parallel()
	const hour = time.Hour
	for _, c := range []struct {
		name string
		// The clock is set while the store runs, and then while it is down.
		setRunning, down, setDown time.Duration
		counted                   time.Duration
	}{
		{name: "down", down: hour, counted: hour},
		{name: "set back while down", down: hour, setDown: -day},
		{name: "set back before 1970", setDown: -70 * 365 * day},
		{name: "set back while running", setRunning: -day, down: hour, counted: hour},
		{name: "set forward while running", setRunning: day, down: hour, counted: hour},
		{name: "set back, and put right while down", setRunning: -day, down: hour, setDown: day, counted: hour},
	} {
		t.Run(c.name, func(t *testing.T) {
			forEachStop(t, func(t *testing.T, stop func(*fixture)) {
				s := newFixture(t)
				expectWait := func(want time.Duration) {
					t.Helper()
					d, err := s.limiter("p", 1, 10*hour).Peek(t.Context(), "kai")
					if err != nil || d.RetryAfter.Round(time.Millisecond) != want {
						t.Fatalf("got %+v, error %v, want a wait of %v", d, err, want)
					}
				}
				admit(t, s.limiter("p", 1, 10*hour), "kai")
				testkit.Must(t, s.Tick())
				s.wall.Add(c.setRunning.Microseconds())
				expectWait(10 * hour)
				testkit.Must(t, s.Tick())
				stop(s)
				s.pass(c.down)
				s.wall.Add(c.setDown.Microseconds())
				s.start()
				expectWait(10*hour - c.counted)

				s.pass(hour)
				expectWait(9*hour - c.counted)
				stop(s)
				s.pass(hour)
				s.start()
				expectWait(8*hour - c.counted)
			})
		})
	}
}

func TestAClockSetBackTwiceAndThenPutRightFreesNothing(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.wall.Add(-(2 * time.Second).Microseconds())
	admit(t, s.limiter("p", 1, time.Hour), "kai")
	s.wall.Add(-day.Microseconds())
	s.stop()
	s.pass(time.Second)
	s.wall.Add(day.Microseconds())
	s.start()
	expectUsed(t, s.limiter("p", 1, time.Hour), "kai", 1)
}

func TestEachWindowIsRetainedForItsOwnGrace(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	long, middle := s.limiter("p", 9, day), s.limiter("p", 9, time.Hour)
	short := s.limiter("p", 9, time.Second)
	admit(t, middle, "kai")
	testkit.Must(t, long.Close())
	s.pass(grace - time.Second)
	testkit.Must(t, middle.Close())
	s.pass(time.Second)
	testkit.Must(t, s.Tick())
	admit(t, short, "kai")
	expectUsed(t, s.limiter("p", 9, time.Hour), "kai", 2)
}

func TestShortRunsLeaveFewFiles(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	const runs = 40
	for range runs {
		admit(t, s.limiter("p", runs, time.Hour), "kai")
		s.stop()
		s.pass(time.Second)
		s.start()
	}
	expectUsed(t, s.limiter("p", runs, time.Hour), "kai", runs)
	if files := len(list(t, s.dir)); files > runs/2 {
		t.Errorf("%d runs left %d files", runs, files)
	}
}

func TestTimeResumesAfterEntriesThatNoStampCovers(t *testing.T) {
	t.Parallel()
	s := newFixture(t, noSync)
	s.pass(time.Hour)
	admit(t, s.limiter("p", 1, time.Minute), "kai")
	s.crash()
	s.wall.Store(0)
	s.start()
	s.pass(time.Second)
	d, err := s.limiter("p", 1, time.Minute).Peek(t.Context(), "kai")
	if err != nil || d.RetryAfter != 59*time.Second {
		t.Errorf("got %+v, error %v, want a wait of 59 s", d, err)
	}
}

func TestAClockBeyondTheBoundsIsRefused(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	s.stop()
	s.wall.Add((200 * 365 * day).Microseconds())
	if err := s.tryStart(); !errors.Is(err, rollcap.ErrInvalid) {
		t.Errorf("got %v, want ErrInvalid", err)
	}
}

func TestAPolicyThatIsNotOpenedKeepsItsEntries(t *testing.T) {
	t.Parallel()
	s := newFixture(t)
	admit(t, s.limiter("seldom", 1, rollcap.MaxWindow), "kai")
	for range 3 {
		s.stop()
		s.start()
		admit(t, s.limiter("other", 1, time.Second), "kai")
		s.pass(100 * day)
		testkit.Must(t, s.Tick())
	}
	expectUsed(t, s.limiter("seldom", 1, rollcap.MaxWindow), "kai", 1)
}

func TestTheLongestWindowIsRetained(t *testing.T) {
	t.Parallel()
	forEachStop(t, func(t *testing.T, stop func(*fixture)) {
		s := newFixture(t)
		short, long := s.limiter("p", 9, time.Second), s.limiter("p", 9, day)
		admit(t, short, "kai")
		s.pass(time.Hour)
		testkit.Must(t, errors.Join(s.Tick(), long.Close(), s.Tick()))
		admit(t, short, "kai")
		stop(s)
		s.pass(time.Hour)
		s.start()

		short = s.limiter("p", 9, time.Second)
		s.pass(grace - time.Second)
		testkit.Must(t, s.Tick())
		admit(t, short, "kai")
		long = s.limiter("p", 9, day)
		expectUsed(t, long, "kai", 3)

		// It is not retained for ever.
		testkit.Must(t, long.Close())
		s.pass(grace)
		testkit.Must(t, s.Tick())
		stop(s)
		s.start()
		expectUsed(t, s.limiter("p", 9, day), "kai", 0)
	})
}

func TestACallThatIsShortOfMemoryWritesNothing(t *testing.T) {
	t.Parallel()
	const limit = 100_000
	s := newFixture(t, noSync, func(o *diskstore.Options) { o.MaxMemory = 8 << 10 })
	rules := []rollcap.Rule{{Name: "a", Limit: limit, Window: time.Hour}, {Name: "b", Limit: limit, Window: time.Hour}}
	l, admitted := open(t, s.Store, "p", rules...), [2]int{}
	for i := range 1000 { // either rule may be recorded first
		keys := []string{"all", "all"}
		keys[i%2] = fmt.Sprint(i)
		d, err := l.Allow(t.Context(), keys...)
		if d.Allowed {
			admitted[1-i%2]++
		} else if !errors.Is(err, rollcap.ErrMemoryCap) {
			t.Fatalf("got %+v, error %v", d, err)
		}
	}
	if admitted[0]+admitted[1] == 1000 {
		t.Fatal("no call met the cap")
	}
	s.crash()
	s.start()
	for i, rule := range rules {
		expectUsed(t, open(t, s.Store, "p", rule), "all", admitted[i])
	}
}

func TestASmallerCapDropsNothing(t *testing.T) {
	t.Parallel()
	const keys = 3000
	s := newFixture(t, noSync)
	l := s.limiter("p", 9, time.Hour)
	for i := range keys {
		admit(t, l.WithCost(1+i%9), fmt.Sprint(i))
	}
	s.options.MaxMemory = 8 << 10
	for range 2 {
		s.compact()
		s.stop()
		s.start()
	}
	l = s.limiter("p", 9, time.Hour)
	for i := range keys {
		expectUsed(t, l, fmt.Sprint(i), 1+i%9)
	}
	if _, _, err := l.WithCost(9).Reserve(t.Context(), "new"); !errors.Is(err, rollcap.ErrMemoryCap) {
		t.Fatalf("got %v, want ErrMemoryCap", err)
	}
	s.crash()
	s.start()
	l = s.limiter("p", 9, time.Hour)
	expectUsed(t, l, "new", 0)
	s.pass(time.Hour)
	admit(t, l.WithCost(9), "new")
}
