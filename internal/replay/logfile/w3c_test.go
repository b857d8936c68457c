package logfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestW3C(t *testing.T) {
	const (
		iis   = "#Software: IIS\n#Date: 1970-01-01 00:00:00\n#Fields: date time cs-method cs-uri-stem cs-username c-ip cs(User-Agent) sc-status\n"
		entry = "1970-01-01 00:00:05 POST /login - 192.0.2.1 \"Agent+9 401\n"
	)
	ip := fields("ip")
	runLogCases(t, []logCase{
		{"IIS", iis + entry, usualFields, lines("4 " + failedLogin)},
		{"its own names", iis + entry, fields("c-ip", "cs(User-Agent)"), lines(`4 5000000 ["192.0.2.1" "\"Agent+9"] 1`)},
		{"CloudFront", "#Version: 1.0\n#Fields: timestamp date time c-ip cs-method cs(Host) cs-uri-stem sc-status x-host-header\n" +
			"5\t1970-01-01\t00:00:05\t192.0.2.1\tPOST\td1.cdn.test\t/login\t401\tshop.test", fields("ip", "path", "host"),
			lines(`3 5000000 ["192.0.2.1" "/login" "shop.test"] 1`)},
		{"no user column", "#Fields: date time c-ip cs-method cs-uri sc-status\n1970-01-01 00:00:05 192.0.2.1 POST /login?a=b 401",
			Options{Fields: []Field{{Name: "user", Optional: true}, {Name: "path"}}}, lines(`2 5000000 ["" "/login"] 1`)},
		{"fields change", iis + entry + iis + entry + "#Fields: c-ip time date\n192.0.2.2 00:00:06 1970-01-01\n", ip,
			lines(`4 5000000 ["192.0.2.1"] 1`, `8 5000000 ["192.0.2.1"] 1`, `10 6000000 ["192.0.2.2"] 1`)},
		{"a needed field goes", iis + entry + "#Fields: date time s-ip\n1970-01-01 00:00:06 10.0.0.1\n", ip,
			lines("4 *", `failed: line 5: no field is named "ip"; there are "s-ip"*`)},
		{"quoted strings", "#Fields: date time cs(User-Agent) c-ip\n1970-01-01  00:00:05 \"Agent \"\"9\"\"\" 192.0.2.1", fields("user_agent", "ip"),
			lines(`2 5000000 ["Agent \"9\"" "192.0.2.1"] 1`)},
		{"date in a directive", "#Date: 01-Jan-1970 23:00:00\n#Fields: time c-ip\n23:00:00 a\n00:00:01 b\n#Date: 1970-01-03 00:00:00\n00:00:02 c", ip,
			lines("3 82800000000 *", "4 86401000000 *", "6 172802000000 *")},
		{"no date", "#Fields: time c-ip\n23:00:00 a", ip, lines(`2: time "23:00:00" is not a time*`)},
		{"ragged", iis + "1970-01-01 00:00:05 POST\n" + entry, ip, lines("4: the #Fields on line 3 are 8, but this line has 3", "5 *")},
		{"entry first", entry + iis + entry, ip, lines("1: no #Fields line*", "5 *")},
		{"only directives", iis, ip, nil},
	})
}

// FuzzW3C checks that a value is read back, and that no lines after it make a panic.
func FuzzW3C(f *testing.F) {
	f.Add("kai", "#Fields: time\n#Date: 2024-03-01\n09:30\n\"a\tb")
	f.Fuzz(func(t *testing.T, user, more string) {
		if !isPlainValue(user) || user == "" || strings.ContainsAny(user, "\t\n") {
			return
		}
		text := fmt.Sprintf("#Fields: date time cs-username\n1970-01-01 00:00:05 \"%s\"\n", strings.ReplaceAll(user, `"`, `""`))
		readAll(strings.NewReader(text+more), fields("user"))
		if got := readAll(strings.NewReader(text), fields("user")); !slices.Equal(got, lines(fmt.Sprintf("2 5000000 [%q] 1", user))) {
			t.Errorf("%q: got %q", text, got)
		}
	})
}
