package replay

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/replay/logfile"
)

var errTooManyLines = errors.New("the logs have over 4 billion lines; replay them in parts")

// A batch is one block of a file as rows, whose keys have no ids yet.
type batch struct {
	block logfile.Block
	words []uint32
	// keys has each column's keys, and sparseWords each sparse column's rows.
	keys        []keyBatch
	sparseWords [][]uint32
	skipped     Skipped
	uncounted   uncountedRequests
	lastLine    uint32 // of the rows
	// unseen has the place of each field that no request has had yet, in any of the batch's blocks.
	unseen []int

	// The rest is scratch space for one record.
	keyValues []string
	named     policy.Values
	claims    []columnClaim
}

// A columnClaim is what a record asks of a column whose rule has more than a key.
type columnClaim struct {
	column int
	policy.Claim
}

// parse fills the batch from its block. It runs beside other batches, so it reads only
// the parts of the table that do not change while a file loads.
func (b *batch) parse(t *requestTable, skipBad bool) error {
	b.reset(t)
	source, rows := &t.files[len(t.files)-1], 0
	for record := range b.block.Records() {
		err := record.Err
		if err == nil {
			err = b.readClaims(t, record)
		}
		line := uint64(source.linesBefore) + uint64(record.Line)
		switch {
		case line > math.MaxUint32:
			return errTooManyLines
		case err == nil:
			b.addRows(t, record, uint32(line))
			rows++
		case !skipBad && errors.Is(err, policy.ErrMissingField):
			return &logfile.LineError{Line: record.Line, Err: fmt.Errorf("%w; to leave out such lines, pass --skip-bad", err)}
		case !skipBad || errors.Is(err, logfile.ErrLayout):
			return &logfile.LineError{Line: record.Line, Err: err}
		default:
			for _, column := range t.dense {
				b.keys[column].truncate(rows)
			}
			b.skipped.add(source.name, record.Line, err)
		}
	}
	for i := range b.keys {
		b.keys[i].digestAll()
	}
	return nil
}

func (b *batch) reset(t *requestTable) {
	if b.keys == nil {
		b.keys, b.sparseWords = make([]keyBatch, len(t.columns)), make([][]uint32, len(t.columns))
		for i := range t.fields {
			b.unseen = append(b.unseen, i)
		}
	}
	b.words, b.skipped, b.uncounted = b.words[:0], Skipped{}, uncountedRequests{}
	for i := range b.keys {
		b.keys[i].truncate(0)
		b.sparseWords[i] = b.sparseWords[i][:0]
	}
}

// readClaims appends the text of a record's key to each column that has only a key, and
// leaves what it asks of the others in b.claims.
func (b *batch) readClaims(t *requestTable, record *logfile.Record) (err error) {
	more := len(t.sparse) > 0
	for _, i := range t.dense {
		column, keys := &t.columns[i], &b.keys[i]
		if !column.onlyKey {
			more = true
			continue
		}
		// This gives the key that Claim would, and makes a replay 7% quicker.
		keys.text, _, err = column.rule.AppendKey(keys.text, b.pick(record.Values, column.keyPositions))
		if err != nil {
			return withValue(err, b.name(t.fields, record.Values))
		}
	}
	if !more {
		return nil
	}
	b.claims = b.claims[:0]
	values := b.name(t.fields, record.Values)
	candidates := t.policy.Candidates(values)
	for rule := range candidates.All() {
		column := t.columnFor(rule)
		if column.onlyKey {
			continue
		}
		claim, err := column.claim(values)
		if err != nil {
			return withValue(err, values)
		}
		if claim.Key != "" {
			b.claims = append(b.claims, columnClaim{t.columnOf[rule], claim})
		}
	}
	return nil
}

// pick returns the values at some positions, valid until the next call.
func (b *batch) pick(values []string, positions []int) []string {
	if len(positions) == 1 {
		return values[positions[0]:][:1]
	}
	b.keyValues = b.keyValues[:0]
	for _, position := range positions {
		b.keyValues = append(b.keyValues, values[position])
	}
	return b.keyValues
}

// name returns a record's values as a request's fields, valid until the next call.
func (b *batch) name(fields []logfile.Field, values []string) policy.Values {
	b.named = b.named[:0]
	for i := range fields {
		b.named = append(b.named, policy.Value{Name: fields[i].Name, Text: values[i]})
	}
	return b.named
}

// addRows adds the rows of a record whose claims have just been read.
func (b *batch) addRows(t *requestTable, record *logfile.Record, line uint32) {
	counted := t.counter.firstUnmet(record.Values) < 0
	if !counted {
		if b.uncounted.count == 0 {
			b.uncounted.first = t.counter.explain(record.Values)
		}
		b.uncounted.count++
	}
	request := t.rows.appendRow(&b.words, record, counted)
	if t.lineWord != 0 {
		request[t.lineWord] = line
	}
	b.lastLine = line
	if len(b.unseen) > 0 {
		b.unseen = slices.DeleteFunc(b.unseen, func(field int) bool { return record.Values[field] != "" })
	}
	for _, claim := range b.claims {
		column, keys, r := &t.columns[claim.column], &b.keys[claim.column], request
		keys.text = append(keys.text, claim.Key...)
		if column.isSparse() {
			request[t.sparseWord+claim.column/wordBits] |= 1 << (claim.column % wordBits)
			r = column.rows.appendRow(&b.sparseWords[claim.column], record, counted)
			keys.endKey()
		}
		column.store(r, claim.Claim)
	}
	for _, column := range t.dense {
		b.keys[column].endKey()
	}
}
