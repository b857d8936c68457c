package replay

import (
	"fmt"
	"strings"
)

// This file has the wording that the text summary and the report share.

// A fact is one labelled line about a rule. Its label is in lower case.
type fact struct{ Label, Text string }

// verb is what the rule does to a request that does not fit.
func (r *RuleSummary) verb() string {
	if r.Shadow {
		return "would refuse"
	}
	return "refused"
}

// amountOf words a number of the rule's units, which are named after its cost field.
func (r *RuleSummary) amountOf(units uint64, atLeast bool) string {
	if r.Cost == "" {
		return countOf(int(units), "request")
	}
	return lowerBound(units, atLeast) + " " + showKey(r.Cost)
}

func lowerBound(n uint64, atLeast bool) string {
	if atLeast {
		return "at least " + grouped(n)
	}
	return grouped(n)
}

func (r *RuleSummary) demandOf(peak *Peak) string { return r.amountOf(peak.Demand, peak.AtLeast) }

// facts breaks down what a rule refused, and then gives its settings and what they did.
func (r *RuleSummary) facts() (facts []fact) {
	if r.RefusedUncounted != nil && r.Refusals() > 0 {
		uncounted := r.uncountedRefusals()
		facts = append(facts, fact{"of which", grouped(r.Refusals()-uncounted) + " counted, " + grouped(uncounted) + " uncounted"})
	}
	if u := r.Units; u != nil && u.Asked > 0 {
		text := lowerBound(u.Refused, u.AtLeast && u.Refused > 0) + " of " + r.amountOf(u.Asked, u.AtLeast)
		if !u.AtLeast {
			text += " (" + percent(u.Refused, u.Asked) + ")"
		}
		facts = append(facts, fact{"cost refused", text})
	}
	facts = append(facts, r.settingFacts()...)
	if b := r.Bans; b != nil && b.Started > 0 {
		facts = append(facts, fact{"banned", fmt.Sprintf("%s, in %s that refused %s",
			countOf(b.Keys, "key"), countOf(b.Started, "ban"), countOf(b.Refused, "further request"))})
	}
	if o := r.OtherLimits; o != nil {
		facts = append(facts, fact{"other limits", fmt.Sprintf("applied to %s, and %s %s", countOf(o.Requests, "request"), r.verb(), grouped(o.Refused))})
	}
	return facts
}

// warning says why a rule's figures may not mean what they seem to, or is empty.
func (s *Summary) warning(r *RuleSummary) string {
	idle := r.Keys == 0 && s.Requests > 0
	absent := "no request has the field " + showKey(strings.Join(r.AbsentFields, " or ")) + ": if the log calls it something else, pass --field"
	switch {
	case idle && len(r.AbsentFields) > 0:
		return "applied to nothing, and " + absent
	case idle:
		return "applied to no request: check that the log has its fields and values"
	case len(r.AbsentFields) > 0:
		return absent
	}
	return ""
}

// countingFacts has the refusals among the requests that were counted, and among the others.
func (s *Summary) countingFacts() []fact {
	if s.Counting == nil {
		return nil
	}
	share := func(refused, requests int) string {
		return fmt.Sprintf("refused %s of %s (%s)", grouped(refused), countOf(requests, "request"), percent(refused, requests))
	}
	return []fact{
		{"counted", share(s.Refused-s.RefusedUncounted, s.Requests-s.Uncounted) + " with " + showKey(strings.Join(s.Count, " and "))},
		{"uncounted", share(s.RefusedUncounted, s.Uncounted)},
	}
}

// busiestKeyScope says among which requests the busiest key was found, unless among all.
func (r *RuleSummary) busiestKeyScope() string {
	if r.OtherLimits == nil {
		return ""
	}
	return " (among those limited to " + grouped(r.Limit) + ")"
}

// comparisonNote says what the limits that are compared leave as it is, or is empty.
func (r *RuleSummary) comparisonNote() string {
	if r.OtherLimits == nil {
		return ""
	}
	return "Each takes the place of " + grouped(r.Limit) + " only. Other limits stay, with the row's window."
}

// A figureTable has a name and some figures in each row.
type figureTable struct {
	// Headings are those of the figures, in lower case unless they name a field.
	Headings []string
	Rows     []figureRow
}

type figureRow struct {
	// Name is raw text.
	Name    string
	Figures []string
	// Refusals is the length of the row's bar.
	Refusals int
	Current  bool
}

// addColumn adds a heading, and to each row the figure for its index.
func (t *figureTable) addColumn(heading string, figure func(row int) string) {
	t.Headings = append(t.Headings, heading)
	for i := range t.Rows {
		t.Rows[i].Figures = append(t.Rows[i].Figures, figure(i))
	}
}

// comparisonTable has a row for each of a rule's limits, which nameOf words.
func (s *Summary) comparisonTable(r *RuleSummary, nameOf func(Outcome) string) (t figureTable) {
	c := r.Compare
	for _, limit := range c {
		t.Rows = append(t.Rows, figureRow{Name: nameOf(limit.Outcome), Refusals: limit.Refusals(), Current: limit.Current})
	}
	t.addColumn(r.verb(), func(i int) string { return grouped(c[i].Refusals()) })
	t.addColumn("share", func(i int) string { return percent(c[i].Refusals(), s.Requests) })
	if s.Counting != nil {
		t.addColumn("counted", func(i int) string { return grouped(c[i].Refusals() - c[i].uncountedRefusals()) })
		t.addColumn("uncounted", func(i int) string { return grouped(c[i].uncountedRefusals()) })
	}
	if r.Units != nil {
		t.addColumn(r.verb()+" "+showKey(r.Cost), func(i int) string {
			return lowerBound(c[i].Units.Refused, c[i].Units.AtLeast && c[i].Units.Refused > 0)
		})
	}
	if len(r.Key) > 0 {
		t.addColumn("keys refused", func(i int) string { return grouped(c[i].KeysRefused) })
	}
	if r.Bans != nil {
		t.addColumn("bans", func(i int) string { return grouped(c[i].Bans.Started) })
	}
	if len(s.Rules) > 1 && !r.Shadow {
		t.addColumn("refused by any rule", func(i int) string { return grouped(c[i].PolicyRefused) })
		if s.Counting != nil {
			t.addColumn("of them uncounted", func(i int) string { return grouped(*c[i].PolicyRefusedUncounted) })
		}
	}
	return t
}

// A keyTable lists some of a rule's keys under a title, which is in lower case.
type keyTable struct {
	Title string
	figureTable
}

// keyTables returns the lists of a rule's keys that are not empty.
func (r *RuleSummary) keyTables() (tables []keyTable) {
	if len(r.Key) == 0 {
		return nil
	}
	if len(r.MostRefused) > 0 {
		tables = append(tables, r.keyTable("most refused keys", r.MostRefused, func(k KeyRefusals) int { return k.Refused }))
	}
	if len(r.MostRefusedUncounted) > 0 {
		tables = append(tables, r.keyTable("keys with uncounted refusals", r.MostRefusedUncounted, func(k KeyRefusals) int { return *k.RefusedUncounted }))
	}
	return tables
}

func (r *RuleSummary) keyTable(title string, keys []KeyRefusals, rankedBy func(KeyRefusals) int) keyTable {
	t := keyTable{Title: title}
	for _, key := range keys {
		t.Rows = append(t.Rows, figureRow{Name: key.Key, Refusals: rankedBy(key)})
	}
	t.addColumn(r.verb(), func(i int) string { return grouped(keys[i].Refused) })
	if r.RefusedUncounted != nil {
		t.addColumn("uncounted", func(i int) string { return grouped(*keys[i].RefusedUncounted) })
	}
	if r.Bans != nil {
		t.addColumn("bans", func(i int) string { return grouped(*keys[i].Bans) })
	}
	t.addColumn("requests", func(i int) string { return grouped(keys[i].Requests) })
	return t
}
