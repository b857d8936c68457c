package policy

import "github.com/rollcap/rollcap/internal/reply"

// A set has some of a policy's rules, or some of a rule's tiers, by index.
type set = reply.RuleSet

func union(a, b set) set { return set{a[0] | b[0], a[1] | b[1], a[2] | b[2], a[3] | b[3]} }

func intersection(a, b set) set { return set{a[0] & b[0], a[1] & b[1], a[2] & b[2], a[3] & b[3]} }

func difference(a, b set) set { return set{a[0] &^ b[0], a[1] &^ b[1], a[2] &^ b[2], a[3] &^ b[3]} }

// This fails to compile unless the functions above look at every word.
var _ [4]uint64 = set{}
