package logfile

import (
	"strings"
	"testing"
)

// Each of these is at 5 s past the start of Unix time.
const (
	balancerLine = `h2 1970-01-01T00:00:05.000000Z app/shop/01 192.0.2.1:50001 10.0.0.5:80 0.001 0.020 0.000 401 401 310 480 ` +
		`"POST https://shop.test:443/login?a=b HTTP/2.0" "Agent 9" CIPHER TLSv1.2 arn:group "Root=1" "shop.test" "-" 0 ` +
		`1970-01-01T00:00:04.500000Z "forward" "-" "-" "10.0.0.5:80" "401" "-" "-" TID_1`
	classicLine = `1970-01-01T00:00:05.000000Z shop 192.0.2.1:50001 10.0.0.5:80 0.001 0.020 0.000 401 401 310 480 "POST http://shop.test:80/login HTTP/1.1" "-" - -`
	networkLine = `tls 2.0 1970-01-01T00:00:05 net/shop/01 ab12 192.0.2.1:50001 10.0.0.5:443 5 2 98 246 - arn:cert - CIPHER tlsv12 - shop.test`
	haproxyLine = `192.0.2.1:50001 [01/Jan/1970:00:00:05.000] web~ app/a1 0/0/1/20/21 401 310 - - ---- 3/3/0/0/0 0/0 "POST /login HTTP/1.1"`
	envoyLine   = `[1970-01-01T00:00:05.000Z] "POST /login HTTP/1.1" 401 - 30 12 21 20 "192.0.2.1, 10.0.0.1" "Agent 9" "id" "shop.test" "10.0.0.5:80"`
	istioLine   = `[1970-01-01T00:00:05.000Z] "POST /login HTTP/1.1" 401 UH,UF via_upstream - "-" 30 12 21 - "-" "Agent 9" "id" "shop.test" "10.0.0.5:80" ` +
		`inbound|80|| 127.0.0.6:4000 10.0.0.5:80 192.0.2.1:50001 - default`
)

var usualFields = fields("ip", "user", "method", "path", "status")

const failedLogin = `5000000 ["192.0.2.1" "" "POST" "/login" "401"] 1`

func TestOnePolicyFitsEveryFormat(t *testing.T) {
	var cases []logCase
	for name, line := range map[string]string{
		"application balancer": balancerLine,
		"classic balancer":     classicLine,
		"HAProxy":              haproxyLine,
		"HAProxy with headers": strings.Replace(haproxyLine, `"POST /`, `{shop.test|Agent 9} {} "POST https://shop.test/`, 1),
		"HAProxy for HTTPS":    haproxyLine + " 0/0/0/0/0 shop.test/TLSv1.3/CIPHER",
		"HAProxy with a host":  strings.Replace(haproxyLine, "app/a1", "app/a1 shop.test", 1),
		"HAProxy at once":      strings.Replace(haproxyLine, "20/21 401 310", "-1/+21 401 +310", 1),
		"HAProxy cut short":    strings.Replace(haproxyLine, ` HTTP/1.1"`, "?long", 1),
		"Envoy":                envoyLine,
		"Istio":                istioLine,
		"older Istio":          strings.Replace(istioLine, "via_upstream -", `"-"`, 1),
	} {
		cases = append(cases, logCase{name, line, usualFields, lines("1 " + failedLogin)})
	}
	runLogCases(t, cases)
}

func TestLineFormats(t *testing.T) {
	ip := fields("ip")
	withClient := func(line, client string) string { return strings.Replace(line, "192.0.2.1:50001", client, 1) }
	runLogCases(t, []logCase{
		{"time of arrival", balancerLine, Options{TimeField: "request_creation_time", Fields: []Field{{Name: "host"}}}, lines(`1 4500000 ["shop.test"] 1`)},
		{"IPv6", withClient(balancerLine, "2001:db8::1:443") + "\n" + withClient(balancerLine, "[2001:db8::2]:443"), ip,
			lines(`1 5000000 ["2001:db8::1"] 1`, `2 5000000 ["2001:db8::2"] 1`)},
		{"TCP through a classic balancer", `1970-01-01T00:00:05.0Z shop 192.0.2.1:1 - -1 -1 -1 - - 82 0 "- - - " "-" - -`, usualFields,
			lines(`1 5000000 ["192.0.2.1" "" "" "" ""] 1`)},
		{"network balancer", networkLine, fields("ip", "host", "bytes", "path"), lines(`1 5000000 ["192.0.2.1" "shop.test" "246" ""] 1`)},
		{"balancer's line cut off", balancerLine + "\n" + balancerLine[:150] + "\nother", fields("path"), lines("1 *", `2: *cut off*"request"*`, "3: not a line of*")},

		{"HAProxy for TCP", `::ffff:192.0.2.1:5 [01/Jan/1970:00:00:05.000] db db/s1 0/0/5007 212 -- 0/0/0/0/3 0/0`, fields("ip", "bytes", "status", "path"),
			lines(`1 5000000 ["::ffff:192.0.2.1" "212" "" ""] 1`)},
		{"HAProxy's default", "1970-01-01T00:00:05Z edge haproxy[1]: Connect from 192.0.2.1:5 to 10.0.0.1:80 (web/HTTP)", fields("ip", "frontend"),
			lines(`1 5000000 ["192.0.2.1" "web"] 1`)},
		{"HAProxy's other messages", "Proxy web started.\n192.0.2.9:1 [01/Jan/1970:00:00:01.000] web/1: SSL handshake failure\n" + haproxyLine, ip,
			lines(`3 5000000 ["192.0.2.1"] 1`, "passed over 2 and 0")},
		{"HAProxy's damaged line", haproxyLine + "\n" + haproxyLine[:75], fields("path"), lines("1 *", `2: *damaged*"status"*`)},

		{"Envoy's other messages", strings.Repeat("[1970-01-01 00:00:01.000][1][info][main] starting\n", 200) + envoyLine, ip,
			lines(`201 5000000 ["192.0.2.1"] 1`, "passed over 200 and 0")},
		{"Envoy without a client", strings.Replace(envoyLine, "192.0.2.1, 10.0.0.1", "-", 1), ip, lines(`1 5000000 [""] 1`)},
		{"Istio behind a proxy", strings.Replace(istioLine, `"-" "Agent`, `"203.0.113.9" "Agent`, 1), fields("ip", "peer"), lines(`1 5000000 ["203.0.113.9" "192.0.2.1"] 1`)},

		{"chosen format", "other\n" + balancerLine, Options{Format: HAProxy}, lines("failed: none of the 2 lines is a request*")},
	})
}

func TestSSHD(t *testing.T) {
	const header = "Jan  1 00:00:05 gate sshd-session[9]: "
	options := fields("result", "method", "user", "ip")
	options.Year = 1970
	var cases []logCase
	for message, want := range map[string]string{
		"Failed password for kai from 192.0.2.1 port 5 ssh2":                                   `"failed" "password" "kai" "192.0.2.1"`,
		"Accepted publickey for kai from ::1 port 5 ssh2: RSA-CERT ID a from 10.0.0.1 port 1":  `"accepted" "publickey" "kai" "::1"`,
		"Failed keyboard-interactive/pam for invalid user Kai Li from 192.0.2.1 port 5 ssh2":   `"failed" "keyboard-interactive/pam" "Kai Li" "192.0.2.1"`,
		"Failed password for invalid user a from 10.0.0.1 port 1 ssh2 from 192.0.2.1 port 5 x": `"failed" "password" "a from 10.0.0.1 port 1 ssh2" "192.0.2.1"`,
		"Failed password for invalid user  from 10.0.0.1 port 1 from 192.0.2.1 port 5 ssh2":    `"failed" "password" "from 10.0.0.1 port 1" "192.0.2.1"`,
		"Failed none for invalid user  from 192.0.2.1 port 5 ssh2":                             `"failed" "none" "\"\"" "192.0.2.1"`,
		"Failed password for invalid user - from 192.0.2.1 port 5 ssh2":                        `"failed" "password" "-" "192.0.2.1"`,
	} {
		cases = append(cases, logCase{message, header + message, options, lines("1 5000000 [" + want + "] 1")})
	}
	runLogCases(t, append(cases,
		logCase{"other messages", header + "Invalid user a from 192.0.2.1 port 5\n" + header + "Failed to start\n" + header + guess, options,
			lines("3 *", "passed over 2 and 0")},
		logCase{"no time", guess, options, lines("failed: these lines of sshd's log have no time*")},
	))
}
