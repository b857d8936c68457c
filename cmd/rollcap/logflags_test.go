package main

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

// threeRequests writes a line three times, with 1, 2 and 3 in place of each @.
func threeRequests(header, line string) string {
	for i := range 3 {
		header += strings.ReplaceAll(line, "@", fmt.Sprint(i+1)) + "\n"
	}
	return header
}

// savedForms returns a log as it is, zipped, and as Windows programs save it.
func savedForms(t *testing.T, log string) map[string]string {
	t.Helper()
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	fmt.Fprint(w, log)
	w.Close()
	crlf := strings.ReplaceAll(log, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	return map[string]string{"plain": log, "gzip": zipped.String(), "CRLF with a mark": "\uFEFF" + crlf, "UTF-16": utf16}
}

func TestEveryKindOfLogGivesOneResult(t *testing.T) {
	const access = `203.0.113.7 - - [14/Jul/2025:18:00:0@ +0200] "PUT /pin HTTP/1.1" 403 9`
	for _, c := range []struct{ header, line, flags string }{
		{"", access, ""},
		{"", "bank.test " + access, ""},
		{"", strings.Replace(access, " - ", ", 10.0.0.@ - ", 1), ""},
		{"", "2025-07-14T16:00:0@.1Z stdout F " + access, ""},
		{"", `{"log":` + fmt.Sprintf("%q", access+"\n") + `,"stream":"stdout","time":"2025-07-14T16:00:0@.1Z"}`, ""},
		{"", `http 2025-07-14T16:00:0@.000000Z app/bank/1 203.0.113.7:400@ - -1 -1 -1 403 - 1 9 "PUT http://bank.test:80/pin HTTP/1.1"`, ""},
		{"", `203.0.113.7:400@ [14/Jul/2025:18:00:0@.000] in bank/b1 0/0/0/1/1 403 9 - - ---- 1/1/0/0/0 0/0 "PUT /pin HTTP/1.1"`, ""},
		{"", `[2025-07-14T16:00:0@.000Z] "PUT /pin HTTP/2" 403 - 1 9 1 - "203.0.113.7" "-" "@" "bank.test" "-"`, ""},
		{"#Fields: date time c-ip\n", "2025-07-14\t16:00:0@\t203.0.113.7", ""},
		{"", "Jul 14 18:00:0@ vault sshd[@]: Failed password for root from 203.0.113.7 port 400@ ssh2", "--year 2025"},
		{"", `ts=2025-07-14T16:00:0@Z ip=203.0.113.7 msg="wrong pin"`, ""},
		{"", "[\n{\"ts\": @, \"ip\": \"203.0.113.7\"}\n]", ""},
		{"", `{"ts":@,"peer":{"addr":"203.0.113.7:400@"}}`, "--field ip=peer.addr"},
		{"Day;Hour;IP\n", "07.08.2025;18:00:0@;203.0.113.7", "--time day+hour --date-order dmy"},
		{"", "203.0.113.7,@", "--columns ip,time"},
		{"time,ip,ok\n0,,1\n", "@,203.0.113.7,0", "--where ok=0"},
		{"starting\n", "wrong pin from 203.0.113.7 at @", `--pattern from\s(?P<ip>\S+)\sat\s(?P<time>\d+)`},
	} {
		for form, log := range savedForms(t, threeRequests(c.header, c.line)) {
			var got struct{ Requests, Refused int }
			if err := json.Unmarshal([]byte(mustReplay(t, log, "--rule ip=1/1m --json "+c.flags)), &got); err != nil || got.Requests != 3 || got.Refused != 2 {
				t.Errorf("%s, %s: got %+v, %v; want 3 requests and 2 refused", c.line, form, got, err)
			}
		}
	}
}

func TestLogFlagsExplainEachMistake(t *testing.T) {
	log := threeRequests("", `{"ts":@,"peer":"203.0.113.7:400@"}`)
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"--rule peer=1/1m", 1, "--kind peer=ip"},
		{"--rule peer=1/1m --kind peer=ip", 0, "refused 2 requests"},
		{"--rule peer=1/1m --kind PEER=text", 0, "refused 0 requests"},
		{"--rule ip=1/1m", 1, `there are "peer", "ts"; pick one with --field ip=NAME`},
		{"--rule ip=1/1m --skip-bad", 1, "--field ip=NAME"},
		{"--rule 1/1m --where ts=9", 1, "--where ts=9 leaves out all of the 3 requests"},
		{"--rule 1/1m --pattern x(?P<time>.)", 1, "--pattern matches none of the 3 lines"},
		{"--rule 1/1m --pattern (", 2, "--pattern: error parsing regexp"},
		{"--rule 1/1m --pattern (.)", 2, "no named group"},
		{"--rule 1/1m --pattern (?P<time>.) --format csv", 2, "use one of them"},
		{"--rule 1/1m --columns a --format sshd", 2, "--columns is for csv and tsv"},
		{"--rule 1/1m --columns ,", 2, "such as time,ip"},
		{"--rule 1/1m --where ts", 2, "is not FIELD=VALUE"},
		{"--rule 1/1m --where ts=1 --where ts=2", 2, "list its values in one"},
		{"--rule ip=1/1m --field ip", 2, "is not NAME=SOURCE"},
		{"--rule ip=1/1m --field peer=ip", 2, `nothing reads a field named "peer"`},
		{"--rule ip=1/1m --field ip=a --field IP=b", 2, "twice"},
		{"--rule ip=1/1m --field time=ts", 2, "--time ts"},
		{"--rule 1/1m --date-order dym", 2, "want dmy, mdy or ymd"},
		{"--rule 1/1m --year 25", 2, "want 1970 to 2199"},
	} {
		status, stdout, stderr := call(log, strings.Fields("replay "+c.args)...)
		if status != c.status || !strings.Contains(stdout+stderr, c.want) {
			t.Errorf("%s: got status %d and %s; want %d and %q", c.args, status, stdout+stderr, c.status, c.want)
		}
	}
}

func TestFlagsForDatesMustHaveAUse(t *testing.T) {
	for _, c := range []struct{ log, flag, want string }{
		{"time\n2026-03-02 09:00\n", "--year=2020", "--year 2020 has no use"},
		{"time\n2026-03-02 09:00\n", "--date-order=dmy", "--date-order dmy has no use"},
		{"time\n2026-03-02 09:00\nMar 2 09:00\n", "--year=2020", ""},
		{"time\n2026-03-02 09:00\n02/03/2026 09:00\n", "--date-order=dmy", ""},
		{"time\n", "--year=2020", ""},
	} {
		status, _, stderr := call(c.log, "replay", "--rule=1/1m", c.flag)
		if (status == 0) != (c.want == "") || !strings.Contains(stderr, c.want) {
			t.Errorf("%s on %q: status %d, stderr %q; want %q", c.flag, c.log, status, stderr, c.want)
		}
	}
}

func TestMessagesAboutALogSayWhereToLookAndWhatToDo(t *testing.T) {
	for _, c := range []struct{ log, want string }{
		{`{"ts":1,"msg":"starting"}` + "\n" + `{"ts":2,"ip":"192.0.2.1"}`, "--skip-bad"},
		{"Mar  2 09:00:01 gate cron[1]: starting\n", "stdin: line 1: "},
	} {
		status, _, stderr := call(c.log, "replay", "--rule=ip=1/1m")
		if status != exitFailure || !strings.Contains(stderr, c.want) {
			t.Errorf("%q: status %d, stderr %q; want %q", c.log, status, stderr, c.want)
		}
	}
}
