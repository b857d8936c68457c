package paged

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
)

// A row is the version, the log's latest time, its floor, the items oldest first, and a
// CRC-32C of all that. An item is its time less the previous item's, its units and kind,
// and then its ticket or its page's ID, if it has one.
// docs/internals/postgres.md has the details.
const (
	version = 1

	// An item's kind is in the low bits of its units: its height, or kindTicket.
	kindBits   = 4
	kindTicket = 1<<kindBits - 1

	ticketBytes = 8
)

var (
	errDamaged = errors.New("a row is damaged")
	errMissing = errors.New("a page is missing")

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// encode writes a root, or a page, whose latest and floor are 0.
func encode(latest, floor int64, items []item) []byte {
	data := append(make([]byte, 0, 32+6*len(items)), version)
	data = binary.AppendUvarint(data, uint64(latest))
	data = binary.AppendUvarint(data, uint64(floor))
	var at int64
	for _, it := range items {
		data = appendItem(data, it, at)
		at = it.at
	}
	return binary.BigEndian.AppendUint32(data, crc32.Checksum(data, castagnoli))
}

// appendItem takes the time of the item before.
func appendItem(data []byte, it item, previous int64) []byte {
	data = binary.AppendUvarint(data, uint64(it.at-previous))
	units := uint64(it.units) << kindBits
	switch {
	case it.height > 0:
		data = binary.AppendUvarint(data, units|uint64(it.height))
		return binary.AppendUvarint(data, uint64(it.id-it.at))
	case it.id != 0:
		data = binary.AppendUvarint(data, units|kindTicket)
		return binary.BigEndian.AppendUint64(data, uint64(it.id))
	default:
		return binary.AppendUvarint(data, units)
	}
}

// LatestBytes is how much of a root [Latest] needs.
const LatestBytes = 1 + binary.MaxVarintLen64

// Latest returns a log's latest time, from the start of its root.
func Latest(start []byte) int64 {
	r := reader{rest: start[min(1, len(start)):]}
	return r.number()
}

// Load makes an empty log the one with this root, or sets Err.
func (l *Log) Load(root []byte) { l.Latest, l.floor, l.root, l.Err = decode(root) }

// decodePage returns items that are not nil, or an error.
func decodePage(data []byte, parent item) ([]item, error) {
	if len(data) == 0 {
		return nil, errMissing
	}
	_, _, items, err := decode(data)
	if err != nil {
		return nil, err
	}
	misplaced := func(it item) bool { return it.height != parent.height-1 || it.at > parent.at }
	if sum(items) != parent.units || slices.ContainsFunc(items, misplaced) {
		return nil, errDamaged
	}
	return items, nil
}

func decode(data []byte) (latest, floor int64, items []item, err error) {
	end := len(data) - crc32.Size
	if end < 1 || binary.BigEndian.Uint32(data[end:]) != crc32.Checksum(data[:end], castagnoli) {
		return 0, 0, nil, errDamaged
	}
	if data[0] != version {
		return 0, 0, nil, fmt.Errorf("a row has format %d, want %d", data[0], version)
	}
	r := reader{rest: data[1:end]}
	latest, floor = r.number(), r.number()
	items = make([]item, 0, min(len(r.rest)/3, 3*pageItems))
	var at int64
	for len(r.rest) > 0 {
		at += r.number()
		units := r.number()
		it := item{at: at, units: units >> kindBits}
		kind := int(units & kindTicket)
		if kind == kindTicket {
			it.id = r.ticket()
		} else if kind > 0 {
			it.height = kind
			it.id = at + r.number()
		}
		if n := len(items); n > 0 && it.height > items[n-1].height {
			return 0, 0, nil, errDamaged
		}
		items = append(items, it)
	}
	if r.short {
		return 0, 0, nil, errDamaged
	}
	return latest, floor, items, nil
}

// A reader takes values from a row. Once the row has proved short, it gives zeros.
type reader struct {
	rest  []byte
	short bool
}

func (r *reader) number() int64 {
	number, n := binary.Uvarint(r.rest)
	if n <= 0 {
		*r = reader{short: true}
		return 0
	}
	r.rest = r.rest[n:]
	return int64(number)
}

func (r *reader) ticket() int64 {
	if len(r.rest) < ticketBytes {
		*r = reader{short: true}
		return 0
	}
	ticket := binary.BigEndian.Uint64(r.rest)
	r.rest = r.rest[ticketBytes:]
	return int64(ticket)
}
