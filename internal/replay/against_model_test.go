package replay

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/replay/logfile"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// runVariants is how many ways there are to run a policy: with and without the requests'
// own costs, and with and without Options.Count.
const runVariants = 4

// randomRun returns the options for one of the variants, the path of a CSV log, and its
// requests in the order to be judged.
func randomRun(t *testing.T, random *rand.Rand, rules []string, variant, size int) (Options, []string, []modelRequest) {
	options := optionsInFile(t, rules...)
	if variant&1 == 0 {
		options.CostField = "n"
	}
	if variant&2 != 0 {
		options.Count = []logfile.Condition{{Field: "result", Values: []string{"failed", "invalid"}}}
	}
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	columns := []string{"user", "game", "team", "n", "tokens", "ip", "quota", "path", "account", "result"}
	text := []byte("ts_us," + strings.Join(columns, ","))
	tick := []int64{1, 1000, 1e6}[random.IntN(3)]
	users, disorder := 1+random.IntN(size/4), []int{1, 50, size}[random.IntN(3)]
	var requests []modelRequest
	for i := range size {
		r := modelRequest{line: i + 2, micros: 1.7e15 + int64(i+random.IntN(disorder))*100_003/tick*tick, cost: 1, client: random.IntN(len(modelClients))}
		r.fields = map[string]string{
			"user":    fmt.Sprint("u", random.IntN(1+random.IntN(users))),
			"game":    pick("g0", "g1", "g2"),
			"team":    pick("", "red", "blue"),
			"n":       pick("1", "2", "3", "4"),
			"tokens":  pick("", "0", "1", "7", "12", "61"),
			"ip":      modelClients[r.client].address,
			"quota":   pick("", "", "", "", "0", "2", "30"),
			"path":    pick("/orders/7", "/orders", "/orders/7/items", "/export/a/b"),
			"account": pick("admin", "ADMIN", "Kai"),
			"result":  pick("failed", "invalid", "accepted"),
		}
		if options.CostField != "" {
			r.cost, _ = strconv.Atoi(r.fields["n"])
		}
		r.uncounted = options.Count != nil && r.fields["result"] == "accepted"
		text = fmt.Appendf(text, "\n%d", r.micros)
		for _, column := range columns {
			text = fmt.Appendf(text, ",%s", r.fields[column])
		}
		requests = append(requests, r)
	}
	slices.SortStableFunc(requests, func(a, b modelRequest) int { return cmp.Compare(a.micros, b.micros) })
	return options, writeLogs(t, string(text)), requests
}

func TestAgainstModel(t *testing.T) {
	for seed := range runVariants * len(modelPolicies) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			index, variant, size := seed/runVariants, seed%runVariants, 500
			if variant == index%runVariants && index%testkit.Size(7, 1) == 0 {
				size = 12_000 // several blocks
			}
			options, paths, requests := randomRun(t, rand.New(rand.NewPCG(uint64(seed), 0)), modelPolicies[index], variant, size)
			want := runModel(options, requests)
			checkDecisions(t, paths, want)
			checkSummary(t, paths, want)
		})
	}
}

func checkDecisions(t *testing.T, paths []string, m modelRun) {
	got := strings.Split(decisionsOf(t, paths, m.options), "\n")
	if len(got) != len(m.decisions)+1 {
		t.Fatalf("%d decisions, want %d", len(got)-1, len(m.decisions))
	}
	for i, d := range m.decisions {
		want := asJSON(t, d)
		if got[i] != want {
			t.Fatalf("decision %d: got %s, want %s", i+1, got[i], want)
		}
	}
}

func asJSON[T any](t *testing.T, value T) string {
	text, err := json.Marshal(value)
	testkit.Must(t, err)
	return string(text)
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %s\nwant %s", what, asJSON(t, got), asJSON(t, want))
	}
}

func checkSummary(t *testing.T, paths []string, m modelRun) {
	const top = 3
	rules := m.options.Policy.Rules
	alternatives, err := ParseAlternatives(m.options.Policy, []string{rules[0].Name + "=7/5m"})
	testkit.Must(t, err)
	s, err := Summarize(t.Context(), paths, m.options, top, alternatives)
	testkit.Must(t, err)

	current := m.comparison(&rules[0])
	current.Current = true
	want := Summary{
		Policy: "p", Requests: len(m.requests), Allowed: len(m.requests) - current.PolicyRefused, Refused: current.PolicyRefused,
		Span: new(spanOf(m.requests[0].micros, m.requests[len(m.requests)-1].micros)),
		Logs: []Log{{paths[0], len(m.requests)}}, LeftOut: LeftOut{Skipped: Skipped{First: []BadLine{}}},
	}
	if slices.ContainsFunc(rules, func(r policy.Rule) bool { return r.Shadow }) {
		want.WouldRefuse = new(m.count(func(d modelDecision) bool { return d.Allowed && d.WouldRefuse != nil }))
	}
	if slices.ContainsFunc(rules, func(r policy.Rule) bool { return r.Ban != nil }) {
		want.Banned = new(m.count(func(d modelDecision) bool { return d.Banned }))
	}
	if m.options.Count != nil {
		want.Counting = &Counting{[]string{"result=failed,invalid"}, m.count(func(d modelDecision) bool { return d.Uncounted }), *current.PolicyRefusedUncounted}
	}
	totals := *s
	totals.Rules = nil
	wantEqual(t, "the totals", totals, want)
	for i, got := range s.Rules {
		got.Settings, got.Compare = Settings{}, nil
		wantEqual(t, "rule "+got.Name, got, m.summary(&rules[i], top))
	}

	other := m.options
	other.Policy = &policy.Policy{Rules: slices.Clone(rules)}
	changed := &other.Policy.Rules[0]
	changed.Limit, changed.Window = 7, 5*time.Minute
	wantEqual(t, "the comparison", s.Rules[0].Compare, []Comparison{current, runModel(other, m.requests).comparison(changed)})
}
