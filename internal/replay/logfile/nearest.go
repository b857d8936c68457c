package logfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A missingFieldError lists a log's fields, for a name that is not among them.
type missingFieldError struct {
	name  string
	names []string
	// flag would name one of them instead.
	flag string
}

func (e *missingFieldError) Error() string {
	return fmt.Sprintf("no field is named %s; there are %s; pick one with %s", Quote(e.name), list(nearestFirst(e.name, e.names)), e.flag)
}

// relatedWords are what logs call the usual fields, likeliest first.
var relatedWords = map[string][]string{
	"ip":      {"addr", "remote", "client", "forwarded", "fwd", "peer", "src", "source", "host"},
	"user":    {"account", "login", "email", "uid", "name"},
	"account": {"user", "login", "email", "uid", "name"},
	"email":   {"mail", "user", "account"},
	"method":  {"verb", "request"},
	"path":    {"uri", "url", "route", "endpoint", "request"},
	"status":  {"code", "result", "response"},
	"time":    {"date", "stamp", "start", "created", "ts"},
}

// nearestFirst sorts names by how likely each is to be what the wanted one means.
func nearestFirst(wanted string, names []string) []string {
	wanted = fold(wanted)
	words := append([]string{wanted}, relatedWords[wanted]...)
	type ranked struct {
		name           string
		rank, distance int
	}
	var all []ranked
	for _, name := range names {
		folded := fold(name)
		r := ranked{name, len(words), editDistance(wanted, folded)}
		word := slices.IndexFunc(words, func(word string) bool { return strings.Contains(folded, word) })
		isSlip := r.distance <= (len(wanted)+2)/3 && len(wanted) > 3
		switch {
		case isSlip, len(folded) > 1 && strings.Contains(wanted, folded):
			r.rank = 0
		case word >= 0:
			r.rank = word
		}
		if name != "" {
			all = append(all, r)
		}
	}
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Or(a.rank-b.rank, a.distance-b.distance) })
	var sorted []string
	for _, r := range all {
		sorted = append(sorted, r.name)
	}
	return sorted
}

// editDistance counts the bytes that must be added, dropped or changed to turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(a)+1)
	for i := range row {
		row[i] = i
	}
	for j := range len(b) {
		diagonal := row[0]
		row[0] = j + 1
		for i := range len(a) {
			if a[i] != b[j] {
				diagonal = 1 + min(diagonal, row[i], row[i+1])
			}
			diagonal, row[i+1] = row[i+1], diagonal
		}
	}
	return row[len(a)]
}
