package reply

import "github.com/rollcap/rollcap"

// SlowestBanned reports whether one of [SlowestChecks] met a ban or started one.
func SlowestBanned(checks []rollcap.Check, result *rollcap.Result) bool {
	for i := range SlowestChecks(checks, result) {
		if result.Checks[i].Banned {
			return true
		}
	}
	return false
}

// MarkBanned adds "banned" to a problem that [AppendOverLimit] has just appended.
func MarkBanned(problem []byte) []byte {
	return append(problem[:len(problem)-len("}")], `,"banned":true}`...)
}
