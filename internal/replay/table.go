package replay

import (
	"runtime"
	"slices"
	"sort"
	"strings"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/replay/logfile"
)

// A requestTable has a row for each request, with what one policy needs to know of it.
// Once it is loaded, the rows are in time order and nothing changes.
type requestTable struct {
	policy   *policy.Policy
	progress *Progress
	// fields are those to read from a log: the policy's inputs, and then any that only
	// the counter reads.
	fields  []logfile.Field
	counter counter
	// present says of each field whether any request has it.
	present []bool

	rows     *rowList
	requests int
	// sparseWord is the first of the words in which a row has a bit for each column, set
	// if that sparse column has a row for the request too. They end before sparseEnd.
	sparseWord, sparseEnd int
	// lineWord is 0 unless the rows keep their lines.
	lineWord int

	columns  []keyColumn
	columnOf []int // by rule
	// dense and sparse have the indexes of the two kinds of column.
	dense, sparse []int

	files      []file
	skipped    Skipped
	passedOver logfile.PassedOver
	uncounted  uncountedRequests
}

// A file is one input. A row's line number counts on through the files, so that it
// names the file too.
type file struct {
	name        string
	linesBefore uint32
	requests    int
}

func newRequestTable(options Options, keepLines bool) *requestTable {
	t := &requestTable{policy: options.Policy, progress: options.Progress, rows: newRowList(options)}
	t.counter, t.fields = newCounter(options.Count, fieldsToRead(t.policy))
	t.present = make([]bool, len(t.fields))
	t.columns, t.columnOf = columnsFor(t.policy)
	for i := range t.columns {
		if c := &t.columns[i]; c.isSparse() {
			c.placeIn(newRowList(options))
			t.sparse = append(t.sparse, i)
		} else {
			c.placeIn(t.rows)
			t.dense = append(t.dense, i)
		}
	}
	t.sparseWord = t.rows.width
	if len(t.sparse) > 0 {
		t.rows.width += t.sparse[len(t.sparse)-1]/wordBits + 1
	}
	t.sparseEnd = t.rows.width
	if keepLines {
		t.lineWord = t.rows.addWord()
	}
	return t
}

// sort puts the table's rows and the sparse columns' in time order. Ties keep their order,
// so a sparse column's rows still come as their requests do.
func (t *requestTable) sort() {
	t.rows.pages = sortByTime(t.rows.pages, t.rows.width, t.rows.times)
	for _, column := range t.sparse {
		rows := t.columns[column].rows
		if rows.times.unordered {
			rows.pages = sortByTime(rows.pages, rows.width, rows.times).packed(rows.width)
		}
	}
}

// columnFor returns the column of a rule.
func (t *requestTable) columnFor(rule int) *keyColumn { return &t.columns[t.columnOf[rule]] }

func (t *requestTable) leftOut() LeftOut {
	return LeftOut{Skipped{t.skipped.Lines, append([]BadLine{}, t.skipped.First...)}, t.passedOver}
}

// lacks reports whether no request has a value for one of the policy's inputs.
func (t *requestTable) lacks(field string) bool {
	return !t.present[slices.IndexFunc(t.fields, func(f logfile.Field) bool { return strings.EqualFold(f.Name, field) })]
}

// absentFields returns the fields that a rule reads and no request has.
func (t *requestTable) absentFields(rule *policy.Rule) (names []string) {
	for _, input := range rule.Inputs() {
		if t.requests > 0 && t.lacks(input.Name) && !slices.Contains(names, input.Name) {
			names = append(names, input.Name)
		}
	}
	return names
}

// locateLine returns the index of a row's file and its line there.
func (t *requestTable) locateLine(rowLine uint32) (fileIndex int, line uint32) {
	fileIndex = sort.Search(len(t.files), func(i int) bool { return t.files[i].linesBefore >= rowLine }) - 1
	return fileIndex, rowLine - t.files[fileIndex].linesBefore
}

// workers is how many goroutines share a step. Beyond a few, the sequential
// parts set the pace and more would only take memory.
func workers() int { return min(runtime.GOMAXPROCS(0), 4) }
