package operator

import (
	"net/netip"
	"slices"

	"github.com/rollcap/rollcap/internal/policy"
)

// A Reach says to how many of a customer's requests a rule applies.
type Reach string

// The reaches of a rule.
const (
	AllRequests  Reach = "all"
	SomeRequests Reach = "some"
	NoRequests   Reach = "none"
)

// ReachOf judges a rule's conditions on the fields that an operator knows. A field that was
// left empty may have any value in a request, or none.
func ReachOf(r *policy.Rule, values policy.Values) (Reach, error) {
	mayMeet, mustMeet, err := weigh(r.When, values)
	if err != nil || !mayMeet {
		return NoRequests, err
	}
	mayBeExempt, mustBeExempt := false, false
	if len(r.Unless) > 0 {
		mayBeExempt, mustBeExempt, err = weigh(r.Unless, values)
	}
	switch {
	case err != nil || mustBeExempt:
		return NoRequests, err
	case mustMeet && !mayBeExempt:
		return AllRequests, nil
	}
	return SomeRequests, nil
}

// weigh reports whether a request with these fields may meet the conditions, and whether it must.
func weigh(conditions policy.Conditions, values policy.Values) (may, must bool, err error) {
	known := slices.DeleteFunc(slices.Clone(conditions), func(c policy.Condition) bool { return values.Get(c.Field.Source()) == "" })
	keyless := policy.Rule{When: known}
	claim, err := keyless.Claim(values, 1)
	may = claim.Key != ""
	return may, may && len(known) == len(conditions), err
}

// skips reports whether a rule's conditions keep it from every request that has some fields. It
// takes a range to be exempt if both of its ends are.
func skips(r *policy.Rule, values policy.Values) bool {
	for i, v := range values {
		network, err := netip.ParsePrefix(v.Text)
		isAddress := slices.ContainsFunc(r.Key, func(f policy.Field) bool { return f.Kind == policy.IP && f.Named(v.Name) })
		if err != nil || !isAddress {
			continue
		}
		exemptions := &policy.Rule{Unless: r.Unless}
		first, last := slices.Clone(values), slices.Clone(values)
		first[i].Text, last[i].Text = network.Addr().String(), lastAddress(network).String()
		return skips(exemptions, first) && skips(exemptions, last)
	}
	reach, err := ReachOf(r, values)
	return err == nil && reach == NoRequests
}

func lastAddress(network netip.Prefix) netip.Addr {
	bytes := network.Addr().AsSlice()
	for bit := network.Bits(); bit < 8*len(bytes); bit++ {
		bytes[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(bytes) // it has the length of an address
	return last
}
