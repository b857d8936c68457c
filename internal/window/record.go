package window

import (
	"encoding/binary"
	"math/bits"
	"unsafe"

	"github.com/rollcap/rollcap/store"
)

// A run keeps each entry as a record of up to three parts:
//
//	gap<<1 | hasUnits   a number: the time since the entry before
//	units<<1 | hasID    a number, unless the entry is one unit without an id
//	id                  8 bytes, if it has one
//
// A number takes 1 to 8 bytes. Its low 3 bits give its length, so that it is read and written
// as one word, with no branch. That word must lie within the run.
type record struct {
	gap, units int64
	id         uint64
}

const (
	wordBytes  = 8
	lengthBits = 3
)

// word returns the 8 bytes at an offset among the records.
func (r run) word(offset int) []byte {
	return (*[wordBytes]byte)(unsafe.Add(unsafe.Pointer(r.space), offset))[:]
}

func (r run) hasWordAt(offset int) bool { return offset+wordBytes <= int(r.size) }

func numberBytes(number int64) int { return (bits.Len64(uint64(number)) + lengthBits + 7) >> 3 }

func (r run) readNumber(offset int) (number int64, next int) {
	word := binary.LittleEndian.Uint64(r.word(offset))
	unused := ^word & 7 * 8
	return int64(word << unused >> unused >> lengthBits), offset + int(word&7) + 1
}

func (r run) writeNumber(offset int, number int64) (next int) {
	length := numberBytes(number)
	binary.LittleEndian.PutUint64(r.word(offset), uint64(number<<lengthBits+int64(length)-1))
	return offset + length
}

// readUnits reads what follows the gap of a record that has units, and passes over any id.
func (r run) readUnits(offset int) (units int64, next int) {
	units, next = r.readNumber(offset)
	return units >> 1, next + int(units&1)*wordBytes
}

func (r run) read(offset int) (_ record, next int) {
	gap, next := r.readNumber(offset)
	if gap&1 == 0 {
		return record{gap: gap >> 1, units: 1}, next
	}
	units, next := r.readNumber(next)
	if units&1 == 0 {
		return record{gap: gap >> 1, units: units >> 1}, next
	}
	return record{gap >> 1, units >> 1, binary.LittleEndian.Uint64(r.word(next))}, next + wordBytes
}

// write puts a record at an offset and makes it the run's last, if it fits there.
func (r run) write(offset int, rec record) bool {
	gap, units := rec.gap<<1, rec.units<<1
	hasUnits, lastWord := rec.units > 1 || rec.id != 0, offset
	if hasUnits {
		gap++
		lastWord += numberBytes(gap)
	}
	if rec.id != 0 {
		units++
		lastWord += numberBytes(units)
	}
	if !r.hasWordAt(lastWord) {
		return false
	}
	end := r.writeNumber(offset, gap)
	if hasUnits {
		end = r.writeNumber(end, units)
	}
	if rec.id != 0 {
		binary.LittleEndian.PutUint64(r.word(end), rec.id)
		end += wordBytes
	}
	r.last, r.end = uint8(offset), uint8(end)
	return true
}

// addToLast adds units to the newest record, so that requests of one microsecond share it. It
// reports false if that record has an id, or cannot take them.
func (r run) addToLast(more int64) bool {
	if r.last == r.end || !r.hasWordAt(int(r.end)) {
		return false
	}
	gap, next := r.readNumber(int(r.last))
	units := int64(1 << 1)
	if gap&1 != 0 {
		units, _ = r.readNumber(next)
	}
	if units&1 != 0 || units>>1+more > store.MaxLimit {
		return false
	}
	r.word(int(r.last))[0] |= 1 << lengthBits // sets hasUnits
	r.end = uint8(r.writeNumber(next, units+more<<1))
	return true
}
