package operator

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

const userRule = "{key: user, limit: 1, window: 1h}"

func refuse(p *Policy, user string, times int) {
	for range times {
		p.CountRefusal(0, &rollcap.Check{Key: user, Cost: 1})
	}
}

func countsOf(t *testing.T, p *Policy) map[string]int64 {
	t.Helper()
	refusals, err := p.Refusals(t.Context())
	testkit.Must(t, err)
	counts := map[string]int64{}
	for _, r := range refusals {
		counts[r.Key[0].Value] = r.Count
	}
	return counts
}

func TestRefusalsAddUpAcrossTheFleetOnlyUnderASecret(t *testing.T) {
	eachSecret(t, func(t *testing.T, f *fleet) {
		a, b := f.start(userRule), f.start(userRule)
		refuse(a.Policy, "kai", 2)
		refuse(b.Policy, "kai", 3)
		refuse(b.Policy, "caf\xe9", 1)
		for _, in := range []*instance{a, b, b} {
			testkit.Must(t, in.desk.ShareRefusals(t.Context()))
		}
		want, writes := map[string]int64{"kai": 5, "caf\xe9": 1}, int64(2)
		if f.secret == "" {
			want, writes = map[string]int64{"kai": 2}, 0
		}
		if got := countsOf(t, a.Policy); fmt.Sprint(got) != fmt.Sprint(want) || f.edits.Load() != writes || a.desk.SharesKeyText() != (writes > 0) {
			t.Errorf("got %v after %d writes, want %v after %d", got, f.edits.Load(), want, writes)
		}
	})
}

func TestRefusalsLeaveTheListsAfterAnHour(t *testing.T) {
	f := newFleet(t, testSecret)
	in := f.start(userRule)
	for _, step := range []struct {
		after       time.Duration
		times, want int
	}{{0, 5, 5}, {30 * time.Minute, 2, 7}, {31 * time.Minute, 1, 3}, {2 * time.Hour, 0, 0}} {
		f.pass(step.after)
		testkit.Must(t, in.desk.Sync(t.Context()))
		refuse(in.Policy, "kai", step.times)
		if got := countsOf(t, in.Policy)["kai"]; got != int64(step.want) {
			t.Errorf("after %v more the count is %d, want %d", step.after, got, step.want)
		}
	}
}

func TestAFloodKeepsTheMostRefusedAndOtherPolicies(t *testing.T) {
	const quiet = "quiet: {rules: [" + userRule + "]}"
	f := newFleet(t, testSecret)
	in := f.start(userRule)
	in.load(userRule, quiet)
	refuse(in.others[0], "kim", 1)
	for i := range 20_000 {
		user := fmt.Sprint(i)
		if i%100 == 0 {
			user += strings.Repeat("x", rollcap.MaxKeyBytes-len(user))
		}
		refuse(in.Policy, user, 1+i%2)
		if i == 5000 {
			refuse(in.Policy, "kai", 9)
		}
	}
	bytes := 0
	for name := range in.tally.rows {
		bytes += name.bytes()
	}
	if bytes > mostTallyBytes || len(in.tally.rows) != in.tally.recent.Len()+len(in.tally.most) {
		t.Errorf("%d rows take %d bytes, want at most %d", len(in.tally.rows), bytes, mostTallyBytes)
	}
	if f.edits.Load() != 0 {
		t.Errorf("refusals made %d writes of their own", f.edits.Load())
	}
	testkit.Must(t, in.desk.ShareRefusals(t.Context()))

	other := f.start(userRule)
	other.load(userRule, quiet)
	if counts := countsOf(t, other.Policy); counts["kai"] != 9 || counts["19999"] != 2 || countsOf(t, other.others[0])["kim"] != 1 {
		t.Errorf("kai has %d, the latest key %d, and the quiet policy %v", counts["kai"], counts["19999"], countsOf(t, other.others[0]))
	}
}

func TestSharingIsOneBoundedWriteAndEveryPolicyHasItsTurn(t *testing.T) {
	var others []string
	for i := range 3 * maxSharedPolicies {
		others = append(others, fmt.Sprintf("p%d: {rules: [%s]}", i, userRule))
	}
	f := newFleet(t, testSecret)
	in, reader := f.start(userRule), f.start(userRule)
	in.load(userRule, others...)
	reader.load(userRule, others...)
	for round := range int64(3) {
		for _, p := range in.others {
			for i := range 200 {
				refuse(p, fmt.Sprint(round, "-", i), 1)
			}
		}
		f.editedBytes.Store(0)
		f.pass(time.Minute)
		testkit.Must(t, in.desk.Sync(t.Context()))
		testkit.Must(t, in.desk.ShareRefusals(t.Context()))
		if f.edits.Load() != round+1 || f.editedBytes.Load() > sharedBytes {
			t.Errorf("round %d ends with %d writes, the last of %d bytes", round+1, f.edits.Load(), f.editedBytes.Load())
		}
	}
	for _, p := range reader.others {
		if len(countsOf(t, p)) == 0 {
			t.Errorf("policy %s was never shared", p.described.Name)
		}
	}
}
