package replay

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/rollcap/rollcap/internal/reply/escape"
)

// WriteText writes the summary for people.
func (s *Summary) WriteText(w io.Writer) error {
	var text bytes.Buffer
	text.WriteString(countOf(s.Requests, "request"))
	if s.Span != nil {
		fmt.Fprintf(&text, ", %s", s.Span)
	}
	width := len(grouped(s.Requests))
	fmt.Fprintf(&text, "\n  allowed  %*s  %6s\n", width, grouped(s.Allowed), percent(s.Allowed, s.Requests))
	fmt.Fprintf(&text, "  refused  %*s  %6s\n", width, grouped(s.Refused), percent(s.Refused, s.Requests))
	if s.Banned != nil {
		fmt.Fprintf(&text, "  %s of those refused started a ban or met one\n", grouped(*s.Banned))
	}
	if s.WouldRefuse != nil {
		fmt.Fprintf(&text, "  shadow rules would refuse %s of those allowed\n", grouped(*s.WouldRefuse))
	}
	if s.Counting != nil {
		text.WriteString("\n")
	}
	for _, f := range s.countingFacts() {
		fmt.Fprintf(&text, "%-9s  %s\n", capital(f.Label), f.Text)
	}
	if notes := s.Notes(); notes != "" {
		fmt.Fprintf(&text, "\n%s", notes)
	}
	for i := range s.Rules {
		s.writeRule(&text, &s.Rules[i])
	}
	_, err := text.WriteTo(w)
	return err
}

func (s *Summary) writeRule(text *bytes.Buffer, rule *RuleSummary) {
	keyed := len(rule.Key) > 0
	scope := ""
	key := strings.Join(rule.Key, "+")
	if !keyed {
		scope = " for all requests together"
	} else if key != rule.Name {
		scope = " for each " + key
	}
	title := "Rule"
	if rule.Shadow {
		title = "Shadow rule"
	}
	fmt.Fprintf(text, "\n%s %s, %s per %s%s: %s %s", title, rule.Name, grouped(rule.Limit), rule.Window, scope, rule.verb(), countOf(rule.Refusals(), "request"))
	if keyed {
		fmt.Fprintf(text, " from %s of %s", grouped(rule.KeysRefused), countOf(rule.Keys, "key"))
	}
	text.WriteString("\n")
	for _, f := range rule.facts() {
		fmt.Fprintf(text, "  %-14s  %s\n", f.Label, f.Text)
	}
	if warning := s.warning(rule); warning != "" {
		fmt.Fprintf(text, "  %s\n", warning)
	}
	if peak := rule.BusiestWindow; peak != nil {
		fmt.Fprintf(text, "  busiest window  %s, %s\n", rule.demandOf(peak), peak.Span)
	}
	if peak := rule.BusiestKey; peak != nil && keyed {
		fmt.Fprintf(text, "  busiest key     %s from %s%s, %s\n", rule.demandOf(peak), showKey(peak.Key), rule.busiestKeyScope(), peak.Span)
	}
	for _, keys := range rule.keyTables() {
		table := newTextTable(text)
		table.add(keys.Title, keys.Headings...)
		for _, row := range keys.Rows {
			table.add(showKey(row.Name), row.Figures...)
		}
		table.Flush()
	}
	if len(rule.Compare) > 0 {
		s.writeComparison(newTextTable(text), rule)
		if note := rule.comparisonNote(); note != "" {
			fmt.Fprintf(text, "  %s\n", note)
		}
	}
}

func (s *Summary) writeComparison(table textTable, rule *RuleSummary) {
	limits := s.comparisonTable(rule, func(o Outcome) string { return fmt.Sprintf("%d/%s", o.Limit, o.Window) })
	table.add("", append([]string{"limit"}, limits.Headings...)...)
	for _, row := range limits.Rows {
		note := ""
		if row.Current {
			note = "(current)"
		}
		table.add(note, append([]string{row.Name}, row.Figures...)...)
	}
	table.Flush()
}

// String lists the count and the first causes, a line each, safe to print.
func (s Skipped) String() string {
	text := "Skipped " + countOf(s.Lines, "bad line") + "\n"
	for _, bad := range s.First {
		text += escape.Printable(fmt.Sprintf("  %s: line %d: %s", bad.File, bad.Line, bad.Cause)) + "\n"
	}
	if more := s.Lines - len(s.First); more > 0 {
		text += "  and " + grouped(more) + " more\n"
	}
	return text
}

// String gives both ends to the second, and a shared date once.
func (s Span) String() string {
	end := time.DateTime
	if s.First.Format(time.DateOnly) == s.Last.Format(time.DateOnly) {
		end = time.TimeOnly
	}
	return s.First.Format(time.DateTime) + " to " + s.Last.Format(end) + " UTC"
}

// A textTable aligns numbers to the right, and ends each row with free text, whose
// width on a terminal cannot be known.
type textTable struct{ *tabwriter.Writer }

func newTextTable(text *bytes.Buffer) textTable {
	text.WriteString("\n")
	return textTable{tabwriter.NewWriter(text, 0, 0, 2, ' ', tabwriter.AlignRight)}
}

func (t textTable) add(freeText string, cells ...string) {
	for _, cell := range cells {
		fmt.Fprint(t, cell, "\t")
	}
	if freeText != "" {
		fmt.Fprint(t, "  ", freeText)
	}
	fmt.Fprintln(t)
}
