package httplimit

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/guard"
	"github.com/rollcap/rollcap/keys"
)

// A Key says where a rule's key is found in a request. A key that is missing,
// empty, over [rollcap.MaxKeyBytes] or sent twice with different values is a 400.
//
// A client can type anyone's name into a form, so replies disclose a rule's
// remaining count only if its key is [ClientAddr] or a [Header]: see
// [Key.Disclosed].
type Key struct {
	subject string // for messages, such as `form field "email"`
	read    func(*request) (string, error)
	// whole, if set, is read without cutting an IPv6 address to its prefix. A policy file
	// compares its ranges with the whole address.
	whole     func(*request) (string, error)
	prefix    keys.IPv6Prefix // one that the program chose, or 0
	disclosed bool
	givenKeys int   // how many [Given] keys it is made of
	err       error // a mistake in making the Key, which New reports
}

func (k *Key) validate() error {
	if k.read == nil && k.err == nil {
		return fmt.Errorf("%w: a zero Key, want one such as httplimit.ClientAddr()", rollcap.ErrInvalid)
	}
	return k.err
}

// find reads the key from a request, and checks that a limiter would take it.
func (k *Key) find(r *request) (string, error) {
	value, err := k.read(r)
	switch {
	case err != nil:
		return "", err
	case value == "":
		return "", badValue(k.subject, "is missing", errAbsent)
	case len(value) > rollcap.MaxKeyBytes:
		return "", badValue(k.subject, "is too long", nil)
	}
	return value, nil
}

const givenTwice = "is given more than once"

// named returns the key for a named part of the request, such as a header. The function
// values returns every value that the request gives that name.
func named(kind, name string, values func(*request) ([]string, error)) Key {
	k := Key{subject: fmt.Sprintf("%s %q", kind, name)}
	if name == "" {
		k.err = fmt.Errorf("%w: a %s needs a name", rollcap.ErrInvalid, kind)
	}
	k.read = func(r *request) (string, error) {
		all, err := values(r)
		if len(all) == 0 || err != nil {
			return "", err
		}
		// Handlers differ in which value they take, so all must agree.
		switch {
		case !slices.ContainsFunc(all[1:], func(other string) bool { return other != all[0] }):
			return all[0], nil
		case all[0] == "": // It is not absent, since a handler may find it elsewhere.
			return "", badValue(k.subject, "is missing, or "+givenTwice, nil)
		}
		return "", badValue(k.subject, givenTwice, nil)
	}
	return k
}

// ClientAddr is the address of the connection, with IPv6 by /56. Behind a proxy
// that is the proxy's: use [ClientAddrBehind].
func ClientAddr() Key { return ClientAddrBehind(keys.Client{}) }

// ClientAddrBehind is the client's address as trusted proxies report it in
// X-Forwarded-For. See [keys.Client.Key].
func ClientAddrBehind(client keys.Client) Key {
	client.TrustedProxies = slices.Clone(client.TrustedProxies)
	return Key{
		subject: addressSubject, disclosed: true, err: client.Validate(), prefix: client.IPv6Prefix,
		read: clientAddress(client), whole: wholeClientAddress(client),
	}
}

const addressSubject = "client's address"

func wholeClientAddress(client keys.Client) func(*request) (string, error) {
	client.IPv6Prefix = guard.AllBits
	read := clientAddress(client)
	return func(r *request) (string, error) { return guard.WithoutLength(read(r)) }
}

func clientAddress(client keys.Client) func(*request) (string, error) {
	return func(r *request) (string, error) {
		var forwardedFor []string
		if len(client.TrustedProxies) > 0 {
			forwardedFor = r.Header["X-Forwarded-For"]
		}
		key, err := client.Key(r.RemoteAddr, forwardedFor)
		if err == nil {
			return key, nil
		}
		if _, err := keys.Address(r.RemoteAddr); err != nil {
			return "", setupError{errors.New("httplimit: the connection has no IP address: on a Unix socket, use Header(name).Address() with a header that the proxy overwrites")}
		}
		return "", badValue(addressSubject, "cannot be read from X-Forwarded-For", err)
	}
}

// Header is the value of a header, such as an API key. Its remaining count is
// disclosed, on the view that a caller who knows the value is its owner.
func Header(name string) Key {
	canonical := http.CanonicalHeaderKey(name)
	values := func(r *request) ([]string, error) { return r.Header[canonical], nil }
	if canonical == "Host" { // net/http takes this one out of the headers.
		values = func(r *request) ([]string, error) { return []string{r.Host}, nil }
	}
	return named("header", name, values).Disclosed()
}

// PathValue is a wildcard of the route, as [http.Request.PathValue] gives it. The
// guard must wrap the route's handler, not the whole router.
func PathValue(name string) Key {
	return Key{subject: fmt.Sprintf("path value %q", name), read: func(r *request) (string, error) {
		// chi and echo leave a value as it was sent if the path has a needless
		// escape, as in /games/%63hess.
		value := r.PathValue(name)
		decoded, err := url.PathUnescape(value)
		if err == nil && strings.Contains(r.URL.RawPath, value) {
			return decoded, nil
		}
		return value, nil
	}}
}

// Query is a query parameter. A form or JSON body is read too, within
// Options.MaxBodyBytes, because it must not give the name another value.
func Query(name string) Key {
	return named("query parameter", name, func(r *request) ([]string, error) { return r.queryValues(name) })
}

// Form is a field of a URL-encoded or multipart body or, for a request such as a
// GET without a body, of the query. The query must not contradict the body. The
// handler can still read the body.
func Form(name string) Key {
	return named("form field", name, func(r *request) ([]string, error) { return r.formValues(name) })
}

// JSON is a string or a whole number in a JSON body, reached through the named
// members: JSON("user", "email"). The request must have a JSON content type. The
// handler can still read the body.
func JSON(path ...string) Key {
	path, name := slices.Clone(path), strings.Join(path, ".")
	var k Key
	k = named("JSON member", name, func(r *request) ([]string, error) { return r.jsonValues(path, k.subject) })
	return k
}

// Func is whatever find returns, such as the user whom earlier middleware has
// authenticated. Its error is a 400, whose text the client does not see.
func Func(find func(*http.Request) (string, error)) Key {
	if find == nil {
		return Key{}
	}
	const subject = "request's rate-limit key"
	return Key{subject: subject, read: func(r *request) (string, error) {
		key, err := find(r.Request)
		r.rewind()
		if err != nil {
			return "", badValue(subject, "is missing or not valid", err)
		}
		return key, nil
	}}
}

// Given is the next of the values that a handler passes to [Guard.Allow] or
// [Guard.Reserve].
func Given() Key {
	return Key{subject: "request's rate-limit key", givenKeys: 1, read: func(r *request) (string, error) {
		value := r.given[r.nextGiven]
		r.nextGiven++
		return value, nil
	}}
}

// Join is one key made of several, as in an account and a client's address. It
// is disclosed if all of them are.
func Join(parts ...Key) Key {
	if len(parts) == 0 {
		return Key{}
	}
	parts = slices.Clone(parts)
	k := Key{subject: "request's rate-limit key", disclosed: true}
	for _, part := range parts {
		k.disclosed = k.disclosed && part.disclosed
		k.givenKeys += part.givenKeys
		k.err = errors.Join(k.err, part.validate())
	}
	k.read = func(r *request) (string, error) {
		values := make([]string, 0, 4) // A constant size stays on the stack.
		for i := range parts {
			value, err := parts[i].find(r)
			if err != nil {
				return "", err
			}
			values = append(values, value)
		}
		return keys.Join(values...)
	}
	return k
}

// Email folds the spellings of an inbox into one key, by [keys.Email]. It also
// makes the key private.
func (k Key) Email() Key { return k.fold(keys.Email, "is not an email address").Private() }

// Address folds the spellings of a client's address into one key, by [keys.Address].
func (k Key) Address() Key {
	const fault = "is not an IP address"
	folded := k.fold(keys.Address, fault)
	folded.whole = k.fold(guard.WholeAddress, fault).read
	return folded
}

// Fold gives one key to the values that the handler treats as one, such as user
// names in any case. An error is a 400, whose text the client does not see.
func (k Key) Fold(fold func(string) (string, error)) Key { return k.fold(fold, "is not valid") }

func (k Key) fold(fold func(string) (string, error), fault string) Key {
	if k.read == nil || fold == nil {
		return Key{}
	}
	folded := k
	folded.whole = nil
	folded.read = func(r *request) (string, error) {
		value, err := k.find(r)
		if err != nil {
			return "", err
		}
		value, err = fold(value)
		if err != nil {
			return "", badValue(k.subject, fault, err)
		}
		return value, nil
	}
	return folded
}

// Disclosed has replies show the rule's remaining count. Use it where the key is
// surely the caller's own, such as an authenticated user.
func (k Key) Disclosed() Key {
	k.disclosed = true
	return k
}

// Private keeps the rule's remaining count out of replies. A refusal still says
// how long to wait.
func (k Key) Private() Key {
	k.disclosed = false
	return k
}
