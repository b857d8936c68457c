package replay

import (
	"cmp"
	"slices"
	"strings"
)

// A ruleSection is one rule's part of the report.
type ruleSection struct {
	*RuleSummary
	Verb, Warning string
	Facts         []fact
	// WindowDemand and KeyDemand word the busiest window and key. They may be empty.
	WindowDemand, KeyDemand string
	KeyScope                string
	Tables                  []reportTable
}

// A reportTable is a table of limits or of keys.
type reportTable struct {
	figureTable
	Caption, NameHeading, Note string
	OfKeys                     bool
	// Outcome is the look of its bars, as chart.js names it.
	Outcome string
}

func (s *Summary) sections() (sections []ruleSection) {
	for i := range s.Rules {
		rule := &s.Rules[i]
		section := ruleSection{RuleSummary: rule, Verb: rule.verb(), Warning: s.warning(rule),
			Facts: rule.facts(), Tables: s.tablesOf(rule)}
		if rule.BusiestWindow != nil {
			section.WindowDemand = rule.demandOf(rule.BusiestWindow)
		}
		if rule.BusiestKey != nil && len(rule.Key) > 0 {
			section.KeyDemand, section.KeyScope = rule.demandOf(rule.BusiestKey), rule.busiestKeyScope()
		}
		sections = append(sections, section)
	}
	return sections
}

func (s *Summary) tablesOf(rule *RuleSummary) (tables []reportTable) {
	outcome := "refused"
	if rule.Shadow {
		outcome = "would_refuse"
	}
	if len(rule.Compare) > 0 {
		limits := s.comparisonTable(rule, func(o Outcome) string { return grouped(o.Limit) + " per " + o.Window })
		tables = append(tables, reportTable{figureTable: limits, Caption: "limits compared", NameHeading: "Limit", Note: rule.comparisonNote(), Outcome: outcome})
	}
	for _, keys := range rule.keyTables() {
		tables = append(tables, reportTable{figureTable: keys.figureTable, Caption: keys.Title, NameHeading: strings.Join(rule.Key, " + "), OfKeys: true, Outcome: outcome})
	}
	return tables
}

// A refusalPeak is the first of the chart's columns with the most refusals.
type refusalPeak struct {
	Span              Span
	Refused, Requests int
	// Shadow says that nothing was refused, and these are the refusals of shadow rules.
	Shadow bool
}

func (s *Summary) refusalPeak() *refusalPeak {
	if s.timeline == nil {
		return nil
	}
	columns, shadow := s.timeline.columns, s.Refused == 0
	refusals := func(c stepCounts) int64 {
		if shadow {
			return c.wouldRefuse
		}
		return c.refused
	}
	most := slices.MaxFunc(columns, func(a, b stepCounts) int { return cmp.Compare(refusals(a), refusals(b)) })
	if refusals(most) == 0 {
		return nil
	}
	return &refusalPeak{s.timeline.span(slices.Index(columns, most)), int(refusals(most)), int(most.allowed + most.refused), shadow}
}

// abridged returns both ends of a key that is too long for a table's row, or else "".
func abridged(key string) string {
	const mostRunes, endRunes = 120, 24
	runes := strings.Split(key, "")
	if len(runes) <= mostRunes {
		return ""
	}
	return strings.Join(runes[:endRunes], "") + "…" + strings.Join(runes[len(runes)-endRunes:], "")
}
