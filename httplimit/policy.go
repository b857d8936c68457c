package httplimit

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/guard"
)

// A Policy is a [*github.com/rollcap/rollcap/policy.Limiter]. It is an interface so that
// programs without a policy file do not link the code that reads one.
type Policy interface{ guard.Source }

// Fields say where a policy's fields are found in a request. Names match in any case. A key
// that is absent or empty is a field that the request lacks, which the policy may allow.
type Fields map[string]Key

// FromPolicy returns a guard that enforces a policy from a file, and follows its reloads.
// Options may be nil.
//
// The fields ip, method, path, host and header.NAME come from the request, unless fields has
// them. The program must supply every other, and any header in the policy's proxy_sets. A
// field that nothing supplies is a [rollcap.ErrInvalid] here, and later keeps an edit of the
// file from loading.
//
// Replies show the counts of the rules that the file marks as public, and no others.
func FromPolicy(policy Policy, options *Options, fields Fields) (*Guard, error) {
	live := guard.LiveOf(policy)
	if live == nil {
		return nil, errNoLimiter
	}
	config := guard.Config[*request]{Fields: map[string]guard.Field[*request]{}, Usual: usualFields, Header: headerField}
	for name, key := range fields {
		if err := key.validateField(); err != nil {
			return nil, fmt.Errorf("%w (field %q)", err, name)
		}
		config.Fields[name] = key.field()
	}
	g := &Guard{}
	g.workspaces.New = func() any { return new(workspace) }
	return g.start(live, options, config)
}

func (k *Key) validateField() error {
	switch {
	case k.givenKeys > 0:
		return fmt.Errorf("%w: fields have no order for the values of Given, want Func", rollcap.ErrInvalid)
	case k.prefix != 0:
		return guard.ErrOwnPrefix
	}
	return k.validate()
}

// field returns the key as the source of a field, which the policy folds.
func (k Key) field() guard.Field[*request] {
	read := k.read
	if k.whole != nil {
		read = k.whole
	}
	return guard.Field[*request]{
		Read: func(r *request) (string, error) {
			text, err := read(r)
			if err != nil && errors.Is(err, errAbsent) {
				return "", nil
			}
			return text, err
		},
		Explain: func(r *request, cause error) error {
			if _, err := k.find(r); err != nil {
				return err
			}
			return badValue(k.subject, "is not valid", cause)
		},
	}
}

var usualFields = map[string]guard.Field[*request]{
	"ip":     connectionAddress(),
	"method": Key{subject: "method", read: func(r *request) (string, error) { return r.Method, nil }}.field(),
	"path":   Key{subject: "path", read: requestTarget}.field(),
	"host":   Key{subject: "host", read: requestHost}.field(),
}

// connectionAddress is [ClientAddr], but leaves the parsing to the policy.
func connectionAddress() guard.Field[*request] {
	field := ClientAddr().field()
	parse := field.Read
	field.Read = func(r *request) (string, error) {
		if r.RemoteAddr == "" {
			return parse(r) // which is an error, so that no optional rule is skipped
		}
		return r.RemoteAddr, nil
	}
	return field
}

// requestTarget is the target as the client sent it, which is what a proxy and a log have.
// It stays the same under [http.StripPrefix].
func requestTarget(r *request) (string, error) {
	if r.RequestURI == "" { // The request did not come through a server.
		return r.URL.RequestURI(), nil
	}
	return r.RequestURI, nil
}

// requestHost requires a host, which HTTP/1.0 lets a client leave out. Otherwise it could
// avoid a rule that has a condition on one.
func requestHost(r *request) (string, error) {
	if r.Host == "" {
		return "", badValue("host", "is missing", nil)
	}
	return r.Host, nil
}

func headerField(name string) guard.Field[*request] {
	subject := fmt.Sprintf("header %q", http.CanonicalHeaderKey(name))
	return Key{subject: subject, read: func(r *request) (string, error) {
		value, agreed := guard.HeaderValue(r.Header, name)
		if !agreed {
			return "", badValue(subject, givenTwice, nil)
		}
		return value, nil
	}}.field()
}
