package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// maxExpandedBytes bounds the work that aliases can multiply a file into.
// Each value counts as its text and valueBytes, so that short ones are bounded too.
const (
	maxExpandedBytes = 4 * maxFileBytes
	valueBytes       = 8
)

// A node is a YAML value. Each method reads it as one shape, and its argument want tells
// the user what to write if it has another.
// Values are taken as written, so YAML's guesses at types play no part.
type node struct {
	*yaml.Node
	// budget is what is left of maxExpandedBytes for the whole document.
	budget *int
}

// A member is a key of a mapping, and its value.
type member struct {
	name       string
	key, value node
}

// withLine gives an error, if there is one, n's line.
func (n node) withLine(err error) error {
	if err == nil {
		return nil
	}
	return &lineError{n.Line, err}
}

func (n node) errorf(format string, args ...any) error {
	return n.withLine(fmt.Errorf(format, args...))
}

func isNull(n *yaml.Node) bool { return n.ShortTag() == "!!null" }

// isBlank reports whether nothing at all is written for the value.
func (n node) isBlank() bool { return n.Kind == yaml.ScalarNode && isNull(n.Node) && n.Value == "" }

// children returns n's content, with aliases followed. It is an error for n to be of
// another kind.
func (n node) children(kind yaml.Kind, want string) ([]node, error) {
	if n.Kind != kind {
		return nil, n.mismatch(want)
	}
	children := make([]node, len(n.Content))
	for i, content := range n.Content {
		child := node{content, n.budget}
		if content.Kind == yaml.AliasNode {
			target := *content.Alias
			target.Line = content.Line // The value may be wrong only where the alias uses it.
			child.Node = &target
		}
		*n.budget -= valueBytes + len(child.Value)
		if *n.budget < 0 {
			return nil, child.errorf("aliases expand the file to over %d MiB: use fewer", maxExpandedBytes>>20)
		}
		if child.Style&yaml.TaggedStyle != 0 && child.Kind == yaml.ScalarNode && child.Value == "" {
			return nil, child.withLine(errNegation)
		}
		if child.Style&yaml.TaggedStyle != 0 {
			return nil, child.errorf("YAML tag %q is not supported: remove it", child.Tag)
		}
		children[i] = child
	}
	return children, nil
}

func (n node) mismatch(want string) error {
	found := fmt.Sprintf("%.60q", n.Value)
	switch {
	case n.Kind == yaml.MappingNode:
		found = "a mapping"
	case n.Kind == yaml.SequenceNode:
		found = "a list"
	case isNull(n.Node):
		found = "no value"
	}
	return n.errorf("found %s: want %s", found, want)
}

func (n node) scalar(want string) (string, error) {
	if n.Kind != yaml.ScalarNode || isNull(n.Node) {
		return "", n.mismatch(want)
	}
	return n.Value, nil
}

// requestValue returns text that stands for the value of a request's field.
func (n node) requestValue() (string, error) {
	switch {
	case n.Kind != yaml.ScalarNode:
		return "", n.mismatch("a value as a request would have it")
	case n.Value == "":
		return "", n.errorf("the value is empty, which counts as missing and matches nothing: write one")
	case isNull(n.Node):
		return "", n.errorf("YAML takes %s for no value, which matches nothing: write one, or %[1]q in quotes for that text", n.Value)
	}
	return n.Value, nil
}

// oneOrList returns the items of a list, or else n itself.
func (n node) oneOrList() ([]node, error) {
	if n.Kind != yaml.SequenceNode {
		return []node{n}, nil
	}
	return n.children(yaml.SequenceNode, "a list")
}

var errMergeKey = errors.New(`the merge key "<<" is not supported: write the keys out, or alias the whole value`)

// members returns a mapping's members in order, each name once. If known names
// are given, no others are accepted.
func (n node) members(want string, known ...string) ([]member, error) {
	children, err := n.children(yaml.MappingNode, want)
	if err != nil {
		return nil, err
	}
	members := make([]member, 0, len(children)/2)
	firstLine := make(map[string]int)
	for pair := range slices.Chunk(children, 2) {
		key, value := pair[0], pair[1]
		name, err := key.scalar("a name before the colon")
		if err != nil {
			return nil, err
		}
		if name == "<<" {
			return nil, key.withLine(errMergeKey)
		}
		if len(known) > 0 && !slices.Contains(known, name) {
			return nil, n.unknown(member{name, key, value}, known)
		}
		if line, taken := firstLine[name]; taken {
			return nil, key.errorf("%q is already given on line %d: remove or rename one", name, line)
		}
		firstLine[name] = key.Line
		members = append(members, member{name, key, value})
	}
	return members, nil
}

// settings returns the values, by name, of a mapping that may have only the known keys.
func (n node) settings(want string, known ...string) (map[string]node, error) {
	members, err := n.members(want, known...)
	if err != nil {
		return nil, err
	}
	values := make(map[string]node, len(members))
	for _, m := range members {
		values[m.name] = m.value
	}
	return values, nil
}

func (n node) unknown(m member, known []string) error {
	switch {
	case strings.Contains(m.name, ":"):
		return m.key.errorf("unknown key %q: put a space after the colon", m.name)
	case n.Style&yaml.FlowStyle != 0 && isNull(m.value.Node):
		return m.key.errorf("stray %q: inside { } a comma ends a value, so write numbers without commas, lists in [ ] and the rest as key: value", m.name)
	}
	return m.key.errorf("unknown key %q: want one of %s here", m.name, quoteAll(known))
}

func decodeBool(n node) (bool, error) {
	const want = "true or false"
	if _, err := n.scalar(want); err != nil {
		return false, err
	}
	var value bool
	if err := n.Decode(&value); err != nil {
		return false, n.mismatch(want)
	}
	return value, nil
}

// decodeChoice returns the one of a setting's words that n has, in any case.
func decodeChoice(n node, setting string, words ...string) (string, error) {
	last := len(words) - 1
	want := words[last]
	if last > 0 {
		want = strings.Join(words[:last], ", ") + " or " + want
	}
	return decodeScalar(n, want, func(text string) (string, error) {
		word := strings.ToLower(strings.TrimSpace(text))
		if !slices.Contains(words, word) {
			return "", fmt.Errorf("%s %.60q: want %s", setting, text, want)
		}
		return word, nil
	})
}

// decodeScalar parses the text of n, and gives any error its line.
func decodeScalar[T any](n node, want string, parse func(string) (T, error)) (value T, err error) {
	text, err := n.scalar(want)
	if err != nil {
		return value, err
	}
	value, err = parse(text)
	return value, n.withLine(err)
}
