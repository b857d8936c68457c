package logfile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

const containerStamp = "1970-01-01T00:00:09.5Z"

// A wrapper writes a part of a line as a container's runtime does.
type wrapper func(stream, text string, endsLine bool) string

func inDocker(stream, text string, endsLine bool) string {
	if endsLine {
		text += "\n"
	}
	line, _ := json.Marshal(map[string]any{"log": text, "stream": stream, "time": containerStamp, "attrs": map[string]string{"tag": "web"}})
	return string(line) + "\n"
}

func inCRI(stream, text string, endsLine bool) string {
	return fmt.Sprintf("%s %s %s %s\n", containerStamp, stream, map[bool]string{true: "F", false: "P"}[endsLine], text)
}

func (w wrapper) all(text string) (wrapped string) {
	for line := range strings.SplitSeq(text, "\n") {
		wrapped += w("stdout", line, true)
	}
	return wrapped
}

func TestContainers(t *testing.T) {
	const request = `192.0.2.1 - - [01/Jan/1970:00:00:05 +0000] "POST /login HTTP/1.1" 401 1`
	ip := in1970("ip")
	var cases []logCase
	for name, wrap := range map[string]wrapper{"Docker": inDocker, "CRI": inCRI} {
		for _, text := range []string{
			request, request + "\r", balancerLine, haproxyLine, envoyLine, "Jan  1 00:00:05 gate sshd[9]: " + guess,
			"time,ip\n5,192.0.2.1", `{"ts":5,"ip":"192.0.2.1"}`, "[\n{\"ts\":5,\n\"ip\":\"192.0.2.1\"}\n]", "ts=5 ip=192.0.2.1",
			"#Fields: date time c-ip\n1970-01-01 00:00:05 192.0.2.1",
		} {
			cases = append(cases, logCase{name + " " + text, wrap.all(text), ip, lines(`* 5000000 ["192.0.2.1"] 1`)})
		}
		for _, c := range []logCase{
			{"parts", wrap("stdout", request[:9], false) + wrap("stdout", request[9:50], false) + wrap.all(request[50:]+"\n"+request), usualFields,
				lines("1 "+failedLogin, "4 "+failedLogin)},
			{"parts of two streams", wrap("stdout", request[:9], false) + wrap("stderr", "oops", true) + wrap.all(request[9:]), usualFields,
				lines("3 "+failedLogin, "passed over 1 and 0")},
			{"last line without its end", wrap.all(request) + wrap("stdout", request, false), usualFields, lines("1 "+failedLogin, "2 "+failedLogin)},
			{"too many parts", strings.Repeat(wrap("stdout", strings.Repeat("x", 16<<10), false), 70) + wrap.all("\n"+request), usualFields,
				lines("1: *1 MiB", "72 "+failedLogin)},
			{"other messages", wrap.all(strings.Repeat("level=info msg=starting\n", 300) + request + "\nstopping"), usualFields,
				lines("301 "+failedLogin, "passed over 301 and 0")},
			{"other objects first", wrap.all(strings.Repeat(`{"msg":"up"}`+"\n", 128) + `{"ts":5,"ip":"192.0.2.1"}`), ip, lines("129 5*", "passed over 128 and 0")},
			{"the wrapper's time", wrap.all(guess), ip, lines(`1 9500000 ["192.0.2.1"] 1`)},
			{"a pattern", wrap.all("from 192.0.2.1"), withPattern(`^from (?P<ip>.*)$`, "ip"), lines(`1 9500000 ["192.0.2.1"] 1`)},
			{"a missing field", wrap.all(`{"ts":5,"client":"192.0.2.1"}`), ip, lines(`failed: no field is named "ip"; there are "client", "ts"*`)},
			{"a damaged wrapper", wrap.all(request) + wrap.all(request)[:25] + "\n\n" + wrap.all(request), ip, lines("1 5*", "2: *", "4 5*")},
		} {
			c.name = name + " " + c.name
			cases = append(cases, c)
		}
	}
	runLogCases(t, append(cases,
		logCase{"line ends dropped", strings.Repeat(inDocker("stdout", request, false), 2), ip, lines("1 5*", "2 5*")},
		logCase{"a request with Docker's members", `{"log":"a","stream":"b","time":5,"ip":"192.0.2.1"}`, ip, lines(`1 5000000 ["192.0.2.1"] 1`)},
	))
}

// FuzzContainer checks that a line comes out as it went in, wherever it was split.
func FuzzContainer(f *testing.F) {
	f.Add(`a "b" \ <c>`, "é")
	f.Fuzz(func(t *testing.T, first, second string) {
		options := withPattern(`^<(?P<text>.*)>$`, "text")
		for _, wrap := range []wrapper{inDocker, inCRI} {
			readAll(strings.NewReader(wrap.all("start\nup")+first+"\n"+second), options)
			if !utf8.ValidString(first) || !utf8.ValidString(second) || strings.ContainsAny(first+second, "\r\n") ||
				len(first+second) > 9000 || tidy(first+second) != first+second {
				continue
			}
			want := lines(fmt.Sprintf("1 9500000 %q 1", []string{"." + first + second}))
			text := wrap("stderr", "<."+first, false) + wrap("stderr", second+">", true)
			if got := readAll(strings.NewReader(text), options); !slices.Equal(got, want) {
				t.Errorf("%q: got %q", text, got)
			}
		}
	})
}
