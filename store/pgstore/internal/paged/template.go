package paged

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"
)

// A Template is a root whose newest entry has yet to get its time. It lets a server
// write its own time into the root with no knowledge of the format.
//
// The time is in a root twice: whole, at offset 1, and less Previous, at offset Gap. In
// Body, the low 7 bits of two bytes are blank at each place. They take the low 14 bits
// of those numbers, the lowest first. A CRC is linear in its input, so the root's is the
// XOR of one value for each blank.
type Template struct {
	// From and To are the first and the last time that fits the blanks.
	From, To int64
	// Previous is the time of the entry before the newest, or 0.
	Previous int64
	// Body is the root without its CRC.
	Body []byte
	Gap  int
	// Sums has a table for each of the four blanks, with 4 bytes for each of its 128 values.
	Sums []byte
}

const (
	blankBits   = 7
	blankValues = 1 << blankBits
	// blankMask has the bits of a number that two blanks take.
	blankMask = blankValues*blankValues - 1
)

// Template returns the root with its newest entry moved forward to a time near guess. That
// entry must have been made at Latest. It returns nil if the log needs pages, or if
// guess is too early.
func (l *Log) Template(guess int64) *Template {
	t := new(Template)
	items := slices.Clone(l.root)
	newest := len(items) - 1
	if newest > 0 {
		t.Previous = items[newest-1].at
	}
	gap := guess - t.Previous
	// A shorter gap is one byte, and so has no second blank.
	earliest := max(l.Latest, t.Previous+blankValues)
	if l.HasPages() || len(items) > pageItems || guess < earliest {
		return nil
	}
	t.From = max(earliest, guess&^blankMask, t.Previous+gap&^blankMask)
	t.To = min(guess|blankMask, t.Previous+(gap|blankMask))

	items[newest].at = guess
	root := encode(guess, l.floor, items)
	t.Body = root[:len(root)-crc32.Size]
	t.Gap = len(t.Body) - len(appendItem(nil, items[newest], t.Previous))
	blanks := [...]int{1, 2, t.Gap, t.Gap + 1}
	for _, offset := range blanks {
		t.Body[offset] &^= blankValues - 1
	}
	t.Sums = sums(t.Body, blanks[:])
	return t
}

// sums returns what each value of each blank changes in a body's CRC. The first table
// also has the CRC itself.
func sums(body []byte, blanks []int) []byte {
	tables := make([]byte, 0, len(blanks)*blankValues*crc32.Size)
	blankSum := crc32.Checksum(body, castagnoli)
	for i, offset := range blanks {
		var changes [blankBits]uint32
		for bit := range changes {
			body[offset] ^= 1 << bit
			changes[bit] = crc32.Checksum(body, castagnoli) ^ blankSum
			body[offset] ^= 1 << bit
		}
		var table [blankValues]uint32
		if i == 0 {
			table[0] = blankSum
		}
		for value := uint(1); value < blankValues; value++ {
			table[value] = table[value&(value-1)] ^ changes[bits.TrailingZeros(value)]
		}
		for _, sum := range table {
			tables = binary.BigEndian.AppendUint32(tables, sum)
		}
	}
	return tables
}
