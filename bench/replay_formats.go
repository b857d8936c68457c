package main

import (
	"fmt"
	"time"
)

// A logFormat says how a generated log is written. Its line takes the time, the user and
// the address.
type logFormat struct {
	header, timeLayout, line, footer string
	// flags are those that replay needs for it.
	flags string
}

const (
	millisLayout = "2006-01-02T15:04:05.000Z"
	accessLayout = "02/Jan/2006:15:04:05 -0700"
	accessLine   = `%[3]s - %[2]s [%[1]s] "POST /forgot HTTP/1.1" 200 512 "-" "curl/8.5.0"`
	jsonLine     = `{"time":"%s","email":"%s","ip":"%s","request":{"method":"POST","path":"/forgot"},"status":200}`
	// nanosTime is a container's time. Its lines carry their own, so it need not change.
	nanosTime = "2026-03-02T00:00:00.123456789Z"
)

// logFormats has each format under a file name's ending.
var logFormats = map[string]logFormat{
	"csv":   {header: "time,email,ip,game,cost\n", timeLayout: millisLayout, line: "%s,%s,%s,chess,2\n"},
	"tsv":   {header: "time\temail\tip\tgame\tcost\n", timeLayout: millisLayout, line: "%s\t%s\t%s\tchess\t2\n"},
	"jsonl": {timeLayout: millisLayout, line: jsonLine + "\n"},
	"log":   {timeLayout: accessLayout, line: accessLine + "\n"},

	"json":   {header: "[", timeLayout: millisLayout, line: jsonLine + ",", footer: fmt.Sprintf(jsonLine, nanosTime, "a@b.test", "::1") + "]\n"},
	"logfmt": {timeLayout: millisLayout, line: `time=%s level=info msg="reset asked" email=%s ip=%s method=POST path=/forgot status=200` + "\n"},
	"elb": {timeLayout: "2006-01-02T15:04:05.000000Z", line: `https %[1]s app/shop/0123456789abcdef %[3]s:50001 10.0.0.5:80 0.001 0.020 0.000 200 200 310 480 ` +
		`"POST https://shop.test:443/forgot HTTP/1.1" "curl/8.5.0" ECDHE-RSA-AES128-GCM-SHA256 TLSv1.2 ` +
		`arn:aws:elasticloadbalancing:eu-west-1:111122223333:targetgroup/web/0123456789abcdef "Root=1-00000000-000000000000000000000001" ` +
		`"shop.test" "-" 0 %[1]s "forward" "-" "-" "10.0.0.5:80" "200" "-" "-"` + "\n"},
	"haproxy": {timeLayout: "02/Jan/2006:15:04:05.000", line: `Mar  2 00:00:00 edge haproxy[811]: %[3]s:50001 [%[1]s] web~ app/a1 0/0/1/20/21 200 310 - - ---- ` +
		`3/3/0/0/0 0/0 "POST /forgot HTTP/1.1"` + "\n"},
	"envoy": {timeLayout: millisLayout, line: `[%[1]s] "POST /forgot HTTP/1.1" 200 - 30 12 21 20 "%[3]s" "curl/8.5.0" ` +
		`"00000000-0000-4000-8000-000000000001" "shop.test" "10.0.0.5:80"` + "\n"},
	"w3c": {
		header:     "#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query s-port cs-username c-ip cs(User-Agent) sc-status time-taken\n",
		timeLayout: time.DateTime, line: "%s 10.0.0.5 POST /forgot - 443 %s %s curl/8.5.0 200 21\n",
	},
	"sshd":   {timeLayout: time.Stamp, line: "%s gate sshd[901]: Failed password for invalid user %s from %s port 50001 ssh2\n"},
	"docker": {timeLayout: accessLayout, line: fmt.Sprintf(`{"log":%q,"stream":"stdout","time":%q}`+"\n", accessLine+"\n", nanosTime)},
	"cri":    {timeLayout: accessLayout, line: nanosTime + " stdout F " + accessLine + "\n"},
	"txt": {
		timeLayout: time.DateTime, line: "%s WARN [auth] bad password for %s (%s)\n",
		flags: `--pattern ^(?P<time>\S+\s\S+)\s.*\((?P<ip>[^)]+)\)`,
	},
}

// A replayGroup is a log, and the runs that read it.
type replayGroup struct {
	shape logShape
	cases []replayCase
}

// formatGroups returns a run for each format that the other rows leave out. Two whose
// readers keep state from line to line also run at ten times the size.
func formatGroups() (groups []replayGroup) {
	add := func(format string, requests int) {
		c := replayCase{flags: "--rule ip=3/1m"}
		if flags := logFormats[format].flags; flags != "" {
			c = replayCase{"`" + c.flags + "` and `--pattern`", c.flags + " " + flags}
		}
		groups = append(groups, replayGroup{logShape{format, requests, 10e3, "", plainEmail, false}, []replayCase{c}})
	}
	for _, format := range []string{"json", "logfmt", "elb", "haproxy", "envoy", "w3c", "sshd", "docker", "cri", "txt"} {
		add(format, 2e6)
	}
	add("json", 20e6)
	add("sshd", 20e6)
	return groups
}
