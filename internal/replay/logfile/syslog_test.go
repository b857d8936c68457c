package logfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

const guess = "Failed password for kai from 192.0.2.1 port 5 ssh2"

func in1970(names ...string) Options {
	options := fields(names...)
	options.Year = 1970
	return options
}

func TestSyslogHeaders(t *testing.T) {
	var cases []logCase
	for _, header := range []string{
		"Jan  1 00:00:05 gate sshd[9]:", "Jan 01 00:00:05.000 gate sshd:", "<38>Jan 1 00:00:05 sshd[9]:", "Jan  1 00:00:05 gate auth.info sshd[9]:",
		"1970-01-01T01:00:05.000000+01:00 gate sshd[9]:", "1970-01-01T00:00:05+0000 gate sshd[9]:",
		"<38>1 1970-01-01T00:00:05Z gate sshd 9 - -", `<38>1 1970-01-01T00:00:05Z gate sshd 9 - [a b="c\] d"][e f="g"]`,
	} {
		cases = append(cases, logCase{header, header + " " + guess, in1970("ip"), lines(`1 5000000 ["192.0.2.1"] 1`)})
	}
	runLogCases(t, cases)
}

func TestSyslog(t *testing.T) {
	const header, other = "Jan  1 00:00:05 gate sshd[9]: ", "Jan  1 00:00:01 gate CRON[2]: session closed\n"
	ip := in1970("ip")
	runLogCases(t, []logCase{
		{"repeated", header + "message repeated 2 times: [ " + guess + "]", ip, lines("1 5000000*", "1 5000000*")},
		{"copied from a page", strings.ReplaceAll(header+guess, " ", "\u00a0"), ip, lines("1 5000000*")},
		{"last repeated", header + guess + "\nJan  1 00:00:07 gate last message repeated 2 times", ip, lines("1 5000000*", "2 7000000*", "2 7000000*")},
		{"another repeated", header + guess + "\n" + other + "Jan  1 00:00:07 gate last message repeated 2 times", ip, lines("1 *", "passed over 2 and 0")},
		{"repeated too often", header + "message repeated 99999999999999999999 times: [ " + guess + "]", ip, lines("1: *repeated over 10000 times")},
		{"long after other programs", strings.Repeat(other, 5000) + header + guess, ip, lines("5001 *", "passed over 5000 and 0")},
		{"after another program's pairs", strings.Repeat(header+"level=info msg=up\n", 3) + header + guess, ip, lines("4 *", "passed over 3 and 0")},
		{"only other programs", other + other, ip, lines(`failed: line 1: "session closed" is neither*--pattern`)},
		{"the journal's remarks", "-- Boot 1 --\n" + header + guess, ip, lines("2 *", "passed over 1 and 0")},
		{"a line's own time wins", other + "Jun  1 00:00:00 edge haproxy[1]: " + haproxyLine, usualFields, lines("2 "+failedLogin, "passed over 1 and 0")},
		{"a router's pairs", "1970-01-01T00:00:05+00:00 app[router]: at=info ip=192.0.2.1", ip, lines(`1 5000000 ["192.0.2.1"] 1`)},
		{"a table that only looks so", "time,ip,note\nJan  1 00:00:05,192.0.2.1,login failed: twice", ip, lines(`2 5000000 ["192.0.2.1"] 1`)},
		{"JSON", other + header + `{"ip":"192.0.2.1"}`, ip, lines(`2 5000000 ["192.0.2.1"] 1`, "passed over 1 and 0")},
	})
}

// dates reads logs as one set, and returns the dates of their requests.
func dates(t *testing.T, options Options, now time.Time, logs ...string) (days []string) {
	t.Helper()
	set, _ := NewSet(options)
	set.years.now = now
	for _, text := range logs {
		records, err := readLog(set, strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		for _, record := range records {
			var line, micros int64
			if _, err := fmt.Sscanf(record, "%d %d", &line, &micros); err != nil {
				t.Fatal(record)
			}
			days = append(days, time.UnixMicro(micros).UTC().Format(time.DateOnly))
		}
	}
	return days
}

func TestTimesWithoutAYear(t *testing.T) {
	now := time.Date(2030, time.January, 2, 0, 0, 0, 0, time.UTC)
	on := func(days ...string) (text string) {
		for _, day := range days {
			text += day + " 12:00:00 gate sshd[9]: " + guess + "\n"
		}
		return text
	}
	for want, logs := range map[string][]string{
		"2029-12-31 2030-01-01 2029-12-31 2030-01-02": {on("Dec 31", "Jan  1", "Dec 31", "Jan  2")},
		"2030-01-01 2029-12-31":                       {on("Jan  1"), on("Dec 31")},
		"2030-01-02 2030-01-09":                       {on("Jan  2"), on("Jan  9")},
		"2029-03-02":                                  {on("Mar  2")},
		"2028-02-29 2028-03-01":                       {on("Feb 29", "Mar  1")},
	} {
		if got := strings.Join(dates(t, Options{}, now, logs...), " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	runLogCases(t, []logCase{{"leap day", on("Feb 28", "Feb 29"), Options{Year: 2023}, lines("1 *", "2: *--year")}})

	// Three years, over many blocks.
	var text strings.Builder
	var want []string
	for at := time.Date(2021, time.May, 1, 0, 0, 0, 0, time.UTC); len(want) < 26_000; at = at.Add(time.Hour) {
		text.WriteString(on(at.Format("Jan _2")))
		want = append(want, at.Format(time.DateOnly))
	}
	for _, options := range []Options{{}, withPattern(`^(?P<time>.{15})`)} {
		options.Year = 2021
		if got := dates(t, options, now, text.String()); !slices.Equal(got, want) {
			t.Errorf("got %d dates up to %s, want %d up to %s", len(got), got[len(got)-1], len(want), want[len(want)-1])
		}
	}
}

// FuzzSyslog checks that a header changes nothing in how a request reads.
func FuzzSyslog(f *testing.F) {
	f.Add("gate", "kai")
	f.Add("2001:db8::1", "a from 10.0.0.1 port 1")
	f.Fuzz(func(t *testing.T, host, user string) {
		cutSyslogHeader(host + user)
		cutRepeat(user)
		if !isPlainValue(user) || user == "" || len(user) > 100 || strings.Contains(user+host, "\n") || tidy(user+host) != user+host ||
			!isPlainValue(host) || host == "" || strings.ContainsAny(host, " \t") || strings.HasSuffix(host, ":") {
			return
		}
		line := fmt.Sprintf("Jan  1 00:00:05 %s sshd[9]: Failed password for invalid user %s from 192.0.2.1 port 5 ssh2", host, user)
		want := lines(fmt.Sprintf("1 5000000 %q 1", []string{user, "192.0.2.1"}))
		if got := readAll(strings.NewReader(line), in1970("user", "ip")); !slices.Equal(got, want) {
			t.Errorf("%q: got %q", line, got)
		}
	})
}
