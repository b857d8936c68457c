package logfile

import (
	"fmt"
	"strings"
	"unicode"
)

// locateField returns the position of a name, or absent. Failing an exact match, it
// compares folded names.
func locateField(wanted string, names []string) (int, error) {
	found := matching(names, func(name string) bool { return name == wanted })
	folded := fold(wanted)
	if len(found) == 0 && folded != "" {
		found = matching(names, func(name string) bool { return fold(name) == folded })
	}
	switch len(found) {
	case 0:
		return absent, nil
	case 1:
		return found[0], nil
	}
	return found[0], fmt.Errorf("%d fields could be %s: %s; rename all but one", len(found), Quote(wanted), listAt(names, found))
}

// fold drops what varies between spellings of one name: case, spaces and
// punctuation.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

func matching(names []string, match func(string) bool) []int {
	var found []int
	for i, name := range names {
		if match(name) {
			found = append(found, i)
		}
	}
	return found
}

func listAt(names []string, positions []int) string {
	var picked []string
	for _, i := range positions {
		picked = append(picked, names[i])
	}
	return list(picked)
}

func list(names []string) string {
	const most = 24
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}
