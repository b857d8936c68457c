//go:build unix

package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store/redisstore"
)

// delayScript delays a client's first script call for the key late until one for the key
// early has run, and meanwhile has returned.
func delayScript(early, late string, meanwhile func()) scriptWrapper {
	ran := make(chan struct{})
	announce := sync.OnceFunc(func() { close(ran) })
	var kept atomic.Bool
	return func(cmd redis.Cmder, send func() error) error {
		key := cmd.Args()[3]
		isFirstLate := key == late && !kept.Swap(true)
		if isFirstLate {
			<-ran
			meanwhile()
		}
		err := send()
		if key == early && err == nil {
			announce()
		}
		return err
	}
}

// A paused request has its hold on one log, and has yet to reach the other.
type paused struct {
	key        string
	held, last *rollcap.Limiter // each log alone, through another store
	resume     func() (rollcap.Decision, error)
	cancel     func()
	sent       func() error // waits for whatever its store still has to send
}

// pause starts such a request. The log that is held comes first in the order of logs, or
// second.
func pause(t *testing.T, cluster *redistest.Cluster, reserve, heldFirst bool) paused {
	other, policy := open(t, cluster.URL, patient), t.Name()
	key := straddling(cluster, other, policy)
	rules := []string{"user", "game"}
	if !heldFirst {
		rules = []string{"game", "user"}
	}
	alone := func(rule string) *rollcap.Limiter {
		return faulttest.Open(t, other, policy, rollcap.Rule{Name: rule, Limit: 1, Window: time.Hour})
	}

	reached, resume := make(chan struct{}), make(chan struct{})
	client := wrappingScripts(t, cluster, delayScript(other.Key(policy, rules[0], key), other.Key(policy, rules[1], key), func() {
		close(reached)
		select {
		case <-resume:
		case <-t.Context().Done():
		}
	}))
	s := keep(t)(redisstore.New(t.Context(), client, patient))
	l := play(t, s, policy, 1, 1)
	ctx, cancel := context.WithCancel(t.Context())
	var d rollcap.Decision
	done := make(chan error, 1)
	go func() {
		var err error
		if reserve {
			d, _, err = l.Reserve(ctx, key, key)
		} else {
			d, err = l.Allow(ctx, key, key)
		}
		s.AwaitBackground()
		done <- err
	}()
	<-reached
	return paused{key, alone(rules[0]), alone(rules[1]), func() (rollcap.Decision, error) {
		close(resume)
		err := <-done
		return d, err
	}, cancel, s.Close}
}

// loggingCommands has a server keep every command in its slow log, for scriptCalls.
var loggingCommands = []string{"slowlog-log-slower-than 0", "slowlog-max-len 1000000"}

// scriptCalls counts the calls of the batch script.
func scriptCalls(cluster *redistest.Cluster) (n int) {
	for _, shard := range cluster.Shards {
		for _, entry := range shard.Client.SlowLogGet(context.Background(), -1).Val() {
			if entry.Args[0] == "evalsha" && beginsBatch(entry.Args[3]) {
				n++
			}
		}
	}
	return n
}

func TestHolds(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, loggingCommands...)
	// contend makes a request that only the hold refuses, and returns once it has
	// tried several times.
	contend := func(t *testing.T, p paused) <-chan bool {
		allowed, before := make(chan bool, 1), scriptCalls(cluster)
		go func() {
			d, err := p.held.Allow(t.Context(), p.key)
			if err != nil {
				t.Error(err)
			}
			allowed <- d.Allowed
		}()
		testkit.Eventually(t, "retries", func() error {
			if n := scriptCalls(cluster) - before; n < 4 && len(allowed) == 0 {
				return fmt.Errorf("%d calls", n)
			}
			return nil
		})
		return allowed
	}

	for _, reserve := range []bool{false, true} {
		t.Run(fmt.Sprint("released, reserve ", reserve), func(t *testing.T) {
			p := pause(t, cluster, reserve, true)
			expect(t, p.last, true, 0, p.key)
			allowed := contend(t, p)
			d, err := p.resume()
			if err != nil || d.Allowed {
				t.Errorf("got %+v, error %v, want a refusal", d, err)
			}
			if !<-allowed {
				t.Error("a hold that was released refused a request")
			}
		})
	}
	t.Run("confirmed", func(t *testing.T) {
		p := pause(t, cluster, false, true)
		allowed := contend(t, p)
		d, err := p.resume()
		if err != nil || !d.Allowed || <-allowed {
			t.Errorf("got %+v, error %v, want this admitted and no other", d, err)
		}
		before := scriptCalls(cluster)
		expect(t, p.held, false, 0, p.key)
		if n := scriptCalls(cluster) - before; n != 1 {
			t.Errorf("a refusal took %d calls: the hold is still pending", n)
		}
	})
	t.Run("lapsed before its release", func(t *testing.T) {
		p := pause(t, cluster, false, true)
		expect(t, p.last, true, 0, p.key)
		// After a step of the clock, an admission drops the record of the hold.
		later := onClock(t, clusterClient(t, cluster), func() time.Time { return time.Now().Add(30 * time.Minute) }, false)
		rule := p.held.Rules()[0]
		rule.Limit = 2
		expect(t, faulttest.Open(t, later, t.Name(), rule), true, 0, p.key)
		_, err := p.resume()
		expectError(t, err, nil, "may stay charged")
	})
	t.Run("reset before its release", func(t *testing.T) {
		p := pause(t, cluster, false, true)
		expect(t, p.last, true, 0, p.key)
		testkit.Must(t, p.held.Reset(t.Context(), p.key))
		d, err := p.resume()
		if err != nil || d.Allowed {
			t.Errorf("got %+v, error %v, want a refusal", d, err)
		}
	})
	t.Run("cancelled", func(t *testing.T) {
		p := pause(t, cluster, false, true)
		p.cancel()
		expect(t, p.held, true, 0, p.key)
		// The other hold arrives only now, and its release must not have gone ahead.
		if _, err := p.resume(); !errors.Is(err, context.Canceled) {
			t.Errorf("got error %v, want the caller's", err)
		}
		testkit.Must(t, p.sent())
		d, err := p.last.Peek(t.Context(), p.key)
		if err != nil || d.Remaining != 1 {
			t.Errorf("got %+v, error %v, want nothing charged", d, err)
		}
	})
	t.Run("never ended", func(t *testing.T) {
		p := pause(t, cluster, false, true)
		rule := p.held.Rules()[0]
		expect(t, faulttest.Open(t, open(t, cluster.URL, unhurried), t.Name(), rule), false, 0, p.key)

		// Once its deadline has passed it is an entry like any other.
		later := onClock(t, clusterClient(t, cluster), func() time.Time { return time.Now().Add(30 * time.Minute) }, false)
		l := faulttest.Open(t, later, t.Name(), rule)
		_, err := l.Peek(t.Context(), p.key)
		testkit.Must(t, err)
		before := scriptCalls(cluster)
		expect(t, l, false, 0, p.key)
		if n := scriptCalls(cluster) - before; n != 1 {
			t.Errorf("a refusal took %d calls: the hold is still pending", n)
		}
	})
	// Each of two requests holds the log that the other wants. The one that lacks
	// the first log gives way, so neither has to wait for its deadline.
	t.Run("crossed", func(t *testing.T) {
		first, second := pause(t, cluster, false, true), pause(t, cluster, false, false)
		refused := make(chan bool, 1)
		go func() {
			d, err := second.resume()
			refused <- err == nil && !d.Allowed
		}()
		d, err := first.resume()
		if err != nil || !d.Allowed || !<-refused {
			t.Errorf("got %+v, error %v, want this admitted and the other refused", d, err)
		}
	})
	t.Run("closing confirms", func(t *testing.T) {
		s := open(t, cluster.URL, patient)
		key := straddling(cluster, s, t.Name())
		expect(t, play(t, s, t.Name(), 1, 1), true, 0, key, key)
		s.Close()
		if log := cluster.Shards[0].Do("get", s.Key(t.Name(), "user", key)); log[0] != 'p' {
			t.Errorf("the log %q still has a hold", log)
		}
	})
	t.Run("further refusals write nothing", func(t *testing.T) {
		s := open(t, cluster.URL, patient)
		l, key := play(t, s, "p", 1, 1), straddling(cluster, s, "p")
		expect(t, l, true, 0, key, "g")
		s.AwaitBackground()
		expect(t, l, false, 0, key, key)
		writes := func() (all []int) {
			for _, shard := range cluster.Shards {
				all = append(all, calls(shard, "set"))
			}
			return all
		}
		before := fmt.Sprint(writes())
		for i := range 10 {
			expect(t, l, false, 0, key, strings.Repeat("x", 1+i))
			expect(t, l, false, 0, strings.Repeat("x", 1+i), "g")
		}
		if after := fmt.Sprint(writes()); after != before {
			t.Errorf("the shards' writes went from %s to %s", before, after)
		}

		// After some admissions, the peeks stop: a hold and a confirm in each log.
		l = play(t, s, "roomy", 100, 100)
		key, cost := straddling(cluster, s, "roomy"), 0
		for range 10 {
			before := scriptCalls(cluster)
			_, err := l.Allow(t.Context(), key, key)
			testkit.Must(t, err)
			s.AwaitBackground()
			cost = scriptCalls(cluster) - before
		}
		if cost != 4 {
			t.Errorf("an admission took %d script calls", cost)
		}
	})
}

func TestHoldThatIsConfirmedEarnsABan(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t, loggingCommands...)
	p, s := pause(t, cluster, false, true), open(t, cluster.URL, patient)
	// The game makes the refusal final while the user's log has only a pending hold.
	expect(t, p.last, true, 0, "full")
	l, before := faulttest.Open(t, s, t.Name(), banning(userRule), gameRule), scriptCalls(cluster)
	var group sync.WaitGroup
	group.Go(func() { expectRefused(t, l, true, p.key, "full") })
	testkit.Eventually(t, "retries", func() error {
		if n := scriptCalls(cluster) - before; n < 4 {
			return fmt.Errorf("%d calls", n)
		}
		return nil
	})
	_, err := p.resume()
	group.Wait()
	testkit.Must(t, err)
}
