package httplimit

import (
	"net/http"
	"net/url"
	"strings"
)

// Handlers and routers' binders take a name from the query, a form or JSON, each
// in its own order. So a key's values are the one in its own place, first, and then
// its rivals everywhere else. There are none if its own place has none.

func (r *request) queryValues(name string) ([]string, error) {
	return r.withRivals(r.URL.Query()[name], name, true)
}

func (r *request) formValues(name string) ([]string, error) {
	posted := r.Method == http.MethodPost || r.Method == http.MethodPut || r.Method == http.MethodPatch
	if !posted && r.ContentLength == 0 {
		return r.queryValues(name)
	}
	if !isForm(r.mediaType()) {
		return nil, wrongType(urlEncoded + " or " + multipart)
	}
	fields, err := r.bodyFields()
	if err != nil {
		return nil, err
	}
	return r.withRivals(fields[name], name, true)
}

func (r *request) jsonValues(path []string, subject string) ([]string, error) {
	// A handler that binds by content type would read a form out of the same bytes.
	if !isJSON(r.mediaType()) {
		return nil, wrongType("application/json")
	}
	body, err := r.readJSON()
	if err != nil {
		return nil, err
	}
	own, err := valueAt(body, path, subject)
	if own == "" {
		return nil, err
	}
	return r.withRivals([]string{own}, path[len(path)-1], false)
}

func (r *request) withRivals(own []string, name string, inBody bool) ([]string, error) {
	if len(own) == 0 {
		return nil, nil
	}
	values := appendQueryRivals([]string{own[0]}, r.URL.RawQuery, name)
	values = appendRivals(appendRivals(values, r.Form, name), r.PostForm, name)
	if !inBody || r.ContentLength == 0 {
		return values, nil
	}
	switch mediaType := r.mediaType(); {
	case isForm(mediaType):
		fields, err := r.bodyFields()
		return appendRivals(values, fields, name), err
	case isJSON(mediaType):
		body, err := r.readJSON()
		_, rivals := member(body, name)
		for _, rival := range rivals {
			text, _ := scalar(rival)
			values = append(values, text)
		}
		return values, err
	default:
		return values, nil
	}
}

func appendRivals(values []string, fields url.Values, name string) []string {
	for other, rivals := range fields {
		if alike(other, name) {
			values = append(values, rivals...)
		}
	}
	return values
}

// appendQueryRivals also reads the pairs that net/url drops and other parsers do
// not: those with a semicolon or a bad escape.
func appendQueryRivals(values []string, query, name string) []string {
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		other, value, _ := strings.Cut(pair, "=")
		if other, _ = url.QueryUnescape(other); alike(other, name) {
			value, _ = url.QueryUnescape(value)
			values = append(values, value)
		}
	}
	return values
}

// alike reports whether a decoder might take one name for the other. Go's match in
// any case, and the newer one for JSON without these delimiters too.
func alike(a, b string) bool {
	return strings.EqualFold(withoutDelimiters.Replace(a), withoutDelimiters.Replace(b))
}

var withoutDelimiters = strings.NewReplacer("_", "", "-", "")
