package policy

import (
	"fmt"
	"strings"

	"github.com/rollcap/rollcap"
)

// An override is a key's own limit, as a policy file has it.
type override struct {
	// values has one for each field of the rule's key, unfolded.
	values []string
	limit  int
	line   int
}

// OverrideOf returns the limit that the file's overrides give to a key from [Rule.KeyOf],
// or nil. A range counts if it has every client of the key.
func (r *Rule) OverrideOf(key string) *int { return r.overrides[key] }

// Overrides returns how many keys have a limit of their own.
func (r *Rule) Overrides() int { return len(r.overrides) }

// foldOverrides puts each override under the key that a request would have.
func (r *Rule) foldOverrides() error {
	if len(r.unfoldedOverrides) == 0 {
		return nil
	}
	r.overrides = make(map[string]*int, len(r.unfoldedOverrides))
	firstLine := make(map[string]int, len(r.unfoldedOverrides))
	for _, o := range r.unfoldedOverrides {
		shown := strings.Join(o.values, keySeparator)
		folded, _, err := r.AppendKey(nil, o.values)
		if err != nil {
			return &lineError{o.line, fmt.Errorf("override %.80q: %w: %s", shown, err, wrongKindHint)}
		}
		key := string(folded)
		if line, taken := firstLine[key]; taken {
			return &lineError{o.line, fmt.Errorf("override %.80q is for the same key, %.80q, as the one on line %d: remove one", shown, r.DisplayKey(key), line)}
		}
		r.overrides[key] = new(o.limit)
		firstLine[key] = o.line
	}
	return nil
}

func parseOverride(text string) (int, error) {
	word := strings.ToLower(strings.TrimSpace(text))
	switch {
	case word == "unlimited":
		return rollcap.Unlimited, nil
	case word == "blocked":
		return 0, nil
	case strings.Contains(word, "/"):
		return 0, fmt.Errorf("override %q: a key keeps its rule's window, so write only the limit", text)
	case word == "" || word[0] < '0' || word[0] > '9':
		return 0, fmt.Errorf("override %q: want %s", text, wantOverride)
	}
	return ParseLimit(text)
}

const wantOverride = "a limit such as 100, unlimited or blocked"
