package httplimit_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/httplimit"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func (s *site) client(options *httplimit.TransportOptions) *http.Client {
	transport, err := httplimit.NewTransport(s.limiter, options)
	testkit.Must(s.t, err)
	return &http.Client{Transport: transport, Timeout: 30 * time.Second}
}

func fetch(client *http.Client, url string) error {
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.ReadAll(response.Body)
	return err
}

// A sender stands in for the network where time is faked.
type sender func(*http.Request)

func (send sender) RoundTrip(r *http.Request) (*http.Response, error) {
	send(r)
	return httptest.NewRecorder().Result(), nil
}

func TestAFleetStaysWithinTheQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var sentAt []time.Duration
		start, logs := time.Now(), newMemoryStore(t)
		base := sender(func(*http.Request) {
			mu.Lock()
			defer mu.Unlock()
			sentAt = append(sentAt, time.Since(start).Round(time.Second))
		})
		var fleet sync.WaitGroup
		for _, host := range []string{"api.test", "API.test:443", "api.test."} {
			s := &site{t: t}
			s.limiter = s.open(rollcap.Config{Name: "out", Rules: []rollcap.Rule{{Limit: 2, Window: time.Second}}, Store: logs})
			client := s.client(&httplimit.TransportOptions{Base: base})
			for range 2 {
				fleet.Go(func() { testkit.Must(t, fetch(client, "https://"+host)) })
			}
		}
		fleet.Wait()
		if want := []time.Duration{0, 0, time.Second, time.Second, 2 * time.Second, 2 * time.Second}; !slices.Equal(sentAt, want) {
			t.Errorf("sent at %v, want %v", sentAt, want)
		}
	})
}

type watchedBody struct {
	io.Reader
	closed bool
}

func (b *watchedBody) Close() error { b.closed = true; return nil }

func TestARequestThatCannotWaitIsNotSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := 0
		s := newSite(t, hourly(2))
		client := s.client(&httplimit.TransportOptions{
			Base: sender(func(*http.Request) { sent++ }),
			Keys: func(r *http.Request) []string { return []string{r.URL.User.Username()} },
			Cost: func(r *http.Request) int { return len(r.URL.Path) },
			Skip: func(r *http.Request) bool { return r.URL.Path == "/health" },
		})
		testkit.Must(t, errors.Join(fetch(client, "https://kai@api.test/2"), fetch(client, "https://api.test/health")))
		for _, c := range []struct {
			url, mention string
			timeout      time.Duration
			want         error
		}{
			{"https://kai@api.test/", "fits in 1h0m0s, which is past the deadline", time.Minute, rollcap.ErrWaitTooLong},
			{"https://ana@api.test/big", "can never fit", 0, rollcap.ErrWaitTooLong},
			{"https://api.test/", "key", 0, rollcap.ErrInvalid},
			{"https://kai@api.test/", "canceled", 0, context.Canceled},
		} {
			ctx, cancel := context.WithCancel(t.Context())
			defer time.AfterFunc(time.Second, cancel).Stop()
			body := &watchedBody{Reader: strings.NewReader("x")}
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, c.url, body)
			client.Timeout = c.timeout
			_, err := client.Do(request)
			if !errors.Is(err, c.want) || !strings.Contains(err.Error(), c.mention) || !body.closed || sent != 2 {
				t.Errorf("%s: got %v, want %q; body closed: %t; %d sent", c.url, err, c.mention, body.closed, sent)
			}
		}
	})
}

func TestEachRedirectIsCharged(t *testing.T) {
	s := newSite(t, hourly(3)).serve(http.RedirectHandler("/again", http.StatusFound))
	err := fetch(s.client(&httplimit.TransportOptions{Base: s.server.Client().Transport}), s.server.URL)
	if !errors.Is(err, rollcap.ErrWaitTooLong) {
		t.Errorf("got %v, want ErrWaitTooLong", err)
	}
	s.recorded("", 3)
}

func TestAResendByTheBaseTransportWaitsToo(t *testing.T) {
	for limit, want := range map[int]error{4: nil, 3: rollcap.ErrWaitTooLong} {
		var received atomic.Int64
		var both sync.WaitGroup
		both.Add(2)
		s := newSite(t, hourly(limit)).serve(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			switch received.Add(1) {
			case 1, 2: // This leaves two idle connections, so that one is ready for the resend.
				both.Done()
				both.Wait()
			case 3:
				panic(http.ErrAbortHandler)
			}
		}))
		client := s.client(&httplimit.TransportOptions{Base: s.server.Client().Transport})
		var first sync.WaitGroup
		for range 2 {
			first.Go(func() { testkit.Must(t, fetch(client, s.server.URL)) })
		}
		first.Wait()
		err := fetch(client, s.server.URL)
		s.server.Close()
		if !errors.Is(err, want) || int(received.Load()) != limit {
			t.Errorf("limit %d: the server got %d, and the error is %v", limit, received.Load(), err)
		}
		s.recorded("", limit)
	}
}

func TestBodiesAndUpgradesOutliveTheRoundTrip(t *testing.T) {
	s := newSite(t, hourly(9)).serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Upgrade") == "" {
			_, _ = w.Write(make([]byte, 1<<20))
			return
		}
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		_, _ = io.WriteString(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
		_, _ = io.CopyN(conn, conn, 2)
	}))
	client := s.client(&httplimit.TransportOptions{Base: s.server.Client().Transport})
	testkit.Must(t, fetch(client, s.server.URL))

	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, s.server.URL, nil)
	request.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
	response, err := client.Transport.RoundTrip(request)
	testkit.Must(t, err)
	defer response.Body.Close()
	_, _ = io.WriteString(response.Body.(io.Writer), "hi")
	echoed, err := io.ReadAll(response.Body)
	if string(echoed) != "hi" || response.Request != request {
		t.Errorf("got %q, %v, for request %p", echoed, err, response.Request)
	}
}

func TestAPassedDeadlineIsATimeout(t *testing.T) {
	client := newSite(t, hourly(1)).client(&httplimit.TransportOptions{Base: sender(func(*http.Request) { t.Error("sent") })})
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "https://api.test", nil)
	_, err := client.Do(request)
	if timeout, ok := errors.AsType[net.Error](err); !ok || !timeout.Timeout() {
		t.Errorf("got %v, want a timeout", err)
	}
}

func TestATransportRefusesARuleThatBans(t *testing.T) {
	_, err := httplimit.NewTransport(newSite(t, banning("")).limiter, nil)
	if !errors.Is(err, rollcap.ErrInvalid) || !strings.Contains(err.Error(), "remove the ban") {
		t.Errorf("got %v", err)
	}
}
