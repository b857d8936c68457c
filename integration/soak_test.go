//go:build linux

package integration_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

var soakTime = flag.Duration("soak", 0, "the least time for which TestSoak runs")

const (
	// betweenEvents is shorter than the windows, so that most of them have an event in them.
	betweenEvents = 1500 * time.Millisecond
	storeTimeout  = time.Second
	// stallTime is longer than storeTimeout.
	stallTime = 1500 * time.Millisecond
	pollTime  = 100 * time.Millisecond
	// overtime is how long a soak may go on to reach every limit.
	overtime = 2 * time.Minute
)

// TestSoak runs servers on every store at once, under paced traffic, while they and their
// stores are killed, stalled and reconfigured. It then judges the callers' own record.
// Without -soak it ends once every event has happened and every limit has been reached.
func TestSoak(t *testing.T) {
	t.Parallel()
	var stores sync.WaitGroup // t.Parallel would run only as many as there are cores
	for name, start := range soakStores {
		stores.Go(func() {
			t.Run(name, func(t *testing.T) { newSoak(t, start(t)).run() })
		})
	}
	stores.Wait()
}

// A soak is one store's run.
type soak struct {
	t         *testing.T
	store     soakStore
	instances []*consoleServer
	client    *soakClient
	record    *soakRecord
	sizes     sizeHistory
	// events counts each kind of event that has happened.
	events map[string]int
}

func newSoak(t *testing.T, store soakStore) *soak {
	s := &soak{t: t, store: store, events: map[string]int{}}
	var addresses []string
	for range store.instances {
		instance := startConsoleServer(t, soakPolicies(0), "--store", store.url, "--store-timeout", storeTimeout.String())
		s.instances, addresses = append(s.instances, instance), append(addresses, instance.address)
	}
	s.record = newSoakRecord(soakRules)
	s.client = newSoakClient(addresses, s.record)
	t.Cleanup(s.client.http.CloseIdleConnections)
	return s
}

func (s *soak) run() {
	ctx, stop := context.WithCancel(s.t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for i, turn := range soakCallers {
		caller := &soakCaller{soakClient: s.client, ctx: ctx, random: rand.New(rand.NewPCG(1, uint64(i)))}
		callers.Go(func() {
			for ctx.Err() == nil {
				turn(caller)
			}
		})
	}
	for round := 0; !s.isOver(round); round++ {
		s.playRound(round)
	}
	stop()
	callers.Wait()
	s.report()
}

func (s *soak) isOver(rounds int) bool {
	late := s.record.now() - *soakTime
	if rounds == 0 || late < 0 {
		return false
	}
	verdict := s.record.judge()
	return len(verdict.faults) > 0 || len(verdict.unproved) == 0 || late > overtime
}

// playRound lets each event happen once. A process that is killed starts small again, which
// would hide a leak. So the first instance and the store's servers are killed only in the
// first third of a run, and measured in the rest.
func (s *soak) playRound(round int) {
	measuring := round > 0 && s.record.now() > *soakTime/3
	happen := func(name string, event func()) {
		s.store.pass(betweenEvents)
		if measuring {
			s.sizes.add(s.measure())
		}
		event()
		s.awaitReadiness()
		s.events[name]++
	}
	happen("reloads", func() { s.reload(round + 1) })
	happen("overrides", func() { s.override(planLimits[(round+1)%len(planLimits)]) })
	if s.store.stall != nil {
		happen("stalls of the store", func() { s.store.stall(s.instances[0]) })
	}
	if !measuring {
		happen("kills of an instance", func() { s.kill(s.instances[0]) })
	}
	if !measuring && s.store.kill != nil {
		happen("kills of the store", s.store.kill)
	}
	for _, instance := range s.instances[1:] {
		happen("kills of an instance", func() { s.kill(instance) })
	}
}

// kill keeps an instance down until a caller has retried. An instance starts so quickly that
// every caller could miss the gap.
func (s *soak) kill(instance *consoleServer) {
	from, retriesBefore := s.record.now(), s.record.countOf(retries)
	instance.Kill()
	s.await("a retry", func() error {
		if s.record.countOf(retries) == retriesBefore {
			return errors.New("no caller has met the killed instance")
		}
		return nil
	})
	if s.store.forgets {
		s.record.addLoss(span{from, s.record.now()})
		defer s.record.changeLimit(planRule, planLimits[0])() // the override has gone too
	}
	instance.start()
}

func (s *soak) reload(edit int) {
	limit := gameLimits[edit%len(gameLimits)]
	inForce := s.record.changeLimit(gameRule, limit)
	for _, instance := range s.instances {
		instance.write("policies.yaml", soakPolicies(edit))
	}
	s.awaitLimit(gameRule, fieldValues{"user": "u", "game": "g"}, limit)
	inForce()
}

// override sets the plan's limit, or lifts the override if the limit is the file's.
func (s *soak) override(limit int) {
	fields := fieldValues{"account": planAccount}
	body := soakRequest{Fields: fields, Limit: fmt.Append(nil, limit), For: "1h"}
	if limit == planLimits[0] {
		body = soakRequest{Fields: fields, Limit: []byte("null")}
	}
	inForce := s.record.changeLimit(planRule, limit)
	s.await("the override", func() error {
		reply := s.client.post(s.t.Context(), 0, planRule.policy+"/override", body)
		// A lift is a 400 if the override has already gone.
		if reply.status != http.StatusOK && reply.status != http.StatusBadRequest {
			return fmt.Errorf("%v", reply)
		}
		return nil
	})
	s.awaitLimit(planRule, fields, limit)
	inForce()
}

// awaitLimit waits until every instance judges by a limit.
func (s *soak) awaitLimit(rule *soakRule, fields fieldValues, limit int) {
	for i, instance := range s.instances {
		s.await(fmt.Sprintf("a limit of %d in %v", limit, rule), func() error {
			reply := s.client.post(s.t.Context(), i, rule.policy+"/peek", soakRequest{Fields: fields, Explain: true})
			if !slices.ContainsFunc(reply.Rules, func(r ruleUsage) bool { return r.Name == rule.name && r.Limit == limit }) {
				return fmt.Errorf("%v\n%s", reply, notableLog(instance))
			}
			return nil
		})
	}
}

func (s *soak) awaitReadiness() {
	for _, instance := range s.instances {
		s.await("readiness", func() error {
			status, reply := instance.send(http.MethodGet, "/readyz", nil, http.Header{})
			if status != http.StatusOK {
				return fmt.Errorf("%s\n%s", reply, notableLog(instance))
			}
			return nil
		})
	}
}

func (s *soak) await(what string, try func() error) {
	testkit.Eventually(s.t, what, func() error {
		err := try()
		if err != nil {
			s.store.pass(pollTime)
		}
		return err
	})
}

// notableLog returns the end of an instance's log, without the lines of single requests.
func notableLog(instance *consoleServer) string {
	lines := slices.DeleteFunc(strings.Split(instance.Output(), "\n"), func(line string) bool { return strings.Contains(line, "request not judged") })
	return strings.Join(lines[max(0, len(lines)-10):], "\n")
}

func (s *soak) report() {
	verdict := s.record.judge()
	lines := []string{
		fmt.Sprintf("%v with %s", s.record.now().Round(time.Second), listCounts(s.events)),
		listCounts(s.record.counts),
	}
	if s.store.summary != nil {
		lines = append(lines, s.store.summary())
	}
	sizes, grown := s.sizes.compare()
	s.t.Log(strings.Join(slices.Concat(lines, verdict.figures, sizes), "\n"))

	for _, fault := range verdict.faults[:min(len(verdict.faults), 10)] {
		s.t.Error(fault)
	}
	if len(verdict.faults) > 0 {
		s.t.Fatalf("%d faults in all", len(verdict.faults))
	}
	for _, gap := range verdict.unproved {
		s.t.Errorf("the run proves too little: %s", gap)
	}
	if len(grown) > 0 && *soakTime >= timeToLevelOff {
		s.t.Errorf("these have grown: %s", strings.Join(grown, ", "))
	}
}

func listCounts(counts map[string]int) string {
	var items []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		items = append(items, fmt.Sprint(counts[name], " ", name))
	}
	return strings.Join(items, ", ")
}
