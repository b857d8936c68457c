package operator

import (
	"net/netip"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/keys"
)

// matches are the narrowest override and the latest reset that cover a key. Either may be nil.
type matches struct{ override, reset *amendment }

func (m matches) apply(claim policy.Claim) policy.Claim {
	if m.override != nil {
		claim.Limit, claim.Source = &m.override.Limit, policy.FromOperator
	}
	if m.reset != nil {
		claim.Since = &m.reset.since
	}
	return claim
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
	for _, s := range current.shapes {
		if !s.fits(len(values)) {
			continue
		}
		var network netip.Prefix
		if s.Ranged {
			network = client.rangeOf(fields, request, s.shape)
			if !network.IsValid() {
				continue
			}
		}
		for _, a := range current.byTag[s.tag(values, network)] {
			if a.Shape == s.shape && p.covers(a, fields, values, network) {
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

// covers reports whether an amendment is for a key that has its tag. Where the store has only a
// digest, the first key to match it tells the instance its text, which is quicker to compare.
func (p *Policy) covers(a *amendment, fields []policy.Field, values []string, network netip.Prefix) bool {
	var buffer [128]byte
	var rangeBuffer [48]byte
	text, names := buffer[:0], a.Fields
	for i, value := range values {
		if !a.Shape.has(i) {
			continue
		}
		if len(names) == 0 || names[0] != fields[i].Name && !fields[i].Named(names[0]) {
			return false // the rule's key has changed
		}
		names = names[1:]
		if a.Shape.isRange(i) {
			text, _ = keys.AppendJoin(text, network.AppendTo(rangeBuffer[:0])) // no value is empty
		} else {
			text, _ = keys.AppendJoin(text, value)
		}
	}
	if !a.Shape.Reset && len(a.Fields) != len(fields) {
		return false // the rule's key has gained a field
	}
	known := a.text.Load()
	if known != nil {
		return *known == string(text)
	}
	seen := string(text)
	if p.desk.amendmentID(a.rule(), a.Shape.Reset, a.Fields, seen) != a.id {
		return false
	}
	a.text.Store(&seen)
	return true
}

// A clientReader parses a request's address once for all the ranges on one field.
type clientReader struct {
	at     int
	client netip.Prefix
}

// rangeOf returns the range of a shape's size that the client lies in, which is not valid if
// there is none.
func (r *clientReader) rangeOf(fields []policy.Field, request policy.Values, s shape) netip.Prefix {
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
