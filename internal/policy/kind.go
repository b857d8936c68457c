package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcap/rollcap/internal/policy/phonekind"
	"github.com/rollcap/rollcap/keys"
)

// A Kind says which spellings of a field's value share a key.
type Kind uint8

// The kinds of field.
const (
	Text     Kind = iota // taken as it is
	Email                // folded by [keys.Email]
	IP                   // folded by [keys.Address]
	Path                 // of a URL
	Method               // of an HTTP request
	Host                 // as in a Host header
	Username             // folded by [keys.Username]
	Phone                // folded by package keys/phone
)

// KindList lists the kinds in help texts and errors.
const KindList = "text, email, ip, ip/64, ip/24/48, username, phone, phone/GB, path, method or host"

var kindNames = []string{
	Text: "text", Email: "email", IP: "ip", Path: "path", Method: "method", Host: "host", Username: "username", Phone: "phone",
}

// String returns the kind's name in a policy file.
func (k Kind) String() string { return kindNames[k] }

// KindText returns the field's kind as a policy file has it, with its prefixes or region.
func (f Field) KindText() string {
	switch {
	case f.Region != "":
		return "phone/" + f.Region
	case f.IPv4Prefix != 0 || f.IPv6Prefix != 0 && f.IPv6Prefix <= ipv4Bits:
		return fmt.Sprintf("ip/%d/%d", cmp.Or(f.IPv4Prefix, ipv4Bits), f.IPv6Prefix)
	case f.IPv6Prefix != 0:
		return fmt.Sprintf("ip/%d", f.IPv6Prefix)
	}
	return f.Kind.String()
}

// ParseField parses FIELD=KIND, as in client=ip/64.
func ParseField(text string) (Field, error) {
	name, kind, ok := cutLast(text, "=")
	if !ok {
		return Field{}, fmt.Errorf("%q is not FIELD=KIND, such as client=ip", text)
	}
	return fieldOfKind(strings.TrimSpace(name), kind)
}

func fieldOfKind(name, kind string) (Field, error) {
	if err := checkName("field", name); err != nil {
		return Field{}, err
	}
	kindName, detail, hasDetail := strings.Cut(strings.ToLower(strings.TrimSpace(kind)), "/")
	i := slices.Index(kindNames, kindName)
	field := Field{Name: name, Kind: Kind(max(i, 0))}
	var err error
	switch {
	case field.Kind == Phone && phonekind.Fold == nil:
		err = errNoPhoneTables
	case field.Kind == Phone && hasDetail:
		field.Region, err = parseRegion(detail)
	case field.Kind == IP && hasDetail:
		field.IPv4Prefix, field.IPv6Prefix, err = parsePrefixes(detail)
	case i < 0 || hasDetail:
		return Field{}, fmt.Errorf("field %q has unknown kind %q: want %s", name, kind, KindList)
	}
	if err != nil {
		return Field{}, fmt.Errorf("field %q has kind %q: %w", name, kind, err)
	}
	return field, nil
}

var errNoPhoneTables = errors.New(`this program lacks the tables of phone numbers: add import _ "github.com/rollcap/rollcap/keys/phone"`)

func parseRegion(text string) (string, error) {
	region := strings.ToUpper(text)
	switch {
	case region == "UK":
		return "", errors.New("the United Kingdom's region is GB: write phone/GB")
	case !phonekind.IsRegion(region):
		return "", errors.New("want a country's two letters, such as phone/GB or phone/US")
	}
	return region, nil
}

// parsePrefixes reads what follows "ip/". A whole IPv4 address comes back as 0.
func parsePrefixes(text string) (ipv4 int, ipv6 keys.IPv6Prefix, err error) {
	first, second, both := strings.Cut(text, "/")
	if !both {
		first, second = "32", text
	}
	v4, err4 := strconv.ParseUint(first, 10, 8)
	v6, err6 := strconv.ParseUint(second, 10, 8)
	switch {
	case err4 != nil || err6 != nil || v4 < 1 || v4 > ipv4Bits || v6 < 1 || v6 > 128:
		return 0, 0, errors.New("want ip/33 to ip/128 for IPv6, or ip/V4/V6 with 1 to 32 bits of IPv4 and 1 to 128 of IPv6, such as ip/24/48")
	case !both && v6 <= ipv4Bits:
		return 0, 0, fmt.Errorf("one number is the prefix of IPv6 alone: write ip/%d/%d for IPv4 networks of that size, or ip/32/%[1]d for IPv6 ones",
			v6, keys.DefaultIPv6Prefix)
	}
	return int(v4 % ipv4Bits), keys.IPv6Prefix(v6), nil
}
