package console

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"sync"
)

var errUsedLink = invalid("that link works only once: enter the admin token")

// A Link signs one browser tab in. A browser's history keeps every address that it has visited,
// so the link has a code that works once, and the page trades it for the token.
//
// The zero value is ready, and safe for concurrent use.
type Link struct {
	mu          sync.Mutex
	code, token string
}

// Offer returns the end of the console's address, with a code for this token.
// It replaces any earlier code.
func (l *Link) Offer(token string) (fragment string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.code, l.token = rand.Text(), token
	return "#code=" + l.code
}

// Redeem answers a code with its token, and forgets both.
func (l *Link) Redeem(w http.ResponseWriter, r *http.Request) {
	answer(func(r *http.Request) (string, error) {
		var code string
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<10)).Decode(&code); err != nil {
			return "", errUsedLink
		}
		return l.take(code)
	})(w, r)
}

func (l *Link) take(code string) (token string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.code == "" || subtle.ConstantTimeCompare([]byte(code), []byte(l.code)) != 1 {
		return "", errUsedLink
	}
	token, l.code, l.token = l.token, "", ""
	return token, nil
}
