// Package token checks, reads and makes the secrets by which the server knows its callers.
package token

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
)

const minLength = 16

// A Token is a shared secret. Nothing matches the empty Token.
type Token string

// Parse checks that text can serve as a token, in a header and a link alike.
func Parse(text string) (Token, error) {
	switch {
	case len(text) < minLength:
		return "", fmt.Errorf("the token has %d characters, want at least %d random ones", len(text), minLength)
	case strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' }):
		return "", errors.New("the token has a space, a line break or a character that is not ASCII: remove it")
	}
	return Token(text), nil
}

// Matches compares in a time that tells nothing of the token's text.
func (t Token) Matches(text string) bool {
	return t != "" && subtle.ConstantTimeCompare([]byte(t), []byte(text)) == 1
}

// MatchesBearer is Matches for the value of an Authorization header.
func (t Token) MatchesBearer(authorization string) bool { return t.Matches(bearerText(authorization)) }

// Empty implements [Checker].
func (t Token) Empty() bool { return t == "" }

// bearerText returns the token in an Authorization header, or "".
func bearerText(authorization string) string {
	scheme, text, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(text)
}
