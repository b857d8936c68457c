package httplimit

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
)

// wholeNumber has one spelling for each value. 1.0 and 1e0 would be further keys
// for what a handler takes as 1.
var wholeNumber = regexp.MustCompile(`^(0|-?[1-9][0-9]*)$`)

// jsonValue returns the value at path, or none if it is absent or null.
func (r *request) jsonValue(path []string, subject string) ([]string, error) {
	// A handler that binds by content type would read a form out of the same bytes.
	if t := r.mediaType(); t != "application/json" && !strings.HasSuffix(t, "+json") {
		return nil, wrongType("application/json")
	}
	value, err := r.readBody()
	if err != nil {
		return nil, err
	}
	if !json.Valid(value) {
		return nil, badValue("body", "is not valid JSON", nil)
	}
	for _, name := range path {
		var alike int
		if value, alike = member(value, name); alike > 1 {
			return nil, badValue(subject, "is given more than once", nil)
		}
	}
	if wholeNumber.Match(value) {
		return []string{string(value)}, nil
	}
	var text string
	if value != nil && json.Unmarshal(value, &text) != nil {
		return nil, badValue(subject, "must be a string or a whole number", nil)
	}
	return []string{text}, nil
}

// member returns the member of a valid JSON object that has exactly this name, and
// how many members a decoder might take for it.
func member(object []byte, name string) (value []byte, alike int) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if open, _ := decoder.Token(); open != json.Delim('{') {
		return nil, 0
	}
	for decoder.More() {
		token, _ := decoder.Token()
		found, _ := token.(string)
		var raw json.RawMessage
		if decoder.Decode(&raw) != nil {
			return nil, 0
		}
		if found == name {
			value = raw
		}
		if strings.EqualFold(withoutDelimiters.Replace(found), withoutDelimiters.Replace(name)) {
			alike++
		}
	}
	return value, alike
}

// Go's decoders match names in any case, and the newer one without these too.
var withoutDelimiters = strings.NewReplacer("_", "", "-", "")
