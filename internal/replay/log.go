// Package replay answers "whom would these rules have refused?" for a request
// log. It loads the requests, orders them by time and puts them to the real
// limiter, for a [Summary] or for each decision.
package replay

import (
	"runtime"
	"slices"
	"sort"

	"github.com/rollcap/rollcap/internal/policy"
)

// A requestLog is a policy's view of some requests, in time order.
type requestLog struct {
	policy   *policy.Policy
	progress *Progress

	shape
	pages    pageList
	requests int
	times    timeRange

	columns  []keyColumn
	columnOf []int // by rule
	files    []file
	skipped  Skipped
}

// A keyColumn holds the keys of the rules that build theirs alike.
type keyColumn struct {
	rule *policy.Rule
	// fields gives the position of each of the key's fields in a record.
	fields []int
	keys   keySet
}

// A file is one input. A row's line counts on through the files, so that it
// names the file too.
type file struct {
	name        string
	linesBefore uint32
}

func newLog(p *policy.Policy, hasCost bool, progress *Progress) *requestLog {
	l := &requestLog{policy: p, progress: progress}
	fields := p.Fields()
	for i := range p.Rules {
		rule := &p.Rules[i]
		column := slices.IndexFunc(l.columns, func(c keyColumn) bool {
			return slices.Equal(c.rule.Key, rule.Key) && c.rule.Optional == rule.Optional
		})
		if column < 0 {
			column = len(l.columns)
			l.columns = append(l.columns, keyColumn{rule: rule})
			for _, field := range rule.Key {
				l.columns[column].fields = append(l.columns[column].fields, slices.Index(fields, field))
			}
		}
		l.columnOf = append(l.columnOf, column)
	}
	l.shape = shape{keyColumns: len(l.columns), hasCost: hasCost}
	return l
}

// takeParts gives up the rows, in parts that can be judged apart. Requests under
// different keys cannot affect each other if every rule has the same key.
func (l *requestLog) takeParts() []pageList {
	rows := l.pages
	if l.pages = nil; l.keyColumns > 1 {
		return []pageList{rows}
	}
	return divideByKey(rows, l.width(), l.columns[0].keys.count)
}

// keysOf returns the keys that a rule has seen.
func (l *requestLog) keysOf(rule int) *keySet { return &l.columns[l.columnOf[rule]].keys }

// place returns the index of a row's file and its line there.
func (l *requestLog) place(rowLine uint32) (fileIndex int, line uint32) {
	fileIndex = sort.Search(len(l.files), func(i int) bool { return l.files[i].linesBefore >= rowLine }) - 1
	return fileIndex, rowLine - l.files[fileIndex].linesBefore
}

// workers is how many goroutines share a step. Beyond a few, the sequential
// parts set the pace and more would only take memory.
func workers() int { return min(runtime.GOMAXPROCS(0), 4) }
