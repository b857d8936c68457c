package operator

import (
	"hash/maphash"
	"net/netip"
	"time"

	"github.com/rollcap/rollcap/internal/policy"
)

// matches are the narrowest override and the latest reset that cover a key. Either may be nil.
type matches struct{ override, reset *amendment }

func (m matches) terms() (limit *int, since *time.Time) {
	if m.override != nil {
		limit = &m.override.Limit
	}
	if m.reset != nil {
		since = &m.reset.since
	}
	return limit, since
}

// find looks up a request's key in a rule, at a time by the store's clock or else at 0 for now.
func (p *Policy) find(rule int, request policy.Values, key string, at int64) (found matches) {
	current := p.indexes[rule].current.Load()
	if current == nil {
		return found
	}
	fields := p.described.Rules[rule].Key
	var few [4]string
	values := appendValues(few[:0], key, len(fields))
	client := clientReader{at: -1}
	for i := range current.shapes {
		s := &current.shapes[i].shape
		if !s.fits(len(values)) {
			continue
		}
		var network netip.Prefix
		if s.Ranged {
			network = client.rangeOf(fields, request, s)
			if !network.IsValid() {
				continue
			}
		}
		for a := range current.withTag(s.tag(values, network)) {
			if a.Shape == *s && p.covers(a, fields, values, network) {
				p.consider(&found, a, at)
			}
		}
	}
	return found
}

func (p *Policy) consider(found *matches, a *amendment, at int64) {
	if a.Shape.Reset {
		if found.reset == nil || a.at > found.reset.at {
			found.reset = a
		}
		return
	}
	if at == 0 {
		at = p.desk.clock.now()
	}
	if a.until > at && (found.override == nil || a.outranks(found.override)) {
		found.override = a
	}
}

func (a *amendment) outranks(other *amendment) bool {
	return a.Narrowness > other.Narrowness || a.Narrowness == other.Narrowness && a.at > other.at
}

// fingerprintSeed is secret, so nobody can choose a key that has another's fingerprint.
var fingerprintSeed = maphash.MakeSeed()

// covers reports whether an amendment is for a key that has its tag. The first request to match
// its digest leaves a fingerprint, which is quicker to check, and tells the instance the key's text.
func (p *Policy) covers(a *amendment, fields []policy.Field, values []string, network netip.Prefix) bool {
	var buffer [48]byte
	var sum uint64
	for i, value := range values {
		if !a.Shape.has(i) {
			continue
		}
		sum = sum*31 + maphash.String(fingerprintSeed, fields[i].Name)
		if a.Shape.isRange(i) {
			sum = sum*31 + maphash.Bytes(fingerprintSeed, network.AppendTo(buffer[:0]))
		} else {
			sum = sum*31 + maphash.String(fingerprintSeed, value)
		}
	}
	fingerprint := sum | 1
	if a.fingerprint.Load() == fingerprint {
		return true
	}
	key := a.Shape.keyOf(fields, values, network)
	text := key.text()
	if p.desk.amendmentID(a.rule(), a.Shape.Reset, key.fields(), text) != a.id {
		return false
	}
	a.text.Store(&text)
	a.fingerprint.Store(fingerprint)
	return true
}

// keyOf returns the part of a key that the shape looks at.
func (s *shape) keyOf(fields []policy.Field, values []string, network netip.Prefix) (key Key) {
	for i, value := range values {
		if s.isRange(i) {
			value = network.String()
		}
		if s.has(i) {
			key = append(key, Part{fields[i].Name, value})
		}
	}
	return key
}

// A clientReader parses a request's address once for all the ranges on one field.
type clientReader struct {
	at     int
	client netip.Prefix
}

// rangeOf returns the range of a shape's size that the client lies in, which is not valid if
// there is none.
func (r *clientReader) rangeOf(fields []policy.Field, request policy.Values, s *shape) netip.Prefix {
	if r.at != int(s.RangeAt) {
		r.at, r.client = int(s.RangeAt), netip.Prefix{}
		field := fields[r.at]
		if field.Kind == policy.IP {
			r.client, _ = field.Client(field.KeyText(request)) // the key was made from it, so it is valid
		}
	}
	if int(s.Bits) > r.client.Bits() {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(r.client.Addr(), int(s.Bits)).Masked()
}
