package console

import (
	"slices"

	"github.com/rollcap/rollcap/internal/policy"
)

// A reach says to how many of a customer's requests a rule applies.
type reach string

const (
	allRequests  reach = "all"
	someRequests reach = "some"
	noRequests   reach = "none"
)

// reachOf judges a rule's conditions on the fields that an operator knows. A field that was
// left empty may have any value in a request, or none.
func reachOf(r *policy.Rule, values policy.Values) (reach, error) {
	mayMeet, mustMeet, err := weigh(r.When, values)
	if err != nil || !mayMeet {
		return noRequests, err
	}
	mayBeExempt, mustBeExempt := false, false
	if len(r.Unless) > 0 {
		mayBeExempt, mustBeExempt, err = weigh(r.Unless, values)
	}
	switch {
	case err != nil || mustBeExempt:
		return noRequests, err
	case mustMeet && !mayBeExempt:
		return allRequests, nil
	}
	return someRequests, nil
}

// weigh reports whether a request with these fields may meet the conditions, and whether it must.
func weigh(conditions policy.Conditions, values policy.Values) (may, must bool, err error) {
	known := slices.DeleteFunc(slices.Clone(conditions), func(c policy.Condition) bool { return values.Get(c.Field.Source()) == "" })
	keyless := policy.Rule{When: known}
	claim, err := keyless.Claim(values, 1)
	may = claim.Key != ""
	return may, may && len(known) == len(conditions), err
}
