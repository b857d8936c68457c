package httplimit

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/rollcap/rollcap"
)

var (
	errNoLimiter = fmt.Errorf("%w: a guard needs a limiter", rollcap.ErrInvalid)
	// errAbsent is the cause if a request does not have a key at all, which a policy file may allow.
	errAbsent = errors.New("absent")
)

// A badRequest is the client's mistake. Its detail is shown to the client, and
// never quotes the request.
type badRequest struct {
	status int
	detail string
	cause  error
}

func (e *badRequest) Error() string { return "httplimit: " + e.detail }

func (e *badRequest) Unwrap() []error {
	if e.cause == nil {
		return []error{rollcap.ErrInvalid}
	}
	return []error{rollcap.ErrInvalid, e.cause}
}

// badValue says what is wrong with a subject such as `form field "email"`.
func badValue(subject, fault string, cause error) error {
	return &badRequest{http.StatusBadRequest, "The " + subject + " " + fault + ".", cause}
}

// A setupError is the program's mistake, which no client can correct.
type setupError struct{ error }

func (e setupError) Unwrap() error { return e.error }
