package diskstore_test

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store/diskstore"
)

// tasksFor returns a task for each of so many keys, which are numbers.
func tasksFor(keys int) (tasks []*rollcap.Task) {
	for key := range keys {
		tasks = append(tasks, &rollcap.Task{Request: rollcap.Request{Checks: []rollcap.Check{{Key: strconv.Itoa(key), Cost: 1}}}})
	}
	return tasks
}

func TestDoAllAnswersAsDoWould(t *testing.T) {
	t.Parallel()
	s, ctx, random := newFixture(t, noSync), t.Context(), rand.New(rand.NewPCG(1, 2))
	rule := rollcap.Rule{Limit: 3, Window: time.Minute, Ban: &rollcap.Ban{Lengths: []time.Duration{time.Minute}}}
	together, alone, tasks := open(t, s.Store, "together", rule), open(t, s.Store, "alone", rule), tasksFor(40)
	for range 30 {
		for _, task := range tasks {
			task.ID = []string{"", task.Checks[0].Key}[random.IntN(2)]
			task.Peek, task.Reserve = random.IntN(5) == 0, random.IntN(3) == 0
			task.Checks[0].Cost, task.Checks[0].Skip = random.IntN(5), random.IntN(9) == 0
		}
		together.DoAll(ctx, tasks)
		for _, task := range tasks {
			var want rollcap.Result
			err := alone.WithID(task.ID).Do(ctx, task.Request, &want)
			got := task.Result
			sameChecks := len(got.Checks)+len(want.Checks) == 0 || reflect.DeepEqual(got.Checks, want.Checks)
			if !reflect.DeepEqual(task.Err, err) || got.Decision != want.Decision || !sameChecks {
				t.Fatalf("%+v: got %+v, error %v, want %+v, error %v", task.Request, got, task.Err, want, err)
			}
			if task.Reserve && got.Allowed && random.IntN(2) == 0 {
				testkit.Must(t, errors.Join(got.Reservation.Refund(ctx), want.Reservation.Refund(ctx)))
			}
		}
		s.pass(13 * time.Second)
	}
}

func TestDoAllKeepsTheLimitAndSurvivesACrash(t *testing.T) {
	t.Parallel()
	const keys = 2500 // more than a batch takes
	s := newFixture(t)
	tasks := slices.Concat(tasksFor(2), tasksFor(2), tasksFor(keys), tasksFor(keys), tasksFor(keys))
	s.limiter("p", 2, time.Hour).DoAll(t.Context(), tasks)
	admitted := 0
	for _, task := range tasks {
		testkit.Must(t, task.Err)
		if task.Result.Allowed {
			admitted++
		}
	}
	if admitted != 2*keys {
		t.Errorf("%d admitted, want two for each key", admitted)
	}
	s.crash()
	s.start()
	l := s.limiter("p", 9, time.Hour)
	for key := range keys {
		expectUsed(t, l, strconv.Itoa(key), 2)
	}
}

func TestDoAllFailsOnlyTheTasksThatNeedAHungDisk(t *testing.T) {
	t.Parallel()
	for _, failOpen := range []bool{false, true} {
		s := newFixture(t, func(o *diskstore.Options) { o.Timeout = 20 * time.Millisecond })
		l, err := rollcap.Open(t.Context(), rollcap.Config{Name: "p", Store: s, FailOpen: failOpen, Rules: []rollcap.Rule{{Limit: 1, Window: time.Hour}}})
		testkit.Must(t, err)
		tasks := tasksFor(5000)
		tasks[1].Peek, tasks[4999].Peek = true, true
		resume := s.Stall()
		l.DoAll(t.Context(), tasks)
		resume()
		for i, task := range tasks {
			degraded, failed := !task.Peek && failOpen, !task.Peek && !failOpen
			if task.Result.Allowed == failed || task.Result.Degraded != degraded || errors.Is(task.Err, rollcap.ErrUnavailable) != failed {
				t.Fatalf("task %d: got %+v, error %v", i, task.Result.Decision, task.Err)
			}
		}
	}
}

func TestDoAllFailsOnlyTheTasksThatPassTheCap(t *testing.T) {
	t.Parallel()
	s := newFixture(t, noSync, capAt(floodedCap))
	l, tasks := s.limiter("p", 1, time.Hour), tasksFor(floodedCap/16)
	l.DoAll(t.Context(), tasks)
	for _, task := range tasks {
		used := 1
		if errors.Is(task.Err, rollcap.ErrMemoryCap) {
			used = 0
		}
		if task.Result.Allowed != (used == 1) {
			t.Fatalf("got %+v, error %v", task.Result.Decision, task.Err)
		}
		expectUsed(t, l, task.Checks[0].Key, used)
	}
	if !tasks[0].Result.Allowed || tasks[len(tasks)-1].Result.Allowed {
		t.Error("want the first task admitted, and the last past the cap")
	}
}
