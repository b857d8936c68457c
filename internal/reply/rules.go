package reply

import (
	"iter"
	"math/bits"
	"slices"

	"github.com/rollcap/rollcap"
)

// A RuleSet is some of a policy's rules, by index. The zero RuleSet is empty.
type RuleSet [rollcap.MaxRules / 64]uint64

// Add puts a rule in the set.
func (s *RuleSet) Add(rule int) { s[rule/64] |= 1 << (rule % 64) }

// Has reports whether a rule is in the set.
func (s *RuleSet) Has(rule int) bool { return s[rule/64]&(1<<(rule%64)) != 0 }

// Empty reports whether the set has no rule.
func (s *RuleSet) Empty() bool { return s[0]|s[1]|s[2]|s[3] == 0 }

// This fails to compile unless Empty looks at every word.
var _ [4]uint64 = RuleSet{}

// All yields the index of each rule in the set, in rule order.
func (s *RuleSet) All() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for rest := word; rest != 0; rest &= rest - 1 {
				if !yield(64*i + bits.TrailingZeros64(rest)) {
					return
				}
			}
		}
	}
}

// SlowestChecks yields the index of each check that sets a refusal's wait. A stranger
// is told only of these. Otherwise one who is refused anyway could learn, at no cost,
// whether other people's keys are at their limits.
func SlowestChecks(checks []rollcap.Check, result *rollcap.Result) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, status := range result.Checks {
			if checks[i].Shadow || status.RetryAfter != result.RetryAfter {
				continue
			}
			if !yield(i) {
				return
			}
		}
	}
}

// SlowestRules names the rules of [SlowestChecks], each once.
func SlowestRules(checks []rollcap.Check, result *rollcap.Result) (names []string) {
	for i := range SlowestChecks(checks, result) {
		if !slices.Contains(names, checks[i].Rule) {
			names = append(names, checks[i].Rule)
		}
	}
	return names
}
