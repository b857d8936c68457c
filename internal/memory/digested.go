package memory

import (
	"encoding/binary"
	"hash/maphash"
	"time"

	"github.com/rollcap/rollcap/internal/window"
)

// A Digest is a key of a store made by [NewDigested]. Calls bring it as a string.
type Digest = [16]byte

// NewDigested is New for the tables of a store that keeps its logs elsewhere too.
// Every key is a [Digest], so that logs can be listed and put back under it, and
// the clock drives every policy. SpendOne must not be used.
//
// A rule's name must be unique in the whole store, since its table is restored before
// its policy is known. The owner calls [Store.Relax] and [Ledger.Prune] itself.
func NewDigested(maxBytes int64, clock func() time.Time) *Store {
	return start(&Store{clock: clock, digested: true}, maxBytes)
}

// scramble is a secret permutation. Without it, someone who can compute digests
// could aim keys at one slot, and so would logs put back in the order listed.
func (t *table) scramble(key Digest) digest {
	hi, lo := binary.LittleEndian.Uint64(key[:8]), binary.LittleEndian.Uint64(key[8:])
	hi ^= maphash.Comparable(t.seeds[0], lo)
	return newDigest(hi, lo^maphash.Comparable(t.seeds[1], hi))
}

func (t *table) unscramble(d digest) (key Digest) {
	lo := d.lo ^ maphash.Comparable(t.seeds[1], d.hi)
	binary.LittleEndian.PutUint64(key[:8], d.hi^maphash.Comparable(t.seeds[0], lo))
	binary.LittleEndian.PutUint64(key[8:], lo)
	return key
}

// Recorded is an entry that a call made under one of its ledger's rules.
type Recorded struct {
	Rule int
	Key  Digest
	window.Entry
}

// TakeRecorded returns the entries that the last call made, which stay valid until the
// next. The owner must make one call that is no peek at a time, and then call this.
func (l *Ledger) TakeRecorded() []Recorded {
	recorded := l.recorded
	l.recorded = l.recorded[:0]
	return recorded
}

func (l *Ledger) noteRecorded(log lockedLog, e window.Entry) {
	l.recorded = append(l.recorded, Recorded{log.rule.index, log.rule.table.unscramble(log.key), e})
}

// forgetRecorded is called for each entry that a call undoes. It undoes all or none.
func (l *Ledger) forgetRecorded() { l.recorded = l.recorded[:len(l.recorded)-1] }
