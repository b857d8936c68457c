package redisstore

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/digest"
	"github.com/rollcap/rollcap/store/internal/remote"
)

const (
	keyPrefix = "rollcap:"
	// usualKeyBytes is the space to set aside for the key of a log.
	usualKeyBytes = 36

	clusterSlots = 16384
	// slotOffset keeps evenly spaced slots clear of the borders of even shards.
	slotOffset = 8

	defaultSlots, maxSlots = 24, 1024
)

// A layout names keys. It has a prefix for each slot that the store uses, and elsewhere
// in this package a slot is an index into it. One command can take only the keys of
// one slot, so on a cluster the logs are spread over just a few, evenly spaced.
type layout []string

var plainLayout = layout{keyPrefix}

// slotNumber returns the cluster's number for the ith of the store's slots.
func slotNumber(i, slots int) int { return slotOffset + i*clusterSlots/slots }

// clusterLayout tags each slot with the least base-36 number that hashes to it.
func clusterLayout(slots int) layout {
	wanted := map[int]int{}
	for i := range slots {
		wanted[slotNumber(i, slots)] = i
	}
	l := make(layout, slots)
	for n := int64(0); len(wanted) > 0; n++ {
		tag := strconv.FormatInt(n, 36)
		slot := int(crc16(tag) % clusterSlots)
		if i, ok := wanted[slot]; ok {
			l[i] = keyPrefix + "{" + tag + "}"
			delete(wanted, slot)
		}
	}
	return l
}

// crc16 is the XMODEM checksum, by which a cluster places keys. go-redis does not
// export its own.
func crc16(text string) (sum uint16) {
	for i := range len(text) {
		sum ^= uint16(text[i]) << 8
		for range 8 {
			sum = sum<<1 ^ 0x1021*(sum>>15)
		}
	}
	return sum
}

// slot returns the index of a log's slot.
func (l layout) slot(d digest.Digest) int {
	return int(binary.BigEndian.Uint32(d[:]) % uint32(len(l)))
}

func (l layout) inOneSlot(logs []remote.Log) bool {
	for i := 1; i < len(logs); i++ {
		if l.slot(logs[i].Digest) != l.slot(logs[0].Digest) {
			return false
		}
	}
	return true
}

// compare gives the order of logs that all instances share: by slot, and then by digest.
// A receipt comes first in its slot.
func (l layout) compare(a, b remote.Log) int {
	receiptFirst := int(boolByte(b.Mode == store.Once)) - int(boolByte(a.Mode == store.Once))
	return cmp.Or(l.slot(a.Digest)-l.slot(b.Digest), receiptFirst, bytes.Compare(a.Digest[:], b.Digest[:]))
}

// log returns the key of a log.
func (l layout) log(d digest.Digest) string {
	return l.writeLog(new(strings.Builder), d)
}

// writeLog adds the key of a log to text, and returns that part of the text. The keys of
// a batch can thus share one allocation.
func (l layout) writeLog(text *strings.Builder, d digest.Digest) string {
	var buffer [usualKeyBytes]byte
	key := append(buffer[:0], l[l.slot(d)]...)
	key = base64.RawURLEncoding.AppendEncode(key, d[:])
	from := text.Len()
	text.Write(key)
	return text.String()[from:]
}

// absentKey returns a key that the store never writes.
func (l layout) absentKey(slot int) string { return l[slot] }

func (l layout) marker(slot int) string { return l[slot] + "format" }

func (l layout) checkpoints(slot int) string { return l[slot] + "checkpoints" }

func (l layout) leases() string { return l[0] + "leases" }

func (l layout) notes() string { return l[0] + "notes" }
