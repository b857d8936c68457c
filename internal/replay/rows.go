package replay

import (
	"iter"
	"math"

	"github.com/rollcap/rollcap/internal/replay/logfile"
)

// A row is one request, packed into words without pointers. It starts with the time, and
// its [rowList] and columns know where the rest is.
type row []uint32

const (
	wordTimeLow = iota
	wordTimeHigh
	timeWords

	wordBits = 32
)

// A keyID stands for one key of a column. Ids count from 1.
type keyID uint32

// noKey says that the column's rules do not apply to the request.
const noKey keyID = 0

func (r row) micros() int64 { return int64(r[wordTimeLow]) | int64(r[wordTimeHigh])<<wordBits }

// wordOr returns a word, or the usual value for word 0, which stands for one that the rows
// do not have.
func (r row) wordOr(word int, usual uint32) uint32 {
	if word == 0 {
		return usual
	}
	return r[word]
}

// A rowList has rows of one shape.
type rowList struct {
	pages pageList
	times timeRange
	width int
	// costWord has the request's own cost, and uncountedWord is 1 for a request that is not
	// counted. They are 0 unless the options call for them.
	costWord, uncountedWord int
}

func newRowList(options Options) *rowList {
	l := &rowList{times: timeRange{first: math.MaxInt64}, width: timeWords}
	if options.CostField != "" {
		l.costWord = l.addWord()
	}
	if len(options.Count) > 0 {
		l.uncountedWord = l.addWord()
	}
	return l
}

// addWord widens a list that has no rows yet, and returns the new word.
func (l *rowList) addWord() int {
	l.width++
	return l.width - 1
}

func (l *rowList) isCounted(r row) bool { return r.wordOr(l.uncountedWord, 0) == 0 }

// appendRow appends a row of the list's shape to words, and returns it for the columns to fill in.
func (l *rowList) appendRow(words *[]uint32, record *logfile.Record, counted bool) row {
	start := len(*words)
	*words = append(*words, make([]uint32, l.width)...)
	r := row((*words)[start:])
	r[wordTimeLow], r[wordTimeHigh] = uint32(record.Micros), uint32(record.Micros>>wordBits)
	if l.costWord != 0 {
		// A cost that is cut down to fit is still above every limit.
		r[l.costWord] = uint32(min(record.Cost, math.MaxUint32))
	}
	if !counted {
		r[l.uncountedWord] = 1
	}
	return r
}

// add takes whole rows, whose keys have their ids.
func (l *rowList) add(words []uint32) {
	for rest := words; len(rest) > 0; rest = rest[l.width:] {
		l.times.add(row(rest).micros())
	}
	l.pages.appendWords(words, l.width)
}

func (l *rowList) all() iter.Seq[row] { return l.pages.rows(l.width) }
func (l *rowList) cursor() cursor     { return cursor{rest: l.pages, width: l.width} }

// pageRows is small because sorting keeps a page open for every bucket.
const pageRows = 256

// A page has up to pageRows rows, end to end. Pages let a table grow, and be
// sorted, without a second copy of it.
type page []uint32

// A pageList is a sequence of rows of one width. No page in it is empty.
type pageList []page

// appendWords adds whole rows.
func (l *pageList) appendWords(words []uint32, width int) {
	for len(words) > 0 {
		if n := len(*l); n == 0 || len((*l)[n-1]) == pageRows*width {
			*l = append(*l, make(page, 0, pageRows*width))
		}
		last := &(*l)[len(*l)-1]
		n := min(len(words), pageRows*width-len(*last))
		*last = append(*last, words[:n]...)
		words = words[n:]
	}
}

// packed moves the rows to full pages. Sorting a short list leaves most of its pages
// nearly empty.
func (l pageList) packed(width int) (full pageList) {
	for i, p := range l {
		full.appendWords(p, width)
		l[i] = nil
	}
	return full
}

func (l pageList) rows(width int) iter.Seq[row] {
	return func(yield func(row) bool) {
		for _, p := range l {
			for ; len(p) > 0; p = p[width:] {
				if !yield(row(p[:width])) {
					return
				}
			}
		}
	}
}

// A cursor walks a pageList at its own pace. It must not be read past the end.
type cursor struct {
	page  page
	rest  pageList
	width int
}

func (c *cursor) row() row {
	if len(c.page) == 0 {
		c.page, c.rest = c.rest[0], c.rest[1:]
	}
	return row(c.page[:c.width])
}

func (c *cursor) advance() { c.page = c.page[c.width:] }
