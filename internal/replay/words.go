package replay

import (
	"strings"
)

// This file has the wording that the text summary and the report share.

// A fact is one labelled line about a rule. Its label is in lower case.
type fact struct{ Label, Text string }

// settings lists what a rule has beyond its key, limit and window.
func (r *RuleSummary) settings() (facts []fact) {
	if len(r.When) > 0 {
		facts = append(facts, fact{"only when", conditionsOf(r.When)})
	}
	if r.Cost != "" {
		facts = append(facts, fact{"cost from", showKey(r.Cost)})
	}
	if r.Overrides > 0 {
		facts = append(facts, fact{"overrides", countOf(r.Overrides, "key")})
	}
	return facts
}

func conditionsOf(when []Condition) string {
	var conditions []string
	for _, c := range when {
		conditions = append(conditions, c.Field+" is "+showKey(strings.Join(c.Values, " or ")))
	}
	return strings.Join(conditions, ", and ")
}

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

// details breaks down what a rule refused.
func (r *RuleSummary) details() (facts []fact) {
	if u := r.Units; u != nil && u.Asked > 0 {
		text := lowerBound(u.Refused, u.AtLeast && u.Refused > 0) + " of " + r.amountOf(u.Asked, u.AtLeast)
		if !u.AtLeast {
			text += " (" + percent(u.Refused, u.Asked) + ")"
		}
		facts = append(facts, fact{"cost refused", text})
	}
	return facts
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
	if r.Units != nil {
		t.addColumn(showKey(r.Cost)+" refused", func(i int) string {
			return lowerBound(c[i].Units.Refused, c[i].Units.AtLeast && c[i].Units.Refused > 0)
		})
	}
	if len(r.Key) > 0 {
		t.addColumn("keys refused", func(i int) string { return grouped(c[i].KeysRefused) })
	}
	if len(s.Rules) > 1 && !r.Shadow {
		t.addColumn("refused by any rule", func(i int) string { return grouped(c[i].PolicyRefused) })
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
	if len(r.Key) == 0 || len(r.MostRefused) == 0 {
		return nil
	}
	keys := r.MostRefused
	t := keyTable{Title: "most refused keys"}
	for _, key := range keys {
		t.Rows = append(t.Rows, figureRow{Name: key.Key, Refusals: key.Refused})
	}
	t.addColumn(r.verb(), func(i int) string { return grouped(keys[i].Refused) })
	t.addColumn("requests", func(i int) string { return grouped(keys[i].Requests) })
	return append(tables, t)
}
