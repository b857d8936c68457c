package operator

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/memory"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
)

const testSecret = "0123456789abcdef"

// A fleet is a store on a test's clock, which counts what is asked of its records.
type fleet struct {
	*memory.Store
	t      *testing.T
	secret string
	now    atomic.Int64
	// edits counts calls, editedBytes their values, and listedSets the sets asked about.
	edits, editedBytes, listedSets atomic.Int64
}

func newFleet(t *testing.T, secret string) *fleet {
	f := &fleet{t: t, secret: secret}
	f.now.Store(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro())
	// Each reading takes a microsecond, so that no two things happen at once.
	f.Store = memory.New(64<<20, func() time.Time { return time.UnixMicro(f.now.Add(1)) })
	t.Cleanup(f.Close)
	return f
}

// eachSecret runs a test with key text sealed, and with digests alone.
func eachSecret(t *testing.T, test func(t *testing.T, f *fleet)) {
	t.Run("secret", func(t *testing.T) { test(t, newFleet(t, testSecret)) })
	t.Run("no secret", func(t *testing.T) { test(t, newFleet(t, "")) })
}

func (f *fleet) pass(length time.Duration) { f.now.Add(length.Microseconds()) }

func (f *fleet) EditRecords(ctx context.Context, edits []store.RecordEdit) (int64, error) {
	f.edits.Add(1)
	for _, edit := range edits {
		f.editedBytes.Add(int64(len(edit.Value)))
	}
	return f.Store.EditRecords(ctx, edits)
}

func (f *fleet) ListRecords(ctx context.Context, sets []*store.RecordSet) (int64, error) {
	f.listedSets.Add(int64(len(sets)))
	return f.Store.ListRecords(ctx, sets)
}

// An instance has the policy p, which its methods are about.
type instance struct {
	*Policy
	fleet   *fleet
	t       *testing.T
	amended *policy.Policy
	limiter *rollcap.Limiter
	others  []*Policy
}

// start takes the rules of p, in YAML.
func (f *fleet) start(rules string) *instance {
	d := New(Config{Secret: []byte(f.secret), Shared: true, Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(f.t, d.Connect(f.t.Context(), f))
	in := &instance{Policy: &Policy{desk: d}, fleet: f, t: f.t}
	in.load(rules)
	return in
}

// load also takes the lines of other policies.
func (in *instance) load(rules string, others ...string) {
	in.t.Helper()
	file, err := policy.Parse("test", []byte("policies:\n  p: {rules: ["+rules+"]}\n  "+strings.Join(others, "\n  ")))
	testkit.Must(in.t, err)
	views := in.desk.Load(file.Policies)
	in.Policy, in.others, in.amended = views[0], views[1:], views[0].Amended()
	limiter, err := in.amended.Open(in.t.Context(), in.fleet.Store, nil)
	testkit.Must(in.t, err)
	in.t.Cleanup(func() { limiter.Close() })
	in.limiter = limiter
}

// values takes pairs such as "account=kai ip=192.0.2.1".
func values(text string) (v policy.Values) {
	for pair := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(pair, "=")
		v = append(v, policy.Value{Name: name, Text: value})
	}
	return v
}

func order(fields string, rules ...string) Order { return Order{Values: values(fields), Rules: rules} }

// checks first catches up with the store, as a poll would.
func (in *instance) checks(fields string) []rollcap.Check {
	in.t.Helper()
	testkit.Must(in.t, in.desk.Sync(in.t.Context()))
	checks, err := in.amended.AppendChecks(nil, values(fields), 1)
	testkit.Must(in.t, err)
	return checks
}

// expect makes a request for each outcome.
func (in *instance) expect(fields string, outcomes ...bool) {
	in.t.Helper()
	for i, allowed := range outcomes {
		var result rollcap.Result
		testkit.Must(in.t, in.limiter.Do(in.t.Context(), rollcap.Request{Checks: in.checks(fields)}, &result))
		if result.Allowed != allowed {
			in.t.Errorf("request %d with %s got %+v, want allowed to be %v", i+1, fields, result.Decision, allowed)
		}
	}
}

func (in *instance) set(fields string, limit int, length time.Duration) {
	in.t.Helper()
	_, err := in.SetOverride(in.t.Context(), "ana", order(fields), limit, length)
	testkit.Must(in.t, err)
}

func (in *instance) reset(fields string, rules ...string) []string {
	in.t.Helper()
	names, err := in.Reset(in.t.Context(), "ana", order(fields, rules...), in.limiter)
	testkit.Must(in.t, err)
	return names
}

func expectInvalid(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.Is(err, rollcap.ErrInvalid) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got the error %v, want bad input with %q", err, cause)
	}
}
