package logfile

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/bits"
	"strconv"
	"strings"

	"github.com/rollcap/rollcap/internal/policy/decimal"
)

// maxJSONDepth bounds the stack that one line can take.
const maxJSONDepth = 256

// A pathTail is the part of a slot's dotted path that is still to be matched.
type pathTail struct {
	slot int
	path string
}

// A jsonScanner checks a line of JSON and picks out values in the same pass,
// without allocating. Package jsontext takes half as long again just to walk a line,
// which would add over 10% to a replay.
//
// Its methods take the index at which something starts and return the index
// after it, or invalid.
type jsonScanner struct {
	text string
	// found has each slot's value as written, or givenTwice.
	found []string
	// tails is a stack with the paths that may still match at each depth.
	tails []pathTail
	// failedAt is where the text stops being JSON.
	failedAt int
	tooDeep  bool
}

const invalid = -1

// givenTwice stands for a repeated member. No JSON value starts with it.
const givenTwice = "!"

// scan sets found to the values at paths in the object that text has.
func (s *jsonScanner) scan(text string, paths []pathTail) error {
	s.text, s.tooDeep = text, false
	clear(s.found)
	s.tails = append(s.tails[:0], paths...)
	at := s.skipSpace(0)
	if s.byteAt(at) != '{' {
		return fmt.Errorf("%s is not a JSON object; want one object on each line", Quote(text))
	}
	at = s.container(at, 0, 0)
	if at != invalid {
		at = s.skipSpace(at)
		if at == len(text) {
			return nil
		}
		s.failedAt = at
	}
	if s.tooDeep {
		return fmt.Errorf("the JSON is nested over %d deep at byte %d", maxJSONDepth, s.failedAt+1)
	}
	if s.failedAt >= len(text) {
		return fmt.Errorf("the JSON in %s is cut off; want one whole object on each line", Quote(text))
	}
	return fmt.Errorf("invalid JSON at byte %d: %s", s.failedAt+1, Quote(text[s.failedAt:]))
}

// container scans an object or an array, in which tails[firstTail:] may match.
func (s *jsonScanner) container(at, firstTail, depth int) int {
	if depth == maxJSONDepth {
		s.tooDeep = true
		return s.fail(at)
	}
	closer := byte('}')
	if s.text[at] == '[' {
		closer = ']'
	}
	at = s.skipSpace(at + 1)
	if s.byteAt(at) == closer {
		return at + 1
	}
	top := len(s.tails)
	for index := 0; ; index++ {
		name := ""
		if closer == '}' {
			name, at = s.memberName(at)
			if at == invalid {
				return invalid
			}
		} else if firstTail < top {
			name = strconv.Itoa(index)
		}
		slot := s.match(name, firstTail, top)
		end := s.value(at, top, depth)
		if end == invalid {
			return invalid
		}
		s.tails = s.tails[:top]
		if slot != absent {
			if s.found[slot] != "" {
				s.found[slot] = givenTwice
			} else {
				s.found[slot] = s.text[at:end]
			}
		}
		at = s.skipSpace(end)
		switch s.byteAt(at) {
		case ',':
			at = s.skipSpace(at + 1)
		case closer:
			return at + 1
		default:
			return s.fail(at)
		}
	}
}

// match returns the slot whose path ends at name, or absent, and pushes the
// tails of paths that lead through it. A name may itself contain dots.
func (s *jsonScanner) match(name string, firstTail, top int) int {
	slot := absent
	for _, tail := range s.tails[firstTail:top] {
		if tail.path == name {
			slot = tail.slot
		} else if len(tail.path) > len(name) && tail.path[len(name)] == '.' && tail.path[:len(name)] == name {
			s.tails = append(s.tails, pathTail{tail.slot, tail.path[len(name)+1:]})
		}
	}
	return slot
}

// memberName scans a name and its colon.
func (s *jsonScanner) memberName(at int) (string, int) {
	if s.byteAt(at) != '"' {
		return "", s.fail(at)
	}
	end, escaped := s.quoted(at)
	if end == invalid {
		return "", invalid
	}
	name := s.text[at+1 : end-1]
	if escaped {
		name = unescapeJSON(s.text[at:end])
	}
	end = s.skipSpace(end)
	if s.byteAt(end) != ':' {
		return "", s.fail(end)
	}
	return name, s.skipSpace(end + 1)
}

func (s *jsonScanner) value(at, firstTail, depth int) int {
	switch s.byteAt(at) {
	case '"':
		end, _ := s.quoted(at)
		return end
	case '{', '[':
		return s.container(at, firstTail, depth+1)
	case 't':
		return s.literal(at, "true")
	case 'f':
		return s.literal(at, "false")
	case 'n':
		return s.literal(at, "null")
	}
	return s.number(at)
}

func (s *jsonScanner) literal(at int, word string) int {
	if !strings.HasPrefix(s.text[at:], word) {
		return s.fail(at)
	}
	return at + len(word)
}

// plainTextEnd returns the index of the next quote, backslash or control
// character, or len(text). It tests eight bytes at a time, without which JSON Lines
// take 13% longer.
func plainTextEnd(text string, at int) int {
	const each = 0x0101010101010101
	for ; at+8 <= len(text); at += 8 {
		word := binary.LittleEndian.Uint64([]byte(text[at : at+8]))
		// A subtraction borrows from the top bit of the first byte that is too low.
		borrows := (word - each*' ') | ((word ^ each*'"') - each) | ((word ^ each*'\\') - each)
		if hits := borrows &^ word & (each * 0x80); hits != 0 {
			return at + bits.TrailingZeros64(hits)/8
		}
	}
	for at < len(text) && text[at] >= ' ' && text[at] != '"' && text[at] != '\\' {
		at++
	}
	return at
}

func (s *jsonScanner) quoted(at int) (end int, escaped bool) {
	for at++; ; escaped = true {
		at = plainTextEnd(s.text, at)
		rest := s.text[at:]
		switch {
		case s.byteAt(at) == '"':
			return at + 1, escaped
		case len(rest) >= 2 && rest[0] == '\\' && strings.IndexByte(`"\/bfnrt`, rest[1]) >= 0:
			at += 2
		case len(rest) >= 6 && rest[:2] == `\u` && strings.Trim(rest[2:6], "0123456789abcdefABCDEF") == "":
			at += 6
		default:
			return s.fail(at), escaped
		}
	}
}

func (s *jsonScanner) number(at int) int {
	if s.byteAt(at) == '-' {
		at++
	}
	if s.byteAt(at) == '0' {
		at++
	} else {
		at = s.digits(at)
	}
	if s.byteAt(at) == '.' {
		at = s.digits(at + 1)
	}
	if c := s.byteAt(at); c == 'e' || c == 'E' {
		_, rest := decimal.CutSign(s.text[at+1:])
		at = s.digits(len(s.text) - len(rest))
	}
	return at
}

func (s *jsonScanner) digits(at int) int {
	digits, _ := decimal.CutDigits(s.text[at:])
	if digits == "" {
		return s.fail(at)
	}
	return at + len(digits)
}

func (s *jsonScanner) skipSpace(at int) int {
	for c := s.byteAt(at); c <= ' ' && (c == ' ' || c == '\t' || c == '\n'); c = s.byteAt(at) {
		at++
	}
	return at
}

// byteAt returns 0, which JSON allows nowhere, outside the text.
func (s *jsonScanner) byteAt(at int) byte {
	if uint(at) < uint(len(s.text)) {
		return s.text[at]
	}
	return 0
}

func (s *jsonScanner) fail(at int) int {
	s.failedAt = at
	return invalid
}

// unescapeJSON returns the content of a string that the scanner has checked.
func unescapeJSON(quoted string) string {
	var text string
	_ = json.Unmarshal([]byte(quoted), &text) // it is valid
	return text
}
