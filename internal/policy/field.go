package policy

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy/phonekind"
	"github.com/rollcap/rollcap/keys"
)

// A Field is a named part of a request, and the way in which it is read.
type Field struct {
	Name string
	// From is set for a derived field, and names the request's field that it reads.
	From string
	Kind Kind
	// IPv4Prefix and IPv6Prefix apply to the kind IP. Zero is the default, which is a
	// whole address and a /56.
	IPv4Prefix int
	IPv6Prefix keys.IPv6Prefix
	// Region applies to the kind Phone. Without one, a number needs its country code.
	Region string
}

// newField returns a field of the kind that its name implies.
func newField(name string) (Field, error) {
	field := Field{Name: name}
	switch {
	case field.Named("email"):
		field.Kind = Email
	case field.Named("ip"):
		field.Kind = IP
	}
	return field, checkName("field", name)
}

// Named reports whether the field has this name, in any case.
func (f Field) Named(name string) bool { return strings.EqualFold(f.Name, name) }

// Source names the request's field that this one reads.
func (f Field) Source() string { return cmp.Or(f.From, f.Name) }

// text returns the field's value in a request. A request cannot give a derived field a
// value of its own.
func (f *Field) text(values Values) string {
	if f.From != "" {
		return values.Get(f.From)
	}
	return values.Get(f.Name)
}

// KeyText returns the field's value among those with which an operator names a key. There,
// a derived field may be given under its own name.
func (f Field) KeyText(values Values) string { return cmp.Or(values.Get(f.Name), f.text(values)) }

// fold returns the one spelling that stands for value.
func (f *Field) fold(value string) (string, error) {
	switch f.Kind {
	case Text:
		return value, nil
	case IP:
		if f.IPv4Prefix == 0 {
			return f.IPv6Prefix.Address(value) // This copies nothing for IPv4.
		}
	case Path:
		return foldPath(value)
	case Method:
		return foldMethod(value), nil
	case Host:
		return foldHost(value)
	case Username:
		return keys.Username(value)
	case Phone:
		return phonekind.Fold(value, f.Region)
	}
	var buf [256]byte // Any ASCII email address fits.
	folded, err := f.appendAddress(buf[:0], value)
	if len(folded) <= len(value) && string(folded) == value[:len(folded)] {
		return value[:len(folded)], err // Most values start with their key, and need no copy.
	}
	return string(folded), err
}

// appendFolded appends what fold returns.
func (f *Field) appendFolded(dst []byte, value string) ([]byte, error) {
	switch f.Kind {
	case Text:
		return append(dst, value...), nil
	case Email, IP:
		return f.appendAddress(dst, value)
	case Username:
		return keys.AppendUsername(dst, value)
	}
	folded, err := f.fold(value)
	return append(dst, folded...), err
}

// appendAddress appends the key of an email address or a client's address.
func (f *Field) appendAddress(dst []byte, value string) ([]byte, error) {
	switch {
	case f.Kind == Email:
		return keys.AppendEmail(dst, value)
	case f.IPv4Prefix != 0:
		return f.appendNetwork(dst, value)
	}
	return f.IPv6Prefix.AppendAddress(dst, value)
}

// foldMethod counts HEAD as GET, since servers run the same handler for both.
func foldMethod(method string) string {
	method = strings.ToUpper(method)
	if method == "HEAD" {
		return "GET"
	}
	return method
}

var errBadHost = fmt.Errorf("%w: want a host, such as site.test", rollcap.ErrInvalid)

func foldHost(text string) (string, error) {
	host := strings.TrimRight(strings.ToLower((&url.URL{Host: text}).Hostname()), ".")
	switch {
	case host == "" || strings.ContainsAny(host, "[]/"):
		return "", errBadHost
	case strings.Contains(host, ":"):
		return "[" + host + "]", nil
	}
	return host, nil
}
