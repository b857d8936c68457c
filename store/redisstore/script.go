package redisstore

import (
	"cmp"
	"crypto/sha1"
	"embed"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/internal/remote"
)

//go:embed lua
var luaFiles embed.FS

func lua(names ...string) (source string) {
	for _, name := range names {
		text, _ := luaFiles.ReadFile("lua/" + name + ".lua")
		source += string(text)
	}
	return source
}

// A geometry is the most records of a log that is a string, of a leaf of one that
// is not, and of the runs above those.
type geometry struct{ short, leaf, fan int }

var usualGeometry = geometry{short: 128, leaf: 64, fan: 32}

// batchSource joins the batch script. Lua has no constants, and a variable that a
// function shares costs an allocation in every call.
func batchSource(g geometry) string {
	number := strconv.Itoa
	constants := map[string]string{
		"SHORT": number(g.short), "LEAF": number(g.leaf), "FAN": number(g.fan),
		"EMPTY": "'p'", "PLAIN": "7", "WEIGHTED": "15",
		"HEAD": "'>c1I4c0I4c0I4c0'", "SEALED": "'>dI7I7'",
		"TICKET": "'>c8I7I4'", "TICKET_BYTES": "19", "HOLD_RECORD": "'>c8I7I4I7'", "HOLD_BYTES": "26",

		"QUICK_CHECK": "'<BBHdI4'", "CHECK": "'<xxHdI4BBdI4'", "CHECK_BYTES": number(checkBytes),
		"QUICK_SPEND": number(quickSpend), "SPEND": number(int(remote.Spend)),
		"RESERVE": number(int(remote.Reserve)), "PEEK": number(int(remote.Peek)), "RESET": number(int(remote.Reset)),
		"LIST": number(int(remote.List)), "CONFIRM": number(int(confirm)), "RELEASE": number(int(release)),
		"WANT_NEXT": number(modeWantNext), "SHADOW": number(modeShadow), "HOLD": number(modeHold),
		"NEVER": "-1", "DAMAGED": "-1",
	}
	source := "local function general(keys, heads, input, reply, now, grace, holdFor)\n" +
		strings.Replace(lua("run", "ticket", "rare", "log", "check", "save"), "TREE", lua("tree"), 1) +
		"return check, record, saveAll\nend\n" + lua("batch")
	return regexp.MustCompile(`\b[A-Z_]+\b`).ReplaceAllStringFunc(source, func(name string) string {
		return cmp.Or(constants[name], name)
	})
}

var (
	// These two can run twice without harm, so the client may route and retry them.
	leasesScript = redis.NewScript(lua("leases"))
	markerScript = redis.NewScript(lua("marker"))
)

// A script is the batch script in one of its two forms.
type script struct{ source, sha string }

func newScript(source string) script {
	sum := sha1.Sum([]byte(source))
	return script{source, hex.EncodeToString(sum[:])}
}

// scripts differ only in their flags. A full server refuses the usual one before
// it starts, so no batch is half written. The other then does all but admit.
type scripts struct{ usual, whenFull script }

func newScripts(g geometry) scripts {
	body := batchSource(g)
	return scripts{newScript("#!lua\n" + body), newScript("#!lua flags=allow-oom\n" + body)}
}

// once is a command that go-redis never sends again, whatever its retry settings.
// The first sending may have run, and only the server knows.
type once struct{ *redis.IntSliceCmd }

func (once) NoRetry() bool { return true }
