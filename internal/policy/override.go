package policy

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/gaissmai/bart"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/keys"
)

// An override is a key's own limit, as a policy file has it.
type override struct {
	// values has one for each field of the rule's key.
	values []fileValue
	limit  int
	line   int
}

// An overrideTable has a rule's overrides.
type overrideTable struct {
	// byKey is by the whole key or, if ranged is set, by the key's fields that are not ip fields.
	byKey map[string]*overrideNode
	// ranged is set if any override has a range. Each address is then kept as a range too.
	ranged bool
}

// An overrideNode has an override, or else the ranges for the key's next ip field.
type overrideNode struct {
	*override
	ranges *bart.Table[*overrideNode]
}

// Overrides returns how many keys and ranges have a limit of their own.
func (r *Rule) Overrides() int { return len(r.unfoldedOverrides) }

// OverrideOf returns the limit that the file's overrides give to a key from [Rule.KeyOf],
// or nil. A range counts if it has every client of the key.
func (r *Rule) OverrideOf(key string) *int {
	if r.overrides == nil {
		return nil
	}
	texts := []string{key}
	if r.overrides.ranged && len(r.Key) > 1 {
		texts = keys.Split(key)
	}
	return r.overrides.find(r, key, texts)
}

// find returns the limit for a key that was made from texts, or nil.
func (t *overrideTable) find(r *Rule, key string, texts []string) *int {
	if !t.ranged {
		return t.byKey[key].narrowest(nil)
	}
	if len(texts) != len(r.Key) {
		return nil
	}
	var buf [128]byte
	var few [2]netip.Prefix
	others, clients := buf[:0], few[:0]
	for i := range r.Key {
		// The texts have made a key, so they are of their kinds.
		if r.Key[i].Kind == IP {
			client, _ := r.Key[i].Client(texts[i])
			clients = append(clients, client)
		} else {
			others, _ = r.Key[i].appendPart(others, texts[i])
		}
	}
	return t.byKey[string(others)].narrowest(clients)
}

// narrowest returns the limit of the narrowest override for some clients, one for each ip
// field that is left, or nil. An earlier field counts first.
func (n *overrideNode) narrowest(clients []netip.Prefix) *int {
	if n == nil {
		return nil
	}
	if len(clients) == 0 {
		return &n.limit
	}
	if len(clients) == 1 {
		next, _ := lookUp(n.ranges, clients[0])
		return next.narrowest(nil)
	}
	for within := clients[0]; ; {
		found, next, ok := n.ranges.LookupPrefixLPM(within)
		limit := next.narrowest(clients[1:])
		if !ok || limit != nil || found.Bits() == 0 {
			return limit
		}
		within = netip.PrefixFrom(found.Addr(), found.Bits()-1).Masked()
	}
}

// foldOverrides puts each override where a request's key will find it.
func (r *Rule) foldOverrides() error {
	if len(r.unfoldedOverrides) == 0 {
		return nil
	}
	r.overrides = &overrideTable{byKey: make(map[string]*overrideNode, len(r.unfoldedOverrides))}
	for _, o := range r.unfoldedOverrides {
		for i, value := range o.values {
			r.overrides.ranged = r.overrides.ranged || r.Key[i].Kind == IP && value.isRange()
		}
	}
	for i := range r.unfoldedOverrides {
		o := &r.unfoldedOverrides[i]
		if err := r.addOverride(o); err != nil {
			return &lineError{o.line, fmt.Errorf("override %.80q: %w", o.shown(), err)}
		}
	}
	return nil
}

func (r *Rule) addOverride(o *override) error {
	terms, err := r.overrideTerms(o)
	if err != nil {
		return err
	}
	key, networks, err := r.overrideKey(o, terms)
	if err != nil {
		return fmt.Errorf("%w: %s", err, wrongKindHint)
	}
	if r.overrides.byKey[key] == nil {
		r.overrides.byKey[key] = new(overrideNode)
	}
	node := r.overrides.byKey[key]
	for _, network := range networks {
		node = node.child(network)
	}
	if node.override != nil {
		var folded []string
		for _, t := range terms {
			folded = append(folded, t.text)
		}
		return fmt.Errorf("it is for the same key, %.80q, as the one on line %d: remove one", strings.Join(folded, keySeparator), node.line)
	}
	node.override = o
	return nil
}

func (r *Rule) overrideTerms(o *override) ([]term, error) {
	terms := make([]term, len(o.values))
	for i, value := range o.values {
		t, err := parseTerm(&r.Key[i], value)
		if err != nil {
			return nil, err
		}
		if t.pattern != nil {
			return nil, errors.New(`an override is for one path: give a pattern its limit under "tiers:"`)
		}
		terms[i] = t
	}
	return terms, nil
}

// overrideKey returns an override's place in byKey, and the ranges that lead on from there.
func (r *Rule) overrideKey(o *override, terms []term) (string, []netip.Prefix, error) {
	if !r.overrides.ranged {
		key, _, err := r.AppendKey(nil, o.texts())
		return string(key), nil, err
	}
	var others []byte
	var networks []netip.Prefix
	for i, t := range terms {
		if r.Key[i].Kind == IP {
			networks = append(networks, t.network)
		} else {
			others, _ = r.Key[i].appendPart(others, o.values[i].text) // It has been folded once.
		}
	}
	return string(others), networks, nil
}

// child finds or adds the node for a range.
func (n *overrideNode) child(network netip.Prefix) *overrideNode {
	if n.ranges == nil {
		n.ranges = new(bart.Table[*overrideNode])
	}
	child, ok := n.ranges.Get(network)
	if !ok {
		child = new(overrideNode)
		n.ranges.Insert(network, child)
	}
	return child
}

func (o *override) texts() []string {
	texts := make([]string, len(o.values))
	for i, value := range o.values {
		texts[i] = value.text
	}
	return texts
}

func (o *override) shown() string { return strings.Join(o.texts(), keySeparator) }

// ParseOverrideLimit parses a limit, or the word unlimited or blocked.
func ParseOverrideLimit(text string) (int, error) { return parseOwnLimit("limit", text) }

// parseOwnLimit parses the limit of an override or a tier. The argument of says which.
func parseOwnLimit(of, text string) (int, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	switch {
	case word == "unlimited":
		return rollcap.Unlimited, nil
	case word == "blocked":
		return 0, nil
	case strings.Contains(word, "/"):
		return 0, fmt.Errorf("%s %q: a key keeps its rule's window, so write only the limit", of, text)
	case word == "" || word[0] < '0' || word[0] > '9':
		return 0, fmt.Errorf("%s %q: want %s", of, text, wantOwnLimit)
	}
	return ParseLimit(text)
}

const wantOwnLimit = "a limit such as 100, unlimited or blocked"
