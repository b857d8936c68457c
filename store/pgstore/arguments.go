package pgstore

import (
	"encoding/binary"
	"encoding/hex"

	"github.com/jackc/pgx/v5/pgtype"
)

// bigint, integer and bitString return arguments in PostgreSQL's binary form.
func bigint(n int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(n)) }

func integer(n int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }

func bitString(data []byte) []byte { return append(integer(8*len(data)), data...) }

// A column is an array argument in PostgreSQL's binary form: a header, and then each
// element after its length.
type column []byte

// These are the offsets in a column of its number of elements, and of the first of them.
const (
	countOffset = 12
	firstOffset = 24
)

// newColumn returns a column that must be given count elements, of about size bytes each.
func newColumn(elementType uint32, count, size int) column {
	const dimensions, hasNulls, lowerBound = 1, 0, 1
	c := make(column, 0, firstOffset+count*(4+size))
	for _, field := range [...]uint32{dimensions, hasNulls, elementType, uint32(count), lowerBound} {
		c = binary.BigEndian.AppendUint32(c, field)
	}
	return c
}

func (c column) count() int { return int(binary.BigEndian.Uint32(c[countOffset:])) }

// only returns the element of a column that has one.
func (c column) only() []byte { return c[firstOffset:] }

// bigints returns a column with a value of each item.
func bigints[T any](items []T, value func(T) int64) column {
	c := newColumn(pgtype.Int8OID, len(items), 8)
	for _, item := range items {
		c = binary.BigEndian.AppendUint32(c, 8)
		c = binary.BigEndian.AppendUint64(c, uint64(value(item)))
	}
	return c
}

func smallints[T any](items []T, value func(T) int) column {
	c := newColumn(pgtype.Int2OID, len(items), 2)
	for _, item := range items {
		c = binary.BigEndian.AppendUint32(c, 2)
		c = binary.BigEndian.AppendUint16(c, uint16(value(item)))
	}
	return c
}

// usualDataBytes is the size of a root with a few entries.
const usualDataBytes = 48

func byteas[T any](items []T, value func(T) []byte) column {
	c := newColumn(pgtype.ByteaOID, len(items), usualDataBytes)
	for _, item := range items {
		data := value(item)
		c = binary.BigEndian.AppendUint32(c, uint32(len(data)))
		c = append(c, data...)
	}
	return c
}

// hexTexts is byteas for a routine, which takes bytes as hexadecimal text.
func hexTexts[T any](items []T, value func(T) []byte) column {
	c := newColumn(pgtype.TextOID, len(items), 2*usualDataBytes)
	for _, item := range items {
		data := value(item)
		c = binary.BigEndian.AppendUint32(c, uint32(2*len(data)))
		c = hex.AppendEncode(c, data)
	}
	return c
}
