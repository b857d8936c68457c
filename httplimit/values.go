package httplimit

import (
	"net/http"
	"net/url"
	"strings"
)

// Handlers and routers look for a name in the query, a form or JSON, each in its own
// order, and some ignore case. A client could exploit that to show the limiter one value
// and the handler another. So the functions here return the value in the key's own place,
// followed by its lookalikes: every value that a handler might take instead. The first is ""
// if the key's own place has no value.

func (r *request) queryValues(name string) ([]string, error) {
	return r.withLookalikes(r.URL.Query()[name], name, true)
}

func (r *request) formValues(name string) ([]string, error) {
	posted := r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch
	if !posted && r.ContentLength == 0 {
		return r.queryValues(name)
	}
	if r.hasNoBody() {
		return r.withLookalikes(nil, name, false)
	}
	if !isForm(r.mediaType()) {
		return nil, wrongType(urlEncoded + " or " + multipart)
	}
	fields, err := r.bodyFields()
	if err != nil {
		return nil, err
	}
	return r.withLookalikes(fields[name], name, true)
}

func (r *request) jsonValues(path []string, subject string) ([]string, error) {
	if r.hasNoBody() {
		return r.withLookalikes(nil, path[len(path)-1], false)
	}
	// A handler that binds by content type would read a form out of the same bytes.
	if !isJSON(r.mediaType()) {
		return nil, wrongType("application/json")
	}
	body, err := r.readJSON()
	if err != nil {
		return nil, err
	}
	own, err := valueAt(body, path, subject)
	if err != nil {
		return nil, err
	}
	return r.withLookalikes([]string{own}, path[len(path)-1], false)
}

// withLookalikes returns the first of the key's own values, and then the lookalikes in
// the query and, if inBody is set, in the body.
func (r *request) withLookalikes(own []string, name string, inBody bool) ([]string, error) {
	if len(own) == 0 {
		own = []string{""}
	}
	values := appendQueryLookalikes([]string{own[0]}, r.URL.RawQuery, name)
	values = appendLookalikes(values, r.Form, name)
	values = appendLookalikes(values, r.PostForm, name)
	if !inBody || r.ContentLength == 0 {
		return values, nil
	}
	switch mediaType := r.mediaType(); {
	case isForm(mediaType):
		fields, err := r.bodyFields()
		return appendLookalikes(values, fields, name), err
	case isJSON(mediaType):
		body, err := r.readJSON()
		_, lookalikes := member(body, name)
		for _, lookalike := range lookalikes {
			text, _ := scalar(lookalike)
			values = append(values, text)
		}
		return values, err
	default:
		return values, nil
	}
}

func appendLookalikes(values []string, fields url.Values, name string) []string {
	for other, lookalikes := range fields {
		if alike(other, name) {
			values = append(values, lookalikes...)
		}
	}
	return values
}

// appendQueryLookalikes also reads the pairs that net/url drops and other parsers do
// not: those with a semicolon or a bad escape.
func appendQueryLookalikes(values []string, query, name string) []string {
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		other, value, _ := strings.Cut(pair, "=")
		other, _ = url.QueryUnescape(other)
		if alike(other, name) {
			value, _ = url.QueryUnescape(value)
			values = append(values, value)
		}
	}
	return values
}

// alike reports whether a decoder might take one name for the other. Go's decoders
// ignore case, and encoding/json/v2 can also ignore underscores and hyphens.
func alike(a, b string) bool {
	return strings.EqualFold(withoutDelimiters.Replace(a), withoutDelimiters.Replace(b))
}

var withoutDelimiters = strings.NewReplacer("_", "", "-", "")
