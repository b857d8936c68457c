package main

import (
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollcap/rollcap/keys"
)

const (
	// linkLifetime equals the default window, so an owner whose quota a stranger
	// has used up always has a live link in the inbox.
	linkLifetime = time.Hour
	kdfRounds    = 600_000
)

var errDeadToken = errors.New("the token is unknown, spent or expired")

// accounts stands in for the bank's database. It is safe for concurrent use.
type accounts struct {
	byInbox map[string][]*account // by keys.Email; fixed at start

	mu     sync.Mutex
	grants map[tokenHash]grant
	// changes has each account's last change, under the hash of its token and password.
	changes map[tokenHash]*change
}

type account struct {
	email    string
	password passwordHash // guarded by accounts.mu
}

type passwordHash struct {
	salt string
	key  []byte
}

// A grant is the right to set one account's password.
type grant struct {
	account *account
	expires time.Time
}

// A change is a spent grant. It is kept so that a double click can be told its result.
type change struct {
	grant
	// apply stores the password the first time that it is called. Later calls wait for that.
	apply func() error
}

// A tokenHash is all that is kept of a token, so a leaked table opens nothing.
type tokenHash [sha256.Size]byte

func hashToken(token string) tokenHash { return sha256.Sum256([]byte(token)) }

func (g grant) live() bool { return time.Now().Before(g.expires) }

func newAccounts(emails []string) *accounts {
	a := &accounts{byInbox: map[string][]*account{}, grants: map[tokenHash]grant{}, changes: map[tokenHash]*change{}}
	for _, email := range emails {
		inbox, err := keys.Email(email)
		if err == nil {
			a.byInbox[inbox] = append(a.byInbox[inbox], &account{email: email})
		}
	}
	return a
}

// find folds an address as the limiter does. A spelling that spent an inbox's
// quota without sending it a link would let a stranger lock its owner out.
func (a *accounts) find(typed string) *account {
	inbox, _ := keys.Email(typed)
	owners := a.byInbox[inbox]
	if len(owners) == 0 {
		return nil
	}
	exact := slices.IndexFunc(owners, func(o *account) bool { return strings.EqualFold(o.email, strings.TrimSpace(typed)) })
	return owners[max(exact, 0)]
}

// issueToken returns a new token and the only address that it may be sent to.
// Earlier tokens stay live, or a stranger could cancel the owner's link.
func (a *accounts) issueToken(typed string) (stored, token string, known bool) {
	owner := a.find(typed)
	if owner == nil {
		return "", "", false
	}
	token = rand.Text()
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.grants, func(_ tokenHash, g grant) bool { return !g.live() })
	a.grants[hashToken(token)] = grant{owner, time.Now().Add(linkLifetime)}
	return owner.email, token, true
}

func (a *accounts) isLive(token string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.grants[hashToken(token)].live()
}

// resetPassword returns the address of the account that it changed, and whether the same
// token had already set the same password. The token is spent first, so that nobody
// without one can start the costly hash.
func (a *accounts) resetPassword(token, password string) (stored string, repeated bool, err error) {
	c, repeated := a.spend(token, password)
	if c == nil {
		return "", false, errDeadToken
	}
	return c.account.email, repeated, c.apply()
}

// spend ends every token of a live token's account, and returns the change to make.
func (a *accounts) spend(token, password string) (c *change, repeated bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	both := hashToken(fmt.Sprintf("%q %q", token, password))
	if earlier := a.changes[both]; earlier != nil && earlier.live() {
		return earlier, true
	}
	spent := a.grants[hashToken(token)]
	if !spent.live() {
		return nil, false
	}
	maps.DeleteFunc(a.grants, func(_ tokenHash, g grant) bool { return g.account == spent.account })
	maps.DeleteFunc(a.changes, func(_ tokenHash, c *change) bool { return c.account == spent.account })
	c = &change{spent, sync.OnceValue(func() error { return a.storePassword(spent.account, password) })}
	a.changes[both] = c
	return c, false
}

func (a *accounts) storePassword(owner *account, password string) error {
	salt := rand.Text()
	key, err := pbkdf2.Key(sha256.New, password, []byte(salt), kdfRounds, sha256.Size)
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	owner.password = passwordHash{salt, key}
	return nil
}
