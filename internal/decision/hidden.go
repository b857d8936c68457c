package decision

import "strings"

// KeepsIDs reports whether a name is that of the hidden rule for ids.
func KeepsIDs(name string) bool { return name == idRuleName }

// KeepsBansOf returns the rule whose bans a hidden rule keeps, if it keeps bans.
func KeepsBansOf(name string) (rule string, ok bool) { return strings.CutSuffix(name, banSuffix) }
