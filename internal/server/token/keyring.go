package token

import (
	"errors"
	"slices"
	"sync/atomic"
)

// A Checker knows the tokens that are valid now. It is a [Token] or a [Keyring].
type Checker interface {
	// Empty reports that there are none.
	Empty() bool
	Matches(text string) bool
	MatchesBearer(authorization string) bool
}

// DefaultName is the name of the holder of a token that has none.
const DefaultName = "admin"

// A Holder is someone who has a token.
type Holder struct {
	Name     string
	Token    Token
	ReadOnly bool
}

// A Keyring has several tokens, which can be replaced while it is in use. The zero Keyring
// is empty.
type Keyring struct{ holders atomic.Pointer[[]Holder] }

// Replace makes these the only valid tokens.
func (k *Keyring) Replace(holders []Holder) { k.holders.Store(&holders) }

// Holders returns a list that must not be changed.
func (k *Keyring) Holders() []Holder {
	holders := k.holders.Load()
	if holders == nil {
		return nil
	}
	return *holders
}

// Empty implements [Checker].
func (k *Keyring) Empty() bool { return len(k.Holders()) == 0 }

// Matches implements [Checker].
func (k *Keyring) Matches(text string) bool { return k.holderOf(text) != nil }

// MatchesBearer implements [Checker].
func (k *Keyring) MatchesBearer(authorization string) bool { return k.Bearer(authorization) != nil }

// Bearer returns the holder of the token in an Authorization header, or nil.
func (k *Keyring) Bearer(authorization string) *Holder { return k.holderOf(bearerText(authorization)) }

func (k *Keyring) holderOf(text string) *Holder {
	holders := k.Holders()
	for i := range holders {
		if holders[i].Token.Matches(text) {
			return &holders[i]
		}
	}
	return nil
}

// Overlap reports whether two lists have a token in common.
func Overlap(a, b []Holder) bool {
	return slices.ContainsFunc(a, func(h Holder) bool { return indexOfToken(b, h.Token) >= 0 })
}

func indexOfToken(holders []Holder, t Token) int {
	return slices.IndexFunc(holders, func(h Holder) bool { return h.Token == t })
}

var errSeveralHolders = errors.New("the file has the tokens of several people: give only your own")

// Own returns the token that whoever can read a file should use: the last that has
// [DefaultName], or else the last if all have one name. It never picks among people.
func Own(holders []Holder) (Token, error) {
	several := slices.ContainsFunc(holders, func(h Holder) bool { return h.Name != holders[0].Name })
	for _, h := range slices.Backward(holders) {
		if h.Name == DefaultName || !several {
			return h.Token, nil
		}
	}
	return "", errSeveralHolders
}
