package redisstore

import (
	"crypto/sha1"
	"embed"
	"encoding/hex"
	"regexp"
	"strconv"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

//go:embed lua
var luaFiles embed.FS

var includeLine = regexp.MustCompile(`--include (\S+)`)

// readLua returns a file of the folder lua, with the files that it includes.
func readLua(name string) string {
	text, err := luaFiles.ReadFile("lua/" + name)
	if err != nil {
		panic(err) // the files are embedded
	}
	return includeLine.ReplaceAllStringFunc(string(text), func(line string) string {
		return readLua(includeLine.FindStringSubmatch(line)[1])
	})
}

// runSizes are the most records that each kind of run holds (see lua/tree.lua).
type runSizes struct {
	// short is for a log that is stored as a string.
	short int
	// leaf is for the lowest runs of a long log, and fan for those above them.
	leaf, fan int
}

var defaultRunSizes = runSizes{short: 128, leaf: 64, fan: 32}

// luaStrings are the batch script's string constants. Most are formats for Lua's
// struct library.
var luaStrings = map[string]string{
	// The stored forms.
	"EMPTY":       "p",               // a run without records
	"HEAD":        ">c1I4c0I4c0I4c0", // 'm', and then a run, tickets and holds, each after its length
	"SEALED":      ">dI7I7",          // what follows in a long log: sealed, firstSealed, sealedUntil
	"TICKET":      ">c8I7I4",         // a ticket, a time and units
	"HOLD_RECORD": ">c8I7I4I7",       // the same and a deadline

	// The parts of an encoded check that the quick and general paths read.
	"QUICK_CHECK": "<BBBHdI4",
	"CHECK":       "<xxBHdI4BBBdI4",
	"MODE":        "<BBBBd",
}

// luaNumbers returns the batch script's numeric constants.
func luaNumbers(sizes runSizes) map[string]int {
	return map[string]int{
		"SHORT": sizes.short, "LEAF": sizes.leaf, "FAN": sizes.fan,

		// The first byte of each stored form.
		"PLAIN_FORM": 'p', "WEIGHTED_FORM": 'w', "HEAD_FORM": 'm',
		// The bytes of each kind of record.
		"PLAIN": 7, "WEIGHTED": 15, "TICKET_BYTES": 19, "HOLD_BYTES": 26,
		// How much longer than its run a head is, if it has one hold and no tickets.
		"ONE_HOLD_BYTES": 39,

		// An encoded check. See encode.go.
		"CHECK_BYTES": checkBytes, "COST_AT": checkBytes - 24, "MODE_AT": checkBytes - 20,
		"REPLACES_AT": checkBytes - 16, "TICKET_AT": checkBytes - 8,
		"NOT_QUICK": notQuick, "QUICK_CONFIRM": quickConfirm, "QUICK_PEEK": quickPeek, "QUICK_SPEND": quickSpend,
		"QUICK_ONCE": quickOnce, "QUICK_BAN": quickBan,
		"NOT_LAST": notLast, "LAST_OF_HOLD": lastOfHold,
		"ENFORCE": int(store.Enforce), "CHECK_ONLY": int(store.CheckOnly), "RECORD_ONLY": int(store.RecordOnly),
		"REPLACE": int(store.Replace), "ONCE": int(store.Once), "BAN": int(store.Ban),
		"SPEND": int(remote.Spend), "RESERVE": int(remote.Reserve), "PEEK": int(remote.Peek),
		"REFUND": int(remote.Refund), "RESET": int(remote.Reset), "LIST": int(remote.List),
		"CONFIRM": int(confirm), "RELEASE": int(release), "LOOSEN": int(loosen), "CLAIM": int(claim), "VOID": int(void),

		// The stages of a held receipt. See receipts.go.
		"WHOLE": int(whole), "LOOSE": int(loose), "CLAIMED": int(claimed), "VOIDED": int(voided),

		// How a check refuses its step. See lua/batch.lua.
		"FOR_NOW": 1, "FINAL": 2, "STOP": 3,

		// The reply. See reply.go.
		"NEVER": -1, "DAMAGED": -1,
	}
}

func batchSource(sizes runSizes) string { return withConstants(readLua("batch.lua"), sizes) }

// withConstants returns a script with the value of each constant in place of its name.
// Lua has no constants, and a shared variable costs an allocation in every call.
func withConstants(source string, sizes runSizes) string {
	numbers := luaNumbers(sizes)
	return regexp.MustCompile(`\b[A-Z_]+\b`).ReplaceAllStringFunc(source, func(name string) string {
		if number, ok := numbers[name]; ok {
			return strconv.Itoa(number)
		}
		if text, ok := luaStrings[name]; ok {
			return strconv.Quote(text)
		}
		return name
	})
}

// A script is the batch script with one set of flags. It is not a [redis.Script],
// because go-redis may send one of those twice.
type script struct{ source, sha string }

func newScript(source string) script {
	sum := sha1.Sum([]byte(source))
	return script{source, hex.EncodeToString(sum[:])}
}

// scripts are the forms of the batch script. A server that has reached maxmemory
// rejects the usual one before it starts, so no batch is half written. It does run
// whenFull, which the store uses for everything but admissions. acrossSlots is the usual
// one for the keys of several slots.
type scripts struct{ usual, whenFull, acrossSlots script }

func newScripts(sizes runSizes) scripts {
	body := batchSource(sizes)
	return scripts{
		usual:       newScript("#!lua\n" + body),
		whenFull:    newScript("#!lua flags=allow-oom\n" + body),
		acrossSlots: newScript("#!lua flags=allow-cross-slot-keys\n" + body),
	}
}
