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
	"strings"
)

// A request is what keys are read from. Its body is read at most once.
type request struct {
	*http.Request
	writer  http.ResponseWriter
	maxBody int64

	given     []string // the values for the Given keys
	nextGiven int

	body     []byte
	original io.Closer  // the body as it came, once that has been read
	form     url.Values // the body's fields
}

// readBody returns the body, and leaves a copy in its place for the handler.
func (r *request) readBody() ([]byte, error) {
	if r.original != nil || r.Body == nil {
		return r.body, nil
	}
	var err error
	if r.ContentLength > r.maxBody {
		err = &http.MaxBytesError{Limit: r.maxBody}
	} else {
		r.body, err = io.ReadAll(http.MaxBytesReader(r.writer, r.Body, r.maxBody))
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return nil, &badRequest{http.StatusRequestEntityTooLarge, fmt.Sprintf("The body is over %d bytes.", tooLarge.Limit), err}
	}
	if err != nil {
		return nil, badValue("body", "cannot be read", err)
	}
	r.original = r.Body
	r.rewind()
	return r.body, nil
}

// rewind gives the request its whole body again, if that has been read.
func (r *request) rewind() {
	if r.original != nil {
		r.Body = replayedBody{bytes.NewReader(r.body), r.original}
	}
}

// hasNoBody reports a request that has neither a body nor a type for one.
func (r *request) hasNoBody() bool { return r.ContentLength == 0 && r.Header.Get("Content-Type") == "" }

// cost returns what one of the program's functions says that the request costs.
func (r *request) cost(costOf func(*http.Request) (int, error), least int) (int, error) {
	cost, err := costOf(r.Request)
	r.rewind()
	if err != nil || cost < least {
		return 0, &badRequest{http.StatusBadRequest, "The request's cost cannot be worked out.", err}
	}
	return cost, nil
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

func isForm(mediaType string) bool { return mediaType == urlEncoded || mediaType == multipart }

func isJSON(mediaType string) bool { return strings.HasSuffix(mediaType, "json") }

// bodyFields parses the body with net/http, as the handler will, but on a copy of
// the request and whatever the method. Fields that earlier middleware has parsed
// are included.
func (r *request) bodyFields() (url.Values, error) {
	if r.form != nil {
		return r.form, nil
	}
	body, err := r.readBody()
	if err != nil {
		return nil, err
	}
	post := *r.Request
	post.Method = http.MethodPost
	post.URL = &url.URL{}
	post.Body = io.NopCloser(bytes.NewReader(body))
	post.Form = nil
	post.PostForm = maps.Clone(r.PostForm)
	err = post.ParseForm()
	if err == nil && r.mediaType() == multipart {
		err = post.ParseMultipartForm(r.maxBody) // It all fits in memory, so no file is left behind.
	}
	if err != nil {
		return nil, badValue("form", "cannot be read", err)
	}
	r.form = post.PostForm
	return r.form, nil
}

func wrongType(want string) error {
	return &badRequest{http.StatusBadRequest, "The body must have the content type " + want + ".", nil}
}
