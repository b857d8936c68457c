package logfile

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// detect finds the wrappers and the layout from the lines ahead. It leaves the layout
// unset if the next line is blank, too long or not there, if directives will give it,
// or if a wrapped log has only other messages so far.
func (r *Reader) detect() error {
	if r.searchedTo == 0 && r.set.plan.allows(JSON, JSONLines) {
		if err := r.detectArray(); err != nil || r.array != nil {
			return err
		}
	}
	head, err := r.lines.head()
	if err != nil || head == nil {
		return err
	}
	if r.searchedTo > 0 && r.skipOtherMessages(view(head)) {
		return nil
	}
	lines := sampleLines(string(head), r.lines.line, sampleSize)
	if len(lines) == 0 { // they have only colour codes
		r.searchedTo = r.lines.line + strings.Count(view(head), "\n") - 1
		return nil
	}
	if !r.isWrapped() {
		r.container = detectContainer(lines, r.lines)
		if r.container != nil {
			r.lines = newSplitter(r.container, &r.set.buffers[1])
			r.lines.line = r.container.firstLine
			return r.detect()
		}
	}
	if r.syslog == nil && r.set.plan.Columns == nil && most(lines, isSyslogLine) {
		r.syslog = &syslog{keepHeader: r.set.plan.Pattern != nil}
	}
	if r.syslog != nil {
		r.syslog.unwrapSample(lines)
	}
	err = r.detectFormat(sample{r.set.plan, lines, r.isWrapped()})
	if _, isNotYet := errors.AsType[notYetError](err); isNotYet {
		// A server may print many messages as it starts.
		all := sample{plan: r.set.plan, lines: sampleLines(string(head), r.lines.line, len(head))}
		if found := all.candidates(); len(found) > 0 && len(found[0].lines) > 0 && !found[0].open {
			return r.detectFormat(all)
		}
	}
	return err
}

// skipOtherMessages moves searchedTo past the lines ahead if none of them can be a
// request, and reports whether it did. A whole detection takes 40 times as long.
func (r *Reader) skipOtherMessages(head string) bool {
	s := sample{plan: r.set.plan, lines: sampleLines(head, r.lines.line, sampleSize)}
	if r.syslog != nil {
		r.syslog.unwrapSample(s.lines)
	}
	if len(s.lines) == 0 || !r.isWrapped() || len(showing(s.lines, isFieldsDirective)) > 0 {
		return false
	}
	for _, c := range s.candidates() {
		if len(c.lines) > 0 && (!c.open || len(showing(c.lines, s.plan.isNamedIn)) > 0) {
			return false
		}
	}
	r.searchedTo = s.lines[len(s.lines)-1].number
	return true
}

// isNamedIn reports whether a line of JSON or logfmt may have every needed field.
func (p *plan) isNamedIn(line string) bool {
	return !slices.ContainsFunc(p.slots, func(s slot) bool {
		first, _, isPath := strings.Cut(s.source, ".")
		isNamed := isPath && strings.Contains(line, first) || strings.Contains(line, s.source+`"`) || strings.Contains(line, s.source+"=")
		return !s.Optional && !isNamed
	})
}

func (r *Reader) detectFormat(s sample) error {
	if s.plan.Format == W3C || s.plan.allows() && len(showing(s.lines, isFieldsDirective)) > 0 {
		r.w3c = new(w3cDirectives)
		return nil
	}
	l, err := s.layout()
	notYet, isNotYet := errors.AsType[notYetError](err)
	switch {
	case err == nil:
		r.setLayout(l)
	case isNotYet && s.wrapped:
		r.searchedTo = s.lines[len(s.lines)-1].number
		r.set.unread = cmp.Or(r.set.unread, notYet.error)
		return nil
	}
	return err
}
