package replay

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/rollcap/rollcap/internal/logfile"
)

// Skipped describes the bad lines that were passed over.
type Skipped struct {
	Lines int `json:"lines"`
	// First holds the earliest few.
	First []BadLine `json:"first"`
}

// A BadLine is a line that holds no usable request.
type BadLine struct {
	File  string `json:"file"`
	Line  int    `json:"line"`
	Cause string `json:"cause"`
}

const shownBadLines = 5

func (s *Skipped) merge(later Skipped) {
	s.Lines += later.Lines
	s.First = append(s.First, later.First[:min(len(later.First), shownBadLines-len(s.First))]...)
}

var errTooManyLines = errors.New("the logs have over 4 billion lines; replay them in parts")

// A batch is one block as rows whose keys have no ids yet.
type batch struct {
	block   logfile.Block
	words   []uint32
	keys    []keyBatch // by column
	skipped Skipped
	values  []string
	// What a worker writes for each row is padded, here and in parse, so that it
	// shares no cache line with what another reads.
	_ [128]byte
}

// parse fills the batch from its block. Of the log it reads only what is fixed
// while a file loads.
func (b *batch) parse(l *requestLog, skipBad bool) error {
	if b.keys == nil {
		b.keys, b.values = make([]keyBatch, len(l.columns), len(l.columns)+2), make([]string, 0, 16)
	}
	b.words, b.skipped = b.words[:0], Skipped{}
	b.truncateKeys(0)
	source, rows := l.files[len(l.files)-1], 0
	for record := range b.block.Records() {
		err := record.Err
		if err == nil {
			err = b.addKeys(l.columns, record.Values)
		}
		line := uint64(source.linesBefore) + uint64(record.Line)
		switch {
		case line > math.MaxUint32:
			return errTooManyLines
		case err == nil:
			b.addRow(l.shape, record, uint32(line))
			rows++
		case !skipBad || errors.Is(err, logfile.ErrLayout):
			return &logfile.LineError{Line: record.Line, Err: err}
		default:
			b.truncateKeys(rows)
			if b.skipped.Lines++; len(b.skipped.First) < shownBadLines {
				b.skipped.First = append(b.skipped.First, BadLine{source.name, record.Line, err.Error()})
			}
		}
	}
	for i := range b.keys {
		b.keys[i].digestAll()
	}
	return nil
}

func (b *batch) addRow(s shape, record *logfile.Record, line uint32) {
	b.words = append(b.words, uint32(record.Micros), uint32(record.Micros>>32), line)
	for range s.keyColumns {
		b.words = append(b.words, uint32(noKey))
	}
	if s.hasCost {
		// Capped, a cost is still above every limit.
		b.words = append(b.words, uint32(min(record.Cost, math.MaxUint32)))
	}
}

func (b *batch) addKeys(columns []keyColumn, values []string) error {
	for i := range columns {
		column, keys := &columns[i], &b.keys[i]
		b.values = b.values[:0]
		for _, field := range column.fields {
			b.values = append(b.values, values[field])
		}
		text, _, err := column.rule.AppendKey(keys.text, b.values)
		if err != nil {
			return withValues(err, b.values)
		}
		keys.text, keys.ends = text, append(keys.ends, len(text))
	}
	return nil
}

func (b *batch) truncateKeys(rows int) {
	for i := range b.keys {
		b.keys[i].truncate(rows)
	}
}

// withValues adds what a policy's errors leave out for the sake of a server's
// logs.
func withValues(err error, values []string) error {
	if strings.Join(values, "") == "" {
		return err
	}
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = logfile.Quote(value)
	}
	return fmt.Errorf("%w (found %s)", err, strings.Join(quoted, ", "))
}
