package service

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// A supportDesk is one policy in memory. Its methods take fields such as "account=kai ip=192.0.2.1".
type supportDesk struct {
	*Policy
	t *testing.T
}

func openSupportDesk(t *testing.T, logs *rollcap.MemoryStore, rules string) supportDesk {
	file, err := policy.Parse("test", []byte("policies: {p: {rules: ["+rules+"]}}"))
	testkit.Must(t, err)
	s, err := New(t.Context(), Config{Storage: Storage{Store: logs}, Policies: file.Policies, Logger: slog.New(slog.DiscardHandler)})
	testkit.Must(t, err)
	return supportDesk{s.Policies()[0], t}
}

func emptyMemoryStore(t *testing.T) *rollcap.MemoryStore {
	logs := rollcap.NewMemoryStore(rollcap.DefaultMemoryCap)
	t.Cleanup(func() { logs.Close() })
	return logs
}

func valuesIn(fields string) (values policy.Values) {
	for pair := range strings.FieldsSeq(fields) {
		name, text, _ := strings.Cut(pair, "=")
		values = append(values, policy.Value{Name: name, Text: text})
	}
	return values
}

func (d supportDesk) request(fields ...string) {
	for _, each := range fields {
		testkit.Must(d.t, d.Decide(d.t.Context(), &Call{Values: valuesIn(each), Cost: 1}))
	}
}

func (d supportDesk) expectVerdict(fields string, want Verdict) Findings {
	d.t.Helper()
	found, err := d.LookUp(d.t.Context(), valuesIn(fields))
	testkit.Must(d.t, err)
	if found.Verdict != want {
		d.t.Errorf("%s has the verdict %d, want %d: %+v", fields, found.Verdict, want, found.Rules)
	}
	return found
}

func TestALookUpByPartOfAKeyIsNeverClear(t *testing.T) {
	const rules, home = "{key: [account, ip], limit: 1, window: 1h}, {key: account, limit: 9, window: 1h}", "account=kai ip=192.0.2.1"
	logs := emptyMemoryStore(t)
	d := openSupportDesk(t, logs, rules)
	d.expectVerdict(home, Clear)
	d.request(home, home)
	found := d.expectVerdict("account=kai", Blocked)
	if source := found.Rules[0]; len(source.Leads) != 1 || source.Needs[0] != "ip" || found.Rules[1].Verdict != Clear {
		t.Errorf("got %+v", found.Rules)
	}
	d.expectVerdict("account=kim", Unknown)

	other := openSupportDesk(t, logs, rules)
	other.expectVerdict("account=kai", Unknown)
	other.expectVerdict(home, Blocked)
	for i := range 1000 {
		d.request(fmt.Sprint("ip=192.0.2.9 account=", i/3))
	}
	if found, err := d.LookUp(t.Context(), valuesIn("account=kai")); err != nil || found.Verdict == Clear {
		t.Errorf("after a flood the verdict is %d, with error %v", found.Verdict, err)
	}

	_, err := other.Reset(t.Context(), Operator{Name: "ana"}, operator.Order{Values: valuesIn("account=kai")})
	testkit.Must(t, err)
	d.expectVerdict("account=kai", Unknown)
	if entries := d.expectVerdict(home, Clear).Rules[0].Standing.Entries; len(entries) > 0 {
		t.Errorf("the reset has left %v", entries)
	}
}

func TestALookUpKnowsOfCostsTiersAndOverrides(t *testing.T) {
	d := openSupportDesk(t, emptyMemoryStore(t), "{key: user, limit: 10, window: 1h, cost: tokens}")
	d.request("user=kai tokens=8", "user=kai tokens=5")
	d.expectVerdict("user=kai", Short)
	_, err := d.SetOverride(t.Context(), Operator{Name: "ana"}, operator.Order{Values: valuesIn("user=kai")}, 20, time.Hour)
	testkit.Must(t, err)
	if s := d.expectVerdict("user=kai", Clear).Rules[0].Standing; s.Limit != 20 || s.Override.By != "ana" || s.Remaining != 12 {
		t.Errorf("got %+v", s)
	}

	d = openSupportDesk(t, emptyMemoryStore(t), "{key: user, limit: 2, window: 1h, tiers: [{when: {plan: trial}, limit: 1}, {when: {plan: pro}, limit: 9}]}")
	d.request("user=kai plan=trial", "user=kim plan=pro", "user=kim plan=pro")
	d.expectVerdict("user=kai", Unknown)
	d.expectVerdict("user=kim", Unknown)
	d.expectVerdict("user=kim plan=pro", Clear)
	d.request("user=kai plan=trial")
	d.expectVerdict("user=kai", Blocked)
	d.expectVerdict("user=kai plan=pro", Clear)
}
