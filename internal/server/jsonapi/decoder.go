package jsonapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

// A decoder reads a request's body. Its errors match rollcap.ErrInvalid, and quote nothing,
// since any part of a body may be a key. After the first error, its methods do nothing.
//
// It reads token by token, and its strings are parts of one copy of the body, so a batch
// allocates nothing for each request. With copied strings, batches take about 10% more
// CPU time, and json.Unmarshal is slower still.
type decoder struct {
	json jsontext.Decoder
	text string
	err  error
}

// The decoder looks for repeated names itself, because the names of fields ignore case.
var decoderOptions = jsontext.AllowDuplicateNames(true)

func (d *decoder) start(body *bytes.Buffer) {
	const byteOrderMark = "\ufeff"
	if bytes.HasPrefix(body.Bytes(), []byte(byteOrderMark)) {
		body.Next(len(byteOrderMark))
	}
	d.text, d.err = body.String(), nil
	d.json.Reset(body, decoderOptions)
}

// end checks that nothing follows the value that was read.
func (d *decoder) end() error {
	if d.err == nil && strings.Trim(d.text[d.json.InputOffset():], " \t\r\n") != "" {
		d.fail("the body goes on after its JSON object")
	}
	return d.err
}

func (d *decoder) fail(cause string) {
	if d.err == nil {
		d.err = fmt.Errorf("%w: %s", rollcap.ErrInvalid, cause)
	}
}

func (d *decoder) failSyntax(err error) {
	const example = `, want JSON such as {"fields": {"email": "kai@mail.test"}}`
	syntax, ok := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case errors.Is(err, io.EOF):
		d.fail("the body is empty" + example)
	case !ok || errors.Is(err, io.ErrUnexpectedEOF):
		d.fail("the body's JSON is cut off")
	default:
		d.fail(fmt.Sprintf("the body is not valid JSON in UTF-8 at byte %d%s", syntax.ByteOffset+1, example))
	}
}

// enter reads the start of an object or an array.
func (d *decoder) enter(kind jsontext.Kind, otherwise string) {
	if d.err != nil {
		return
	}
	token, err := d.json.ReadToken()
	if err != nil {
		d.failSyntax(err)
	} else if token.Kind() != kind {
		d.fail(otherwise)
	}
}

// more reports whether an object or array has more in it. If not, it reads its end.
func (d *decoder) more() bool {
	if d.err != nil {
		return false
	}
	kind := d.json.PeekKind()
	if kind != jsontext.KindEndObject && kind != jsontext.KindEndArray && kind != jsontext.KindInvalid {
		return true
	}
	if _, err := d.json.ReadToken(); err != nil {
		d.failSyntax(err)
	}
	return false
}

// value reads the next name or value, and returns a string's content or else the JSON.
func (d *decoder) value() (text string, kind jsontext.Kind) {
	if d.err != nil {
		return "", jsontext.KindInvalid
	}
	raw, err := d.json.ReadValue()
	if err != nil {
		d.failSyntax(err)
		return "", jsontext.KindInvalid
	}
	end := int(d.json.InputOffset())
	text, kind = d.text[end-len(raw):end], raw.Kind()
	if kind != jsontext.KindString {
		return text, kind
	}
	if strings.IndexByte(text, '\\') < 0 {
		return text[1 : len(text)-1], kind
	}
	unquoted, _ := jsontext.AppendUnquote(nil, raw) // ReadValue has checked it
	return string(unquoted), kind
}

func (d *decoder) string(otherwise string) string {
	text, kind := d.value()
	if kind != jsontext.KindString {
		d.fail(otherwise)
	}
	return text
}

func (d *decoder) bool(otherwise string) bool {
	_, kind := d.value()
	if kind != jsontext.KindTrue && kind != jsontext.KindFalse {
		d.fail(otherwise)
	}
	return kind == jsontext.KindTrue
}

// members are the names that one kind of object may have.
type members []string

// object reads an object, and calls read to take the value of each member. A null counts
// as absent, except as a limit, and as a cost, because JavaScript writes NaN as null.
func (d *decoder) object(allowed members, read func(name string)) {
	d.enter(jsontext.KindBeginObject, "a request is not a JSON object")
	var seen uint // has a bit for each of the allowed
	for d.more() {
		name, _ := d.value()
		i := slices.Index(allowed, name)
		if i < 0 || seen&(1<<i) != 0 {
			d.fail(fmt.Sprintf("a request has an unknown or repeated member, want only %q", allowed))
			return
		}
		seen |= 1 << i
		if d.json.PeekKind() == jsontext.KindNull && name != "cost" && name != "limit" {
			d.value()
			continue
		}
		read(name)
	}
}

// fields appends a request's fields to values. It takes numbers and booleans as they are
// written, and null as absent.
func (d *decoder) fields(values policy.Values) policy.Values {
	d.enter(jsontext.KindBeginObject, `"fields" is not an object`)
	hashes := make([]uint32, 0, maxFields) // of the names in values
	for count := 1; d.more(); count++ {
		name, _ := d.value()
		text, kind := d.value()
		hash := foldedHash(name)
		switch {
		case count > maxFields:
			d.fail(fmt.Sprintf("a request has over %d fields", maxFields))
		case kind == jsontext.KindBeginObject || kind == jsontext.KindBeginArray:
			d.fail("a field's value is an object or an array, want a string, a number or a boolean")
		case slices.Contains(hashes, hash) && values.Get(name) != "":
			d.fail("two fields have one name, in some case")
		case kind != jsontext.KindNull && text != "":
			values = append(values, policy.Value{Name: name, Text: text})
			hashes = append(hashes, hash)
		}
	}
	return values
}

// foldedHash is the same for names that differ only in case. It spares a request with many
// fields comparing each name with all the others.
func foldedHash(name string) (hash uint32) {
	for _, r := range name {
		r = unicode.ToLower(unicode.ToUpper(r)) // some letters beyond ASCII fold to one within it
		if r <= unicode.MaxASCII {
			hash = hash*31 + uint32(r)
		}
	}
	return hash
}
