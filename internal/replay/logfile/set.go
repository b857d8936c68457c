package logfile

import (
	"fmt"
	"io"
	"strings"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// A Set is the logs of one replay, which are opened one after another. It carries the
// year from each to the next, and counts what they pass over.
type Set struct {
	plan  *plan
	years yearTracker
	// buffers are for the splitters of a log and of the text in its container.
	buffers [2][]byte
	// unread says why the first log that was passed over whole could not be read.
	unread error
	// missing says, for each slot, why a log seemed to lack its field, and present that
	// some log had it.
	missing []error
	present []atomic.Bool

	records, otherLines, leftOut atomic.Int64
	// usedYear and usedOrder say that some date had no year, or was all numbers.
	usedYear, usedOrder atomic.Bool
}

// NewSet fails if the options give a source for a field that they do not read.
func NewSet(options Options) (*Set, error) {
	p, err := newPlan(options)
	if err != nil {
		return nil, err
	}
	return newSet(p), nil
}

func newSet(p *plan) *Set {
	return &Set{
		plan:    p,
		years:   yearTracker{firstYear: p.Year, now: time.Now()},
		missing: make([]error, len(p.slots)),
		present: make([]atomic.Bool, len(p.slots)),
	}
}

// Open reads a log from src, which may be compressed with gzip. The Reader of the log
// before it must no longer be used.
func (s *Set) Open(src io.Reader) (*Reader, error) {
	text, err := decode(src)
	if err != nil {
		return nil, err
	}
	order := s.plan.DateOrder
	return &Reader{set: s, lines: newSplitter(text, &s.buffers[0]), dateOrder: order, sawTime: order != ""}, nil
}

// noteFields records which of the wanted fields a log has.
func (s *Set) noteFields(b binding) {
	for slot := range s.missing {
		if b.positions[slot] != absent {
			s.present[slot].Store(true)
		} else if s.missing[slot] == nil {
			s.missing[slot] = b.missing[slot]
		}
	}
}

// noteDates records which kinds of date a parser has read.
func (s *Set) noteDates(p *timeParser) {
	if p.years.used {
		s.usedYear.Store(true)
	}
	if p.dates.usedOrder {
		s.usedOrder.Store(true)
	}
}

// CheckDateOptions is called once some requests have been read from the logs. It fails
// if no time in them had a use for the options' year or date order.
func (s *Set) CheckDateOptions() error {
	switch {
	case s.plan.Year != 0 && !s.usedYear.Load():
		return fmt.Errorf("--year %d has no use, since every request's time has its own year; leave it out", s.plan.Year)
	case s.plan.DateOrder != "" && !s.usedOrder.Load():
		return fmt.Errorf("--date-order %s has no use, since no request has a date like 01/02/2024; leave it out", s.plan.DateOrder)
	}
	return nil
}

// HasUnreadLog reports whether a log so far started in no known format. [Set.Finish]
// gives the first such log's cause as a [LineError] if no log has a request.
func (s *Set) HasUnreadLog() bool { return s.unread != nil }

// PassedOver counts what was in the logs, was not bad, and is not replayed.
type PassedOver struct {
	// Lines are no requests: they do not match the pattern, or are other messages.
	Lines int `json:"lines"`
	// Requests do not meet the conditions.
	Requests int `json:"requests"`
}

// String returns a sentence, or "" if nothing was passed over.
func (p PassedOver) String() string {
	var parts []string
	if p.Lines > 0 {
		parts = append(parts, counted(p.Lines, "line")+" with no request")
	}
	if p.Requests > 0 {
		parts = append(parts, counted(p.Requests, "request")+" that --where leaves out")
	}
	if parts == nil {
		return ""
	}
	return "Passed over " + strings.Join(parts, ", and ") + "."
}

func counted(n int, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
}

// Finish is called once every log has been read. It fails if everything in them was
// passed over, or if none had a field that the options single out.
func (s *Set) Finish() (PassedOver, error) {
	passed := PassedOver{Lines: int(s.otherLines.Load()), Requests: int(s.leftOut.Load())}
	for i, slot := range s.plan.slots {
		if slot.mustExist && !s.present[i].Load() && s.missing[i] != nil {
			return passed, s.missing[i]
		}
	}
	switch {
	case s.records.Load() > 0, passed == PassedOver{}:
		return passed, nil
	case passed.Requests > 0:
		var flags []string
		for _, c := range s.plan.Where {
			flags = append(flags, "--where "+c.String())
		}
		return passed, fmt.Errorf("%s leaves out all of the %s; a value must be spelt as in the log",
			strings.Join(flags, " "), counted(passed.Requests, "request"))
	case s.plan.Pattern != nil:
		return passed, fmt.Errorf("--pattern matches none of the %s", counted(passed.Lines, "line"))
	case s.unread != nil:
		return passed, s.unread
	}
	return passed, fmt.Errorf("none of the %s is a request in this format; describe the lines with --pattern", counted(passed.Lines, "line"))
}
