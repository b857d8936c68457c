package httplimit

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
)

// wholeNumber has one spelling for each value. 1.0 and 1e0 would be further keys
// for what a handler takes as 1.
var wholeNumber = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)

// readJSON returns the body, which is empty or one JSON value.
func (r *request) readJSON() ([]byte, error) {
	body, err := r.readBody()
	if len(body) > 0 && !json.Valid(body) {
		return nil, badValue("body", "is not valid JSON", nil)
	}
	return body, err
}

// valueAt returns the text of the value at path, or "" if it is absent or null.
func valueAt(value []byte, path []string, subject string) (string, error) {
	for _, name := range path {
		var lookalikes [][]byte
		value, lookalikes = member(value, name)
		if value == nil && len(lookalikes) > 0 { // It is not absent, since a handler may take one of those.
			return "", badValue(subject, "is missing", nil)
		}
		if value == nil {
			return "", nil
		}
		if slices.ContainsFunc(lookalikes, func(other []byte) bool { return !bytes.Equal(other, value) }) {
			return "", badValue(subject, givenTwice, nil)
		}
	}
	text, ok := scalar(value)
	if !ok {
		return "", badValue(subject, "must be a string or a whole number", nil)
	}
	return text, nil
}

// scalar returns the text of a JSON string or whole number, and "" for null.
func scalar(value []byte) (text string, ok bool) {
	if wholeNumber.Match(value) {
		return string(value), true
	}
	err := json.Unmarshal(value, &text)
	return text, err == nil
}

// member returns the member of a valid JSON object that has exactly this name, and
// all the members that a decoder might take for it.
func member(object []byte, name string) (value []byte, lookalikes [][]byte) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	open, _ := decoder.Token()
	if open != json.Delim('{') {
		return nil, nil
	}
	for decoder.More() {
		token, _ := decoder.Token()
		found, _ := token.(string)
		var raw json.RawMessage
		if err := decoder.Decode(&raw); err != nil {
			return nil, nil
		}
		if found == name {
			value = raw
		}
		if alike(found, name) {
			lookalikes = append(lookalikes, raw)
		}
	}
	return value, lookalikes
}
