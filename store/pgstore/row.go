package pgstore

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strconv"
)

// A row is the values of its columns. They are text after a simple query, and binary
// after a [message].
type row [][]byte

func (r row) number(column int) int64 { return number(r[column]) }

func (r row) bigint(column int) int64 { return int64(binary.BigEndian.Uint64(r[column])) }

func (r row) integer(column int) int64 { return int64(int32(binary.BigEndian.Uint32(r[column]))) }

// unixMicros reads a binary timestamptz, which counts from the year 2000.
func (r row) unixMicros(column int) int64 { return r.bigint(column) + 946_684_800_000_000 }

// words are what is left of a column that has a space after each value but the last.
type words []byte

func (w *words) next() (word []byte) {
	word, *w, _ = bytes.Cut(*w, []byte{' '})
	return word
}

func (w *words) nextNumber() int64 { return number(w.next()) }

func (w *words) nextLogID() logID { return logID{w.nextNumber(), w.nextNumber()} }

// number reads a value that SQL has made an integer.
func number(text []byte) int64 {
	n, _ := strconv.ParseInt(string(text), 10, 64)
	return n
}

// unhex decodes, in place, a value that SQL has encoded.
func unhex(text []byte) []byte {
	n, _ := hex.Decode(text, text)
	return text[:n]
}
