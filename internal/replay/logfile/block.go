package logfile

import (
	"errors"
	"iter"
)

// A Record is one request, or the reason why a line is not one.
type Record struct {
	// Line is the 1-based physical line on which the record starts. Several records may
	// share one.
	Line int
	// Err is set for a bad record, whose other members mean nothing.
	Err error
	// Micros is the time in Unix microseconds, within the limiter's range.
	Micros int64
	// Cost is 1 or more.
	Cost int64
	// Values follows Options.Fields; an absent value is empty. The strings
	// share the block's memory, so clone any that must outlive the iteration.
	Values []string
}

// blockBytes keeps a block in the processor's cache while it is parsed.
const blockBytes = 256 << 10

// A Block is a run of records. The zero value is ready for [Reader.Next], and
// reusing one avoids allocation.
type Block struct {
	text  []byte
	spans []span
	// last is a record that could not be cut out, if its Err is set. It follows the spans.
	last Record
	set  *Set
	// parser is nil if the log has no layout yet, and so there are no spans.
	parser *parser
	years  yearTracker
}

// A span is the place in its block of an entry's stamp and then its text.
type span struct {
	line                  int
	stampEnd, end, copies int32
}

// use readies the block for records of a layout, which may be nil.
func (b *Block) use(l *layout, set *Set) {
	b.set = set
	switch {
	case l == nil:
		b.parser = nil
	case b.parser == nil || b.parser.layout != l:
		b.parser = newParser(l, set)
	}
}

// entry returns the text and the stamp of a span.
func (b *Block) entry(i int) (text, stamp string) {
	start, s := int32(0), &b.spans[i]
	if i > 0 {
		start = b.spans[i-1].end
	}
	return view(b.text[s.stampEnd:s.end]), view(b.text[start:s.stampEnd])
}

// extractTime loads a span's time into the parser, and reports whether it could.
func (b *Block) extractTime(i int) bool {
	return b.parser.load(b.entry(i)) == nil
}

// Records yields the block's records in file order, without blank rows, titles,
// headers and what is passed over. The Record is reused. Different blocks may be read
// concurrently, each of them once.
func (b *Block) Records() iter.Seq[*Record] {
	return func(yield func(*Record) bool) {
		var records, otherLines, leftOut int
		defer func() {
			b.set.records.Add(int64(records))
			b.set.otherLines.Add(int64(otherLines))
			b.set.leftOut.Add(int64(leftOut))
			if b.parser != nil {
				b.set.noteDates(&b.parser.times)
			}
		}()
		if b.parser != nil {
			b.parser.times.years = b.years
		}
		var record Record
		for i := range b.spans {
			s := &b.spans[i]
			text, stamp := b.entry(i)
			record.Line = s.line
			record.Err = b.parser.parse(text, stamp, &record)
			copies := 0
			switch {
			case record.Err == nil:
				copies = int(s.copies)
			case errors.Is(record.Err, errOtherLine):
				otherLines++
			case errors.Is(record.Err, errLeftOut):
				leftOut += int(s.copies)
			case !errors.Is(record.Err, errNoRequest):
				copies = 1
			}
			records += copies
			for range copies {
				if !yield(&record) {
					return
				}
			}
		}
		if b.last.Err != nil {
			records++
			yield(&b.last)
		}
	}
}
