package replay

import (
	"math"
	"runtime"
	"sort"

	"github.com/rollcap/rollcap/internal/policy"
)

// A requestTable has a row for each request, with what one policy needs to know of it.
// Once it is loaded, the rows are in time order and nothing changes.
type requestTable struct {
	policy   *policy.Policy
	progress *Progress

	rowShape
	pages    pageList
	requests int
	times    timeRange

	columns  []keyColumn
	columnOf []int // by rule
	files    []file
	skipped  Skipped
}

// A file is one input. A row's line number counts on through the files, so that it
// names the file too.
type file struct {
	name        string
	linesBefore uint32
	requests    int
}

func newRequestTable(p *policy.Policy, hasCost, hasLine bool, progress *Progress) *requestTable {
	t := &requestTable{policy: p, progress: progress, times: timeRange{first: math.MaxInt64}}
	t.columns, t.columnOf = columnsFor(p)
	t.rowShape = rowShape{keyColumns: len(t.columns), hasCost: hasCost, hasLine: hasLine}
	for i := range t.columns {
		if c := &t.columns[i]; c.rule.CostField != "" {
			c.costWord = wordFirstKey + t.keyColumns + t.ruleCosts
			t.ruleCosts++
		}
	}
	// The other columns take the request's own cost, which follows the rules' costs.
	for i := range t.columns {
		if c := &t.columns[i]; c.rule.CostField == "" && hasCost {
			c.costWord = wordFirstKey + t.keyColumns + t.ruleCosts
		}
	}
	return t
}

// keysOf returns the keys that a rule has seen.
func (t *requestTable) keysOf(rule int) *keySet { return &t.columns[t.columnOf[rule]].keys }

// locateLine returns the index of a row's file and its line there.
func (t *requestTable) locateLine(rowLine uint32) (fileIndex int, line uint32) {
	fileIndex = sort.Search(len(t.files), func(i int) bool { return t.files[i].linesBefore >= rowLine }) - 1
	return fileIndex, rowLine - t.files[fileIndex].linesBefore
}

// workers is how many goroutines share a step. Beyond a few, the sequential
// parts set the pace and more would only take memory.
func workers() int { return min(runtime.GOMAXPROCS(0), 4) }
