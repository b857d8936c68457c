package httplimit

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
)

// A request is what keys are read from. Its body is read at most once.
type request struct {
	*http.Request
	writer  http.ResponseWriter
	maxBody int64

	given []string
	taken int

	body     []byte
	buffered bool
	form     url.Values // the body's fields
}

// readBody returns the body, and leaves a copy in its place for the handler.
func (r *request) readBody() ([]byte, error) {
	if r.buffered || r.Body == nil {
		return r.body, nil
	}
	var err error = &http.MaxBytesError{Limit: r.maxBody}
	if r.ContentLength <= r.maxBody {
		r.body, err = io.ReadAll(http.MaxBytesReader(r.writer, r.Body, r.maxBody))
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, &badRequest{http.StatusRequestEntityTooLarge, fmt.Sprintf("The body is over %d bytes.", tooLarge.Limit), err}
	}
	if err != nil {
		return nil, badValue("body", "cannot be read", err)
	}
	r.Body, r.buffered = replayedBody{bytes.NewReader(r.body), r.Body}, true
	return r.body, nil
}

type replayedBody struct {
	io.Reader
	io.Closer
}

const urlEncoded, multipart = "application/x-www-form-urlencoded", "multipart/form-data"

// mediaType is empty for a type that is absent or cannot be read. With several
// Content-Type lines, net/http goes by the first.
func (r *request) mediaType() string {
	mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return mediaType
}

// hasFormBody follows net/http, which reads a URL-encoded body for these methods.
func (r *request) hasFormBody() bool {
	switch r.Method {
	case http.MethodPost, http.MethodPut, http.MethodPatch:
		return true
	default:
		return r.mediaType() == multipart
	}
}

// bodyFields parses the body with net/http, as the handler will, but on a copy of
// the request. Fields that earlier middleware has parsed are included.
func (r *request) bodyFields() (url.Values, error) {
	if r.form != nil {
		return r.form, nil
	}
	body, err := r.readBody()
	if err != nil {
		return nil, err
	}
	twin := *r.Request
	twin.Body, twin.Form, twin.PostForm = io.NopCloser(bytes.NewReader(body)), nil, maps.Clone(r.PostForm)
	if err = twin.ParseForm(); err == nil && r.mediaType() == multipart {
		err = twin.ParseMultipartForm(r.maxBody) // all in memory, so no file is left
	}
	if err != nil {
		return nil, badValue("form", "cannot be read", err)
	}
	r.form = twin.PostForm
	return r.form, nil
}

func (r *request) inQuery(name string) ([]string, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		// Parsers differ in what they make of the rest.
		return nil, badValue("query", "cannot be read", err)
	}
	return query[name], nil
}

// queryValues returns the values in the query and, if there are any, those that
// a URL-encoded body would put before them.
func (r *request) queryValues(name string) ([]string, error) {
	values, err := r.inQuery(name)
	if len(values) == 0 || !r.hasFormBody() || r.mediaType() != urlEncoded {
		return values, err
	}
	fields, err := r.bodyFields()
	return slices.Concat(values, fields[name]), err
}

// formValues returns the values in the form and, if there are any, in the query.
func (r *request) formValues(name string) ([]string, error) {
	inQuery, err := r.inQuery(name)
	if err != nil || !r.hasFormBody() {
		return inQuery, err
	}
	if t := r.mediaType(); t != urlEncoded && t != multipart {
		return nil, wrongType(urlEncoded + " or " + multipart)
	}
	fields, err := r.bodyFields()
	if len(fields[name]) == 0 {
		return nil, err
	}
	return slices.Concat(fields[name], inQuery), nil
}

func wrongType(want string) error {
	return &badRequest{http.StatusBadRequest, "The body must have the content type " + want + ".", nil}
}
