//go:build unix

package main

import (
	"encoding/json"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/sharedtest"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
)

// A fleet is the instances on one durable store. Each is behind a relay.
type fleet struct {
	t         *testing.T
	instances []*instance
	client    *http.Client
	// restartStore is nil on disk, where the store ends with its instance.
	restartStore func()
}

type instance struct {
	*served
	relay *testproc.Relay
	start func() *served
}

// eachFleet runs a test with one instance on disk, and with two on each shared store.
func eachFleet(t *testing.T, policies string, test func(f *fleet), flags ...string) {
	t.Parallel()
	t.Run("disk", func(t *testing.T) {
		t.Parallel()
		test(startFleet(t, policies, "disk", 1, flags))
	})
	sharedtest.Each(t, func(t *testing.T, server sharedtest.Server) {
		f := startFleet(t, policies, server.URL, 2, flags)
		f.restartStore = func() { server.Stop(); server.Resume() }
		test(f)
	})
}

func startFleet(t *testing.T, policies, store string, size int, flags []string) *fleet {
	f := &fleet{t: t, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: fleetCallers}}}
	t.Cleanup(f.client.CloseIdleConnections)
	config := writeTemporary(t, policies)
	for range size {
		data, address := t.TempDir(), testproc.Address(testproc.FreePort(t))
		start := func() *served {
			return serve(t, data, append([]string{"--config", config, "--store", store, "--listen", address}, flags...)...)
		}
		f.instances = append(f.instances, &instance{start(), testproc.NewRelay(t, address), start})
	}
	return f
}

// loseReplies has the relays lose one reply in five.
func (f *fleet) loseReplies() {
	for i, in := range f.instances {
		var mu sync.Mutex
		random := rand.New(rand.NewPCG(1, uint64(i)))
		in.relay.LoseReplies(func([]byte) bool {
			mu.Lock()
			defer mu.Unlock()
			return random.IntN(5) == 0
		})
	}
}

type fleetReply struct {
	answer
	body     []byte
	Repeated bool
	Results  []struct{ Rules []struct{ Remaining int } }
}

// call tries the instances in turn, from any goroutine, until one gives a decision.
func (f *fleet) call(turn int, path, body string) (r fleetReply) {
	for began := time.Now(); time.Since(began) < 2*time.Minute; turn++ {
		relay := f.instances[turn%len(f.instances)].relay
		response, err := f.client.Post("http://"+relay.Address+"/v1/policies/"+path, "application/json", strings.NewReader(body))
		if err == nil {
			r = fleetReply{answer: answer{status: response.StatusCode}}
			r.body, err = io.ReadAll(response.Body)
			response.Body.Close()
		}
		if err == nil {
			err = json.Unmarshal(r.body, &r)
		}
		if err == nil && r.status != http.StatusServiceUnavailable {
			return r
		}
		time.Sleep(2 * time.Millisecond)
	}
	return r
}

func (f *fleet) expect(status, turn int, path, body string) fleetReply {
	f.t.Helper()
	r := f.call(turn, path, body)
	if r.status != status {
		f.t.Errorf("%s with %s gave %d %s, want %d", path, body, r.status, r.body, status)
	}
	return r
}

const fleetCallers = 16

// shortTimeout is for tests whose every call may be retried. On a cluster, a retry waits for a
// quarter of the timeout for what a killed instance held.
const shortTimeout = "--store-timeout=8s"

// sendWhileKilling has callers send so many requests, and kills an instance after each
// equal part of them.
func (f *fleet) sendWhileKilling(requests, kills int, send func(request int)) {
	var taken atomic.Int64
	due := make(chan struct{})
	var callers sync.WaitGroup
	for range fleetCallers {
		callers.Go(func() {
			for {
				request := int(taken.Add(1)) - 1
				if request >= requests {
					return
				}
				if part := requests / (kills + 1); request > 0 && request%part == 0 && request/part <= kills {
					due <- struct{}{}
				}
				if !f.t.Failed() {
					send(request)
				}
			}
		})
	}
	for kill := range kills {
		<-due
		in := f.instances[kill%len(f.instances)]
		in.Kill()
		in.served = in.start()
	}
	callers.Wait()
}

func (f *fleet) lostReplies() (lost int) {
	for _, in := range f.instances {
		lost += in.relay.Lost()
	}
	return lost
}
