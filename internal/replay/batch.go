package replay

import (
	"errors"
	"math"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/replay/logfile"
)

var errTooManyLines = errors.New("the logs have over 4 billion lines; replay them in parts")

// A batch is one block of a file as rows, whose keys have no ids yet.
type batch struct {
	block    logfile.Block
	words    []uint32
	keys     []keyBatch // by column
	skipped  Skipped
	lastLine uint32 // of the rows
	// values, named and costs are scratch space for one row.
	values []string
	named  policy.Values
	costs  []uint32
}

// parse fills the batch from its block. It runs beside other batches, so it reads only
// the parts of the table that do not change while a file loads.
func (b *batch) parse(t *requestTable, skipBad bool) error {
	if b.keys == nil {
		b.keys = make([]keyBatch, len(t.columns))
	}
	b.words, b.skipped = b.words[:0], Skipped{}
	b.truncateKeys(0)
	source, rows := t.files[len(t.files)-1], 0
	for record := range b.block.Records() {
		err := record.Err
		if err == nil {
			err = b.addClaims(t.columns, record)
		}
		line := uint64(source.linesBefore) + uint64(record.Line)
		switch {
		case line > math.MaxUint32:
			return errTooManyLines
		case err == nil:
			b.addRow(t.rowShape, record, uint32(line))
			rows++
		case !skipBad || errors.Is(err, logfile.ErrLayout):
			return &logfile.LineError{Line: record.Line, Err: err}
		default:
			b.truncateKeys(rows)
			b.skipped.add(source.name, record.Line, err)
		}
	}
	for i := range b.keys {
		b.keys[i].digestAll()
	}
	return nil
}

func (b *batch) addRow(s rowShape, record *logfile.Record, line uint32) {
	b.words = append(b.words, uint32(record.Micros), uint32(record.Micros>>32))
	for range s.keyColumns {
		b.words = append(b.words, uint32(noKey))
	}
	if s.ruleCosts > 0 {
		b.words = append(b.words, b.costs...)
	}
	if s.hasCost {
		// A cost that is cut down to fit is still above every limit.
		b.words = append(b.words, uint32(min(record.Cost, math.MaxUint32)))
	}
	if s.hasLine {
		b.words = append(b.words, line)
	}
	b.lastLine = line
}

// addClaims adds a record's key to each column, and leaves its costs in b.costs.
func (b *batch) addClaims(columns []keyColumn, record *logfile.Record) (err error) {
	b.costs = b.costs[:0]
	for i := range columns {
		column, keys := &columns[i], &b.keys[i]
		if column.onlyKey {
			// This gives what appendClaim would, and makes a replay 7% quicker.
			keys.text, _, err = column.rule.AppendKey(keys.text, b.pick(record.Values, column.positions))
		} else {
			keys.text, err = b.appendClaim(keys.text, column, record)
		}
		if err != nil {
			return column.withValue(err, record)
		}
		keys.endKey()
	}
	return nil
}

// pick returns the values at some positions, valid until the next call.
func (b *batch) pick(values []string, positions []int) []string {
	b.values = b.values[:0]
	for _, position := range positions {
		b.values = append(b.values, values[position])
	}
	return b.values
}

func (b *batch) appendClaim(keys []byte, column *keyColumn, record *logfile.Record) ([]byte, error) {
	b.named = b.named[:0]
	for i, position := range column.positions {
		b.named = append(b.named, policy.Value{Name: column.inputs[i].Name, Text: record.Values[position]})
	}
	claimed, err := column.rule.Claim(b.named, 1) // the request's own cost has its own word
	if column.rule.CostField != "" {
		b.costs = append(b.costs, uint32(claimed.Units))
	}
	return append(keys, claimed.Key...), err
}

func (b *batch) truncateKeys(rows int) {
	for i := range b.keys {
		b.keys[i].truncate(rows)
	}
}
