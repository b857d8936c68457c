package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcap/rollcap/keys"
)

// An Identity is all that decides which log a request has under a rule. A rule whose
// identity changes no longer finds its logs.
type Identity struct {
	Rule   string   `json:"rule"`
	Fields []string `json:"fields,omitempty"`
	Kinds  []string `json:"kinds,omitempty"`
}

// Identities returns the identity of each of the policy's rules.
func (p *Policy) Identities() []Identity {
	identities := make([]Identity, len(p.Rules))
	for i := range p.Rules {
		rule := &p.Rules[i]
		identities[i] = Identity{Rule: rule.Name, Fields: fieldNames(rule.Key)}
		for _, field := range rule.Key {
			identities[i].Kinds = append(identities[i].Kinds, field.identity())
		}
	}
	return identities
}

// identity spells all that decides the field's part of a key. Stores keep this text, so the
// spelling of an existing kind must not change.
func (f Field) identity() string {
	kind := f.KindText()
	if f.Kind == IP && f.IPv4Prefix == 0 {
		kind = fmt.Sprintf("ip/%d", cmp.Or(f.IPv6Prefix, keys.DefaultIPv6Prefix))
	}
	if f.From != "" {
		kind += " from " + foldName(f.From)
	}
	return kind
}

// ErrRespelled reports an edit that changes only how a rule is written, and yet would lose
// its logs. Its text is worded for the middle of a sentence.
var ErrRespelled = errors.New("which would free every key")

// A Loss is a rule whose counts an edit leaves behind.
type Loss struct{ Rule, Cause string }

// Losses compares the policy with the identities that its rules had before an edit, and
// returns the rules whose counts no longer apply. If the edit only changes the case of a
// rule's name or the order of its key, the loss cannot be meant, and is an [ErrRespelled].
func (p *Policy) Losses(before []Identity) ([]Loss, error) {
	after := p.Identities()
	var losses []Loss
	for _, old := range before {
		now, kept := findIdentity(after, old.Rule)
		switch {
		case !kept:
			if err := old.checkNotRespelled(before, after); err != nil {
				return nil, err
			}
			losses = append(losses, Loss{old.Rule, "the rule was renamed or removed"})
		case !old.hasFieldsOf(now):
			losses = append(losses, Loss{old.Rule, fmt.Sprintf("its key changed from %s to %s", old.keyText(), now.keyText())})
		case !slices.EqualFunc(old.Fields, now.Fields, strings.EqualFold):
			return nil, old.orderError(now)
		case !slices.Equal(old.Kinds, now.Kinds):
			cause := fmt.Sprintf("the kinds of its key changed from [%s] to [%s], so values that now fold differently start afresh",
				strings.Join(old.Kinds, ", "), strings.Join(now.Kinds, ", "))
			losses = append(losses, Loss{old.Rule, cause})
		}
	}
	return losses, nil
}

// checkNotRespelled returns an error if one of the added rules is id under another
// spelling.
func (id Identity) checkNotRespelled(before, after []Identity) error {
	for _, now := range after {
		if _, existed := findIdentity(before, now.Rule); existed {
			continue
		}
		switch {
		case strings.EqualFold(id.Rule, now.Rule):
			return fmt.Errorf("rule %q is now spelled %q, %w: spell it as before, or give it a name of its own to start afresh",
				id.Rule, now.Rule, ErrRespelled)
		case id.namedAfterKey() && now.namedAfterKey() && id.hasFieldsOf(now):
			return id.orderError(now)
		}
	}
	return nil
}

func (id Identity) orderError(now Identity) error {
	return fmt.Errorf("the key of rule %q went from %s to %s, %w: list its fields as before, or give the rule a new name to start afresh",
		id.Rule, id.keyText(), now.keyText(), ErrRespelled)
}

func findIdentity(identities []Identity, rule string) (Identity, bool) {
	i := slices.IndexFunc(identities, func(id Identity) bool { return id.Rule == rule })
	if i < 0 {
		return Identity{}, false
	}
	return identities[i], true
}

// hasFieldsOf reports whether two keys have the same fields, in any order and case.
func (id Identity) hasFieldsOf(other Identity) bool {
	lacks := func(field string) bool { return !slices.ContainsFunc(id.Fields, Field{Name: field}.Named) }
	return len(id.Fields) == len(other.Fields) && !slices.ContainsFunc(other.Fields, lacks)
}

func (id Identity) namedAfterKey() bool { return id.Rule == strings.Join(id.Fields, "+") }

func (id Identity) keyText() string { return "[" + strings.Join(id.Fields, ", ") + "]" }
