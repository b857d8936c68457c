package rollcap

import "errors"

// ErrInvalid reports bad input.
var ErrInvalid = errors.New("rollcap: invalid input")
