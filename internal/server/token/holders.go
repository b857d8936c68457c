package token

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	readOnly     = "read-only"
	maxNameBytes = 100
	// maxHolders bounds the comparisons that a request can cause.
	maxHolders         = 1000
	maxHolderFileBytes = maxHolders << 8
)

// ReadHolders returns the tokens in a file, of which there is at least one. Each line is a
// token alone, or else each is NAME TOKEN, which read-only may follow. A # starts a comment.
// No error quotes the file.
func ReadHolders(path string) ([]Holder, error) {
	text, err := readText(path, maxHolderFileBytes, "a token on each line")
	if err != nil {
		return nil, err
	}
	holders, err := parseHolders(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return holders, nil
}

// StillListed returns those of some holders whose lines a file has unchanged, whatever is wrong
// with its other lines. If the file cannot be read, that is all of them.
func StillListed(path string, holders []Holder) []Holder {
	text, err := readText(path, maxHolderFileBytes, "")
	if err != nil && !errors.Is(err, errEmptyFile) {
		return holders
	}
	var listed []Holder
	for line := range strings.Lines(text) {
		alone, err := parseHolders(line)
		if err == nil {
			listed = append(listed, alone...)
		}
	}
	return slices.DeleteFunc(slices.Clone(holders), func(h Holder) bool { return !slices.Contains(listed, h) })
}

// ReadOwn returns the [Own] token in a file.
func ReadOwn(path string) (Token, error) {
	holders, err := ReadHolders(path)
	if err != nil {
		return "", err
	}
	return Own(holders)
}

func parseHolders(text string) (holders []Holder, err error) {
	all := strings.Fields(text)
	if len(all) == 1 { // a lone token may start with #
		t, err := Parse(all[0])
		return []Holder{{Name: DefaultName, Token: t}}, err
	}
	named := false
	for i, line := range strings.Split(text, "\n") {
		words := wordsBeforeComment(line)
		if len(words) == 0 {
			continue
		}
		if len(holders) == 0 {
			named = len(words) > 1
		}
		h, err := parseHolder(words)
		switch {
		case named != (len(words) > 1):
			// A name whose token is missing must not become a token.
			err = errors.New("some lines have a name and some do not: write NAME TOKEN on each, such as " + DefaultName + " TOKEN")
		case err != nil:
		case indexOfToken(holders, h.Token) >= 0:
			err = errors.New("an earlier line has the same token: give each its own")
		case len(holders) == maxHolders:
			err = fmt.Errorf("there are over %d tokens: remove some", maxHolders)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		holders = append(holders, h)
	}
	if len(holders) == 0 {
		return nil, errors.New("the file has only comments")
	}
	return holders, nil
}

// wordsBeforeComment takes a long word after a name for a token, even if it starts with #.
func wordsBeforeComment(line string) []string {
	words := strings.Fields(line)
	for i, word := range words {
		if word[0] == '#' && (i != 1 || len(word) < minLength) {
			return words[:i]
		}
	}
	return words
}

func parseHolder(words []string) (h Holder, err error) {
	if len(words) == 1 {
		words = []string{DefaultName, words[0]}
	}
	h.Name = strings.TrimSuffix(words[0], ":")
	h.ReadOnly = len(words) == 3 && strings.EqualFold(words[2], readOnly)
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) }
	switch {
	case len(words) > 2 && !h.ReadOnly || strings.EqualFold(words[1], readOnly):
		return h, errors.New("want NAME TOKEN or NAME TOKEN " + readOnly + ", with no space in the name or the token")
	case h.Name == "" || len(h.Name) > maxNameBytes || !utf8.ValidString(h.Name) || strings.ContainsFunc(h.Name, unprintable):
		return h, fmt.Errorf("want a name of up to %d bytes of printable UTF-8", maxNameBytes)
	}
	h.Token, err = Parse(words[1])
	return h, err
}
