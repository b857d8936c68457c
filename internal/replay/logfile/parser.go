package logfile

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/rollcap/rollcap/internal/policy/decimal"
)

// These stand for records that are not bad, and are not replayed either.
var (
	errNoRequest = errors.New("a blank line, a header or a title")
	errOtherLine = errors.New("a message that is no request")
	errLeftOut   = errors.New("a request that does not meet the conditions")
)

// A parser turns the records of one layout into requests. Each block has its
// own.
type parser struct {
	*layout
	extractor
	set    *Set
	times  timeParser
	values []string // by slot
	// unusual lists the slots for [parser.checkValue].
	unusual []int
}

func newParser(l *layout, set *Set) *parser {
	p := &parser{
		layout:    l,
		extractor: l.newExtractor(),
		set:       set,
		times:     timeParser{unit: unitFor(l.timeName(), l.plan.TimeUnit)},
		values:    make([]string, l.plan.width()),
	}
	for i, s := range l.plan.slots {
		if l.isUnseen(i) || s.isTextKey && !l.knownFields || isForwardedList(s) {
			p.unusual = append(p.unusual, i)
		}
	}
	return p
}

// parse fills in a record whose Line is set.
func (p *parser) parse(text, stamp string, record *Record) error {
	err := p.fill(text, stamp, record)
	switch {
	case record.Line <= p.headerLine:
		if err == nil && record.Line < p.headerLine && p.isComplete(record) {
			return fmt.Errorf("this row looks like a request but comes before the header on line %d; move or remove it", p.headerLine)
		}
		return errNoRequest
	case err == nil, errors.Is(err, errLeftOut):
		return err
	case isBlank(text):
		return errNoRequest
	}
	if t, ok := p.extractor.(*table); ok {
		return t.classifyBadRow(text, record.Line, err)
	}
	return err
}

func (p *parser) isComplete(record *Record) bool {
	for i, field := range p.plan.Fields {
		if record.Values[i] == "" && !field.Optional {
			return false
		}
	}
	return true
}

// load sets the values of the slots.
func (p *parser) load(text, stamp string) error {
	if err := p.extract(text, p.values); err != nil {
		return err
	}
	if p.usesStamp {
		p.values[p.plan.timeSlot] = stamp
	}
	if !p.literalDash {
		for i, value := range p.values {
			if value == "-" {
				p.values[i] = ""
			}
		}
	}
	return nil
}

func (p *parser) fill(text, stamp string, record *Record) (err error) {
	if err := p.load(text, stamp); err != nil {
		return err
	}
	var valueErr error
	for _, slot := range p.unusual {
		if err := p.checkValue(slot); valueErr == nil {
			valueErr = err
		}
	}
	record.Values, record.Cost = p.values[:len(p.plan.Fields)], 1
	record.Micros, err = p.time()
	// A table's row without a time may be a header, which no condition must hide.
	if (err == nil || p.delimiter == 0) && !p.meetsConditions() {
		return errLeftOut
	}
	if err != nil {
		return err
	}
	if valueErr != nil || p.plan.costSlot == absent {
		return valueErr
	}
	cost := p.values[p.plan.costSlot]
	record.Cost, err = parseCost(strings.TrimSpace(cost), p.delimiter != 0)
	if err != nil {
		return valueError("cost", p.plan.CostField, cost, err)
	}
	return nil
}

func (p *parser) meetsConditions() bool {
	for i := range p.plan.Where {
		if !p.plan.Where[i].Matches(p.values[len(p.plan.Fields)+i]) {
			return false
		}
	}
	return true
}

// time reads the time that has been loaded.
func (p *parser) time() (micros int64, err error) {
	text := strings.TrimSpace(p.values[p.plan.timeSlot])
	switch clockSlot := p.plan.clockSlot(); {
	case p.names[clockSlot] != "":
		clock := strings.TrimSpace(p.values[clockSlot])
		if clock == "" {
			return 0, valueError("time", p.names[clockSlot], clock, nil)
		}
		micros, err = p.times.parseParts(text, clock)
		if err != nil && text != "" {
			text += " " + clock
		}
	case p.clockAfter != 0:
		micros, err = clockAfter(p.clockAfter, text)
	default:
		micros, err = p.times.parse(text)
	}
	if err != nil {
		return 0, valueError("time", p.timeName(), text, err)
	}
	return micros, nil
}

// checkValue looks at a value that may be missing from the whole log, be a list of
// proxies, or be an address that is taken as text.
func (p *parser) checkValue(i int) error {
	s, value := &p.plan.slots[i], p.values[i]
	if p.isUnseen(i) {
		if value == "" && !s.Optional {
			return p.missing[i]
		}
		if value != "" && !p.set.present[i].Load() {
			p.set.present[i].Store(true)
		}
	}
	if strings.IndexByte(value, ',') >= 0 && isForwardedList(*s) {
		p.values[i] = firstOfList(value)
	}
	if !s.isTextKey || p.knownFields || !isAddressWithPort(p.values[i]) {
		return nil
	}
	if s.Lenient {
		p.values[i] = ""
		return nil
	}
	return fmt.Errorf("field %s holds an address with its port, %s, so each connection would count as another client; "+
		"pass --kind %s=ip, or --kind %[3]s=text to keep the port", Quote(s.Name), Quote(value), s.Name)
}

// isForwardedList reports whether a slot reads some other field, such as ip, from
// X-Forwarded-For.
func isForwardedList(s slot) bool {
	source := strings.ToLower(s.source)
	return s.source != s.Name && (strings.Contains(source, "forwarded") || source == "fwd" || source == "xff")
}

// firstOfList returns the client from a list of it and its proxies.
func firstOfList(list string) string {
	return strings.TrimSpace(list[:indexFrom(list, 0, ',')])
}

func isAddressWithPort(text string) bool {
	if text == "" || text[0] != '[' && !decimal.IsDigit(text[0]) || strings.IndexByte(text, ':') < 0 {
		return false
	}
	_, err := netip.ParseAddrPort(text)
	return err == nil
}

var errNotCost = errors.New("is not a whole number of 1 or more")

func parseCost(text string, inTable bool) (int64, error) {
	cost, err := decimal.Count(text, inTable)
	if cost < 1 && !errors.Is(err, decimal.ErrGrouped) {
		return 0, errNotCost
	}
	return cost, err
}

func valueError(role, field, value string, err error) error {
	if strings.TrimSpace(value) == "" {
		return fmt.Errorf("no %s: field %s is missing or empty", role, Quote(field))
	}
	return fmt.Errorf("%s %s %w", role, Quote(value), err)
}
