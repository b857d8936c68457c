package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/keys"
)

const (
	// everyone is the key, and the default name, of a rule without key fields.
	everyone     = "all"
	maxKeyFields = 16
)

// A Rule is a limiter's rule and the fields that make its key.
type Rule struct {
	rollcap.Rule
	// Key is empty if all requests share one log.
	Key []Field
	// Optional skips the rule for a request that lacks a field of its key.
	Optional bool
}

// AppendKey appends the rule's key for a request to dst. values[i] is the value
// of r.Key[i], or "" if the request lacks it. If an optional rule lacks one,
// applies is false and the rule must be skipped. Unless applies is true, dst
// comes back unextended.
//
// An error names the field, never its value, and matches [rollcap.ErrInvalid].
// Given room in dst, only errors and unusual values allocate. No value is
// retained.
func (r *Rule) AppendKey(dst []byte, values []string) (key []byte, applies bool, err error) {
	if len(r.Key) == 0 {
		return append(dst, everyone...), true, nil
	}
	if i := slices.Index(values[:len(r.Key)], ""); i >= 0 {
		if r.Optional {
			return dst, false, nil
		}
		return dst, false, &fieldError{r.Key[i].Name, fmt.Errorf("missing or empty, and rule %q needs it", r.Name)}
	}
	key = dst
	for i, field := range r.Key {
		start := len(key)
		key, err = field.appendFolded(key, values[i])
		if err == nil && len(r.Key) > 1 {
			key, err = joinTail(key, start)
		}
		if err != nil {
			return dst, false, &fieldError{field.Name, err}
		}
	}
	if size := len(key) - len(dst); size > rollcap.MaxKeyBytes {
		return dst, false, &fieldError{r.longestField(values), fmt.Errorf(
			"too long: the key of rule %q has %d bytes, want at most %d", r.Name, size, rollcap.MaxKeyBytes)}
	}
	return key, true, nil
}

// joinTail rewrites buf[start:] as a part of a composite key, using the room
// after it as scratch space.
func joinTail(buf []byte, start int) ([]byte, error) {
	end := len(buf)
	buf, err := keys.AppendJoin(buf, buf[start:])
	return append(buf[:start], buf[end:]...), err
}

func (r *Rule) longestField(values []string) string {
	longest := 0
	for i := range r.Key {
		if len(values[i]) > len(values[longest]) {
			longest = i
		}
	}
	return r.Key[longest].Name
}

// DisplayKey renders a key from [Rule.AppendKey] for people, as in
// "alice + 10.0.0.1". The result holds request text, which the caller must
// escape for its terminal or page.
func (r *Rule) DisplayKey(key string) string {
	if len(r.Key) < 2 {
		return key
	}
	return strings.Join(keys.Split(key), " + ")
}

// KeyName names the rule's key: "email", "account+ip", or "all" without one.
func (r *Rule) KeyName() string {
	if len(r.Key) == 0 {
		return everyone
	}
	return strings.Join(fieldNames(r.Key), "+")
}

func (r *Rule) addKeyField(name string) error {
	field, err := newField(name)
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(r.Key, func(f Field) bool { return f.named(name) }):
		return fmt.Errorf("field %q is in the key twice: remove one", name)
	case len(r.Key) == maxKeyFields:
		return fmt.Errorf("the key has over %d fields: remove some", maxKeyFields)
	}
	r.Key = append(r.Key, field)
	return nil
}

func fieldNames(fields []Field) []string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = field.Name
	}
	return names
}

// A fieldError is bad input in one field of a request.
type fieldError struct {
	field string
	cause error
}

func (e *fieldError) Error() string   { return fmt.Sprintf("field %q: %v", e.field, e.cause) }
func (e *fieldError) Unwrap() []error { return []error{e.cause, rollcap.ErrInvalid} }
