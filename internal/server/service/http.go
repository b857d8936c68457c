package service

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/reply"
)

// CallContext returns the context in which to judge an HTTP request. It ends if the client
// is known to have gone. Over HTTP/1 that is never known, because a client that has closed
// its side of the connection may still read the answer.
func CallContext(r *http.Request) context.Context {
	if r.ProtoMajor == 1 {
		return context.Background()
	}
	return r.Context()
}

// WriteError replies with an error as [Explain] describes it.
func WriteError(w http.ResponseWriter, err error) {
	status, detail := Explain(err)
	reply.WriteProblem(w, status, detail)
}

// Explain returns the HTTP status for an error of this package, and a sentence for the client.
func Explain(err error) (status int, detail string) {
	switch {
	case errors.Is(err, ErrUnknownPolicy):
		return http.StatusNotFound, ErrUnknownPolicy.Error()
	case errors.Is(err, ErrReadOnly):
		return http.StatusForbidden, ErrReadOnly.Error()
	case errors.Is(err, rollcap.ErrInvalid):
		return http.StatusBadRequest, strings.ReplaceAll(err.Error(), rollcap.ErrInvalid.Error()+": ", "")
	}
	return http.StatusServiceUnavailable, ExplainStoreError(err)
}

// ExplainStoreError returns a sentence for the client. The store's own words may name its
// hosts, so they are only for the log.
func ExplainStoreError(err error) string {
	switch {
	case errors.Is(err, rollcap.ErrMemoryCap):
		return "the store is full"
	case errors.Is(err, rollcap.ErrOverloaded):
		return "the store is overloaded"
	}
	return "the store is unavailable"
}
