package operator

import (
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/store"
)

// An amendment is an override or a reset, in one rule. Its record's id is a digest of the rule,
// the shape and the key, so a later one for the same key replaces it.
//
// What a decision reads comes first, so that it lies together in memory.
type amendment struct {
	// fingerprint is that of the key, once a request has been found to have it.
	fingerprint atomic.Uint64
	// at is when it was made, and until is when it ends, by the store's clock.
	at, until int64
	storedAmendment

	id store.RecordID
	// since is at, as a check takes it.
	since time.Time
	// text is the key's, once this instance has seen it.
	text atomic.Pointer[string]
}

type storedAmendment struct {
	Shape shape `json:"shape"`
	// Limit is an override's, and is stored as -1 for unlimited.
	Limit int `json:"limit,omitempty"`
	// Narrowness is the length of the prefix of the addresses that an override covers.
	Narrowness int `json:"narrowness,omitempty"`
	// Tag finds the amendment without the cost of a digest. Other keys may have the same.
	Tag uint32 `json:"tag"`

	Policy string `json:"policy"`
	Rule   string `json:"rule"`
	storedKey
	// By and Reason are for an override.
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
	// Horizon is for a reset: how long its rule kept entries and bans, in microseconds.
	Horizon int64 `json:"horizon,omitempty"`
	// Whole marks the reset of a whole key. The store has deleted that key's logs, so the record
	// is only for those that instances made during an outage.
	Whole bool `json:"whole,omitempty"`
}

// noRange is the network of a shape that has no range.
var noRange netip.Prefix

// A shape says what an amendment looks at in a request.
type shape struct {
	Reset bool `json:"reset,omitempty"`
	// Fields has a bit for each of the key's fields that must match.
	Fields uint16 `json:"fields"`
	// If Ranged is set, the field at RangeAt must lie in a range of so many bits.
	Ranged  bool  `json:"ranged,omitempty"`
	RangeAt uint8 `json:"range_at,omitempty"`
	Bits    uint8 `json:"bits,omitempty"`
}

// fits reports whether a shape suits a key of so many fields. An override must have them all.
func (s *shape) fits(fields int) bool {
	all := uint16(1<<fields - 1)
	return (s.Fields == all || s.Reset && s.Fields < all) && (!s.Ranged || int(s.RangeAt) < fields)
}

func (s *shape) has(field int) bool { return s.Fields&(1<<field) != 0 }

func (s *shape) isRange(field int) bool { return s.Ranged && int(s.RangeAt) == field }

// tag hashes what the shape looks at. values has one for each of the key's fields, and network
// is the range that the client lies in.
func (s *shape) tag(values []string, network netip.Prefix) uint32 {
	var sum uint64
	for i, value := range values {
		switch {
		case s.isRange(i):
			address := network.Addr().As16()
			sum = sum*31 + xxhash.Sum64(address[:]) + uint64(s.Bits)
		case s.has(i):
			sum = sum*31 + xxhash.Sum64String(value)
		}
	}
	return uint32(sum)
}

// amendmentID takes a key's fields, and its [Key.text].
func (d *Desk) amendmentID(rule ruleName, reset bool, fields []string, text string) store.RecordID {
	kind := "override"
	if reset {
		kind = "reset"
	}
	// No name has a line break, and fields are named in any case.
	return d.codec.id(strings.Join([]string{kind, rule.policy, rule.rule, strings.ToLower(strings.Join(fields, "\t")), text}, "\n"))
}

const storedUnlimited = -1

func storeLimit(limit int) int {
	if limit == rollcap.Unlimited {
		return storedUnlimited
	}
	return limit
}

func loadLimit(stored int) int {
	if stored == storedUnlimited {
		return rollcap.Unlimited
	}
	return stored
}

func (d *Desk) decodeAmendment(record store.Record) (*amendment, error) {
	stored, err := decode[storedAmendment](&d.codec, record)
	if err != nil || stored.Limit < storedUnlimited || stored.Limit > rollcap.MaxLimit {
		return nil, errUnreadable
	}
	a := &amendment{storedAmendment: stored, id: record.ID, at: record.At, until: record.Expires, since: time.UnixMicro(record.At)}
	a.Limit = loadLimit(stored.Limit)
	a.text.Store(d.codec.openKey(stored.storedKey))
	a.Sealed = nil
	return a, nil
}

func (a *amendment) rule() ruleName { return ruleName{a.Policy, a.Rule} }

func (a *amendment) key() Key { return a.withText(a.text.Load()) }
