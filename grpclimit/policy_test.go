package grpclimit_test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/grpclimit"
	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/policy"
)

// watch returns a limiter whose time stands still, and a function that edits its policy.
func watch(t *testing.T, body string) (l *policy.Limiter, edit func(body string) error) {
	path, logs := filepath.Join(t.TempDir(), "policies.yaml"), memory.New(1<<20, new(clock).now)
	t.Cleanup(logs.Close)
	write := func(body string) { testkit.Must(t, os.WriteFile(path, []byte("policies: {api: {"+body+"}}"), 0o600)) }
	write(body)
	l, err := policy.Watch(t.Context(), path, "api", &policy.WatchOptions{Store: logs, Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(t, err)
	t.Cleanup(func() { l.Close() })
	return l, func(body string) error { write(body); return l.Reload(t.Context()) }
}

func (o outcome) describes(want string) {
	o.t.Helper()
	if got := o.Details()[0].(*errdetails.QuotaFailure).GetViolations()[0].GetDescription(); got != want {
		o.t.Errorf("the violation is %q, want %q", got, want)
	}
}

func TestInterceptorsFromAPolicy(t *testing.T) {
	const body = `fields: {path: path, method: method, host: host}, rules: [
		{name: streams, key: ip, limit: %d, window: 1m, when: {path: "/grpc.testing.TestService/FullDuplexCall", method: POST, host: 127.0.0.1}},
		{key: user, limit: 1, window: 1h, optional: true, public: true, tiers: [{when: {user: pro}, limit: 2}]},
		{name: keys, key: header.x-key, limit: 0, window: 1h, optional: true}]`
	l, edit := watch(t, fmt.Sprintf(body, 1))
	if _, err := grpclimit.FromPolicy(l, nil, nil); !errors.Is(err, rollcap.ErrInvalid) || !strings.Contains(err.Error(), `"user"`) {
		t.Errorf("got %v, want an error that names the field", err)
	}
	guard, err := grpclimit.FromPolicy(l, nil, grpclimit.Fields{"user": grpclimit.Metadata("user")})
	testkit.Must(t, err)
	s := serve(t, guard)
	s.stream().is(codes.OK)
	s.stream().refused(time.Minute, "60000", "streams").describes("")
	s.call().is(codes.OK)
	s.call("user", "pro").is(codes.OK)
	s.call("user", "pro").is(codes.OK)
	s.call("user", "pro").refused(time.Hour, "3600000", "user").describes("at most 2 in any 1h0m0s")
	s.call("user", "a", "user", "b").is(codes.InvalidArgument)
	s.call("user", strings.Repeat("a", 5000)).is(codes.InvalidArgument)
	s.call("x-key", "a").refused(rollcap.Never, "-1", "keys")

	testkit.Must(t, edit(fmt.Sprintf(body, 2)))
	s.stream().is(codes.OK)
	s.stream().is(codes.ResourceExhausted)
}

func TestMessagesReportToAPolicy(t *testing.T) {
	l, _ := watch(t, `rules: [{name: hourly, limit: 100, window: 1h, cost: tokens}, {name: daily, limit: 1000, window: 1d, charge: after}]`)
	guard, err := grpclimit.FromPolicy(l, &grpclimit.Options{Estimates: estimates{"tokens": always(10)}}, nil)
	testkit.Must(t, err)
	s := serveWith(t, grpc.ChainStreamInterceptor(guard.StreamMessages, reportingEach))
	s.stream(saying("1"), saying("90"), saying("1")).refused(time.Hour, "-1", "hourly")
	d, err := l.WithExplain().Peek(t.Context(), policy.Fields{"tokens": "1"})
	if err != nil || d.Rules[0].Remaining != 9 || d.Rules[1].Remaining != 907 {
		t.Errorf("got %+v, %v; want room for 9 and 907", d.Rules, err)
	}
}
