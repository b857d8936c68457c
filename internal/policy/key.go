package policy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/keys"
)

const (
	// allRequests is the key, and the default name, of a rule without key fields.
	allRequests = "all"
	// keySeparator stands between the values of a key that people read or write.
	keySeparator = " + "
)

// KeyOf returns the key that some values name in the rule, whether or not the rule applies
// to them. It reads each field by [Field.KeyText]. Errors are as for [Rule.AppendKey].
func (r *Rule) KeyOf(values Values) (string, error) { return r.key(r.keyTexts(values), false) }

func (r *Rule) keyTexts(values Values) []string {
	texts := make([]string, len(r.Key))
	for i, field := range r.Key {
		texts[i] = field.KeyText(values)
	}
	return texts
}

// key returns the rule's key, given the value of each of its fields. If optional is set, a
// request that lacks one has the key "".
func (r *Rule) key(texts []string, optional bool) (string, error) {
	if len(texts) == 1 {
		key := r.Key[0].soleKey(texts[0])
		if key != "" {
			return key, nil
		}
	}
	if len(r.Key) == 0 {
		return allRequests, nil
	}
	if slices.Contains(texts, "") {
		return "", r.incomplete(texts, optional)
	}
	var buf [128]byte
	key, _, err := r.AppendKey(buf[:0], texts)
	return string(key), err
}

// soleKey returns the key of a rule whose only field is f. It returns "" for a value that is
// missing or bad, which [Rule.AppendKey] can explain.
func (f *Field) soleKey(text string) string {
	if text == "" {
		return ""
	}
	key, err := f.fold(text)
	if err != nil || len(key) > rollcap.MaxKeyBytes {
		return ""
	}
	return key
}

// AppendKey appends the rule's key for a request to dst. values[i] is the value
// of r.Key[i], or "" if the request lacks it. If an optional rule lacks one,
// applies is false and the rule must be skipped. Unless applies is true, dst
// comes back unextended. Conditions and shadow mode are left to [Rule.Claim].
//
// An error is a [FieldError]. Given room in dst, only errors and unusual values
// allocate. No value is retained.
func (r *Rule) AppendKey(dst []byte, values []string) (key []byte, applies bool, err error) {
	if len(r.Key) == 0 {
		return append(dst, allRequests...), true, nil
	}
	if slices.Contains(values[:len(r.Key)], "") {
		return dst, false, r.incomplete(values, r.Optional)
	}
	key = dst
	for i := range r.Key {
		field := &r.Key[i]
		if len(r.Key) > 1 {
			key, err = field.appendPart(key, values[i])
		} else {
			key, err = field.appendFolded(key, values[i])
		}
		if err != nil {
			return dst, false, &FieldError{field.Source(), err}
		}
	}
	size := len(key) - len(dst)
	if size > rollcap.MaxKeyBytes {
		return dst, false, &FieldError{r.longestField(values), fmt.Errorf(
			"too long: the key of rule %q has %d bytes, want at most %d", r.Name, size, rollcap.MaxKeyBytes)}
	}
	return key, true, nil
}

// incomplete returns the error for values that lack a field, or nil if optional is set.
func (r *Rule) incomplete(values []string, optional bool) error {
	if optional {
		return nil
	}
	return r.missing(r.Key[slices.Index(values, "")].Source())
}

// appendPart appends a folded value as a part of a composite key. It uses the room after
// that as scratch space.
func (f *Field) appendPart(dst []byte, value string) ([]byte, error) {
	buf, err := f.appendFolded(dst, value)
	if err != nil {
		return dst, err
	}
	start, end := len(dst), len(buf)
	buf, err = keys.AppendJoin(buf, buf[start:])
	return append(buf[:start], buf[end:]...), err
}

func (r *Rule) longestField(values []string) string {
	longest := 0
	for i := range r.Key {
		if len(values[i]) > len(values[longest]) {
			longest = i
		}
	}
	return r.Key[longest].Source()
}

// DisplayKey renders a key from [Rule.AppendKey] for people, as in
// "alice + 10.0.0.1". The result contains request text, which the caller must
// escape for its terminal or page.
func (r *Rule) DisplayKey(key string) string {
	if len(r.Key) < 2 {
		return key
	}
	return strings.Join(keys.Split(key), keySeparator)
}
