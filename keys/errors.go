package keys

import "github.com/rollcap/rollcap"

// Causes of failure, to be matched with [errors.Is]. Each also matches
// [rollcap.ErrInvalid].
var (
	// ErrEmail reports a value that is not an email address.
	ErrEmail error = inputError("not an email address")
	// ErrAddress reports a value that is not an IP address.
	ErrAddress error = inputError("not an IP address")
	// ErrUsername reports a value that cannot be a user name.
	ErrUsername error = inputError("not a user name")
	// ErrPhone reports a value that is not a phone number. Package keys/phone returns it.
	ErrPhone error = inputError("not a phone number")
	// ErrEmpty reports a composite key with an empty part, or with no parts.
	ErrEmpty error = inputError("a part of the key is empty")
)

type inputError string

func (e inputError) Error() string { return string(e) }
func (e inputError) Unwrap() error { return rollcap.ErrInvalid }
