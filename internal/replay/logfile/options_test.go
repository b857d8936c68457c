package logfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func withPattern(pattern string, names ...string) Options {
	options := in1970(names...)
	options.Pattern = regexp.MustCompile(pattern)
	return options
}

func TestPattern(t *testing.T) {
	const log = "1970-01-01 00:00:05 bad password (192.0.2.1) \nstarting\n\n1970-01-01 00:00:06 ok from 192.0.2.2\n"
	runLogCases(t, []logCase{
		{"groups", log, withPattern(`^(?P<time>\S+ \S+) .*\((?P<ip>.*)\)$`, "ip"), lines(`1 5000000 ["192.0.2.1"] 1`, "passed over 2 and 0")},
		{"alternatives", log, withPattern(`^(?P<date>\S+) (?P<time>\S+) .*(?:\((?P<ip>.*)\)|from (?P<ip>\S+))`, "ip"),
			lines(`1 5000000 ["192.0.2.1"] 1`, `4 6000000 ["192.0.2.2"] 1`, "passed over 1 and 0")},
		{"syslog's time", "Jan  1 00:00:05 mail imap[1]: failed, rip=192.0.2.1", withPattern(`imap.*rip=(?P<ip>\S+)`, "ip"), lines(`1 5000000 ["192.0.2.1"] 1`)},
		{"over any format", `[{"at":5}]`, withPattern(`:(?P<time>\d)`), lines("1 5000000 [] 1")},
		{"a bad time", log, withPattern(`^(?P<time>s.*)`), lines(`2: time "starting" is not a time*`, "passed over 2 and 0")},
		{"no match", log, withPattern(`^x(?P<time>.)`), lines("failed: --pattern matches none of the 3 lines")},
		{"no such group", log, withPattern(`(?P<time>.)(?P<addr>.)`, "ip"), lines(`failed: among the groups of --pattern no field is named "ip"; there are "addr"*`)},
		{"no time", log, withPattern(`(?P<ip>.)`, "ip"), lines("failed: among the groups of --pattern*time*")},
		{"without one", log, fields("ip"), lines("failed: line 1: *--pattern")},
	})
}

// FuzzPattern checks that every line is read or counted.
func FuzzPattern(f *testing.F) {
	f.Add(`(?P<ip>\w+)|(?P<ip>x)?$`, "a b\n\n(c) ")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		re, err := ParsePattern(`^(?P<time>1) (?:` + pattern + `)`)
		if err != nil || len(pattern) > 100 || strings.ContainsAny(text, "\r") || len(text) > 1000 {
			return
		}
		set, _ := NewSet(Options{Pattern: re, TimeField: "time", Fields: []Field{{Name: "ip", Optional: true}}})
		records, err := readLog(set, strings.NewReader("1 "+strings.ReplaceAll(text, "\n", "\n1 ")))
		if got, want := len(records)+int(set.otherLines.Load()), strings.Count(text, "\n")+1; err == nil && got != want {
			t.Errorf("%d of %d lines were read or counted", got, want)
		}
	})
}

func TestColumns(t *testing.T) {
	with := func(columns ...string) Options { return Options{Fields: []Field{{Name: "ip"}}, Columns: columns} }
	runLogCases(t, []logCase{
		{"commas", "1,a\n2,b", with("time", "ip"), lines(`1 1000000 ["a"] 1`, `2 2000000 ["b"] 1`)},
		{"semicolons", "13.01.1970;00:00:01,5;x,y;a", with("date", "time", "", "ip"), lines(`1 1036801500000 ["a"] 1`)},
		{"rows that end in a delimiter", "1;a;\n2;b;", with("time", "ip"), lines(`1 1000000 ["a"] 1`, `2 2000000 ["b"] 1`)},
		{"the same header", "Time,IP\n1,a", with("time", "ip"), lines(`2 1000000 ["a"] 1`)},
		{"another header", "ip,time\na,1", with("time", "ip"), lines("1: *differs from --columns*", "2: *")},
		{"too few", "1,a,x", with("time", "ip"), lines("1: --columns names 2 columns but this row has 3*")},
		{"not the field", "1,a", with("time", "client"), lines(`failed: in --columns no field is named "ip"*`)},
	})
}

func TestSources(t *testing.T) {
	from := func(name, source string) Options {
		return Options{Fields: []Field{{Name: "ip"}, {Name: "user", Optional: true}}, Sources: map[string]string{name: source}}
	}
	runLogCases(t, []logCase{
		{"JSON", `{"ts":1,"ip":"no","client":{"address":"a"}}`, from("IP", "client.address"), lines(`1 1000000 ["a" ""] 1`)},
		{"a table", "time,Remote Addr\n1,a", from("ip", "remote_addr"), lines(`2 1000000 ["a" ""] 1`)},
		{"a forwarded list", `{"ts":1,"http_x_forwarded_for":"a, b"}`, from("ip", "http_x_forwarded_for"), lines(`1 1000000 ["a" ""] 1`)},
		{"an optional field that comes late", strings.Repeat("ts=1 ip=a\n", 300) + "ts=2 ip=a login=kai", from("user", "login"),
			append(slices.Repeat(lines(`* ["a" ""] 1`), 300), `301 2000000 ["a" "kai"] 1`)},
		{"an optional field that never comes", "time,ip\n1,a", from("user", "login"), lines("2 *", `failed: no field is named "login"*--field user=NAME`)},
		{"the wrong way round", "", from("client", "ip"), lines(`failed: --field client=ip: nothing reads a field named "client"*"ip", "user"`)},
	})
}

func TestMissingFieldsListTheNearestFirst(t *testing.T) {
	runLogCases(t, []logCase{
		{"JSON", `{"time":1,"status":1,"client":{"address":"a"}}`, fields("ip"),
			lines(`1: no field is named "ip"; there are "client.address", "time", "status"; pick one with --field ip=NAME`)},
		{"a slip", "time,acct_type,acount\n1,a,b", fields("account"), lines(`failed: line 1: *there are "acount", *`)},
		{"a longer name", "time,usr_count,user_name\n1,a,b", fields("user"), lines(`failed: line 1: *there are "user_name", *`)},
		{"the time", "id,began,finish_time\n1,2,3", Options{TimeField: "finished", CostField: "id"}, lines(`failed: line 1: *there are "finish_time", *--time NAME`)},
	})
}

func TestWhere(t *testing.T) {
	where := func(conditions ...string) Options {
		options := fields("user")
		for _, text := range conditions {
			c, _ := ParseCondition(text)
			options.Where = append(options.Where, c)
		}
		return options
	}
	const log = "time,user,status,path\n1,a,401,/\n2,,200,/\ntime,user,status,path\n3,c,403,/\n4,d,401,/x\n5,e,-,/"
	runLogCases(t, []logCase{
		{"all must hold", log, where("status=401,403", "path=/"), lines(`2 1000000 ["a"] 1`, `5 3000000 ["c"] 1`, "passed over 0 and 3")},
		{"a missing value", log, where("status="), lines(`7 5000000 ["e"] 1`, "passed over 0 and 4")},
		{"none holds", log, where("status=4xx"), lines("failed: --where status=4xx leaves out all of the 5 requests*")},
		{"the columns change", "time,user,n\n1,a,1\nn,user,time\n", where("n=1"), lines("2 *", "3: the columns change*")},
		{"no such column", log, where("state=1"), lines(`failed: line 1: no field is named "state"; there are "status"*`)},
		{"no such member", `{"ts":1,"user":"a"}`, where("usr=a"), lines(`failed: no field is named "usr"; there are "user"*`)},
		{"other objects", "{\"msg\":\"up\"}\n" + `{"ts":1,"user":"a","msg":"login"}`, where("msg=login"), lines(`2 1000000 ["a"] 1`, "passed over 0 and 1")},
	})
}

func TestADashIsNeverAKey(t *testing.T) {
	var cases []logCase
	for _, text := range []string{`{"ts":1,"user":"-"}`, `[{"ts":1,"user":"-"}]`, "time,user\n1,-", `ts=1 user="-"`} {
		cases = append(cases, logCase{text, text, fields("user"), lines(`* 1000000 [""] 1`)})
	}
	runLogCases(t, cases)
}

func TestAnAddressWithItsPortIsNotText(t *testing.T) {
	const log = "time,peer\n1,192.0.2.1:5\n1,[::1]:5\n1,192.0.2.1\n1,09:30\n1,2001:db8::1"
	text, shadow := fields("peer"), Options{Fields: []Field{{Name: "peer", Lenient: true}}}
	text.TextKeys, shadow.TextKeys = []string{"peer"}, []string{"peer"}
	runLogCases(t, []logCase{
		{"text", log, text, lines("2: *--kind peer=ip*", "3: *--kind peer=ip*", "4 *", "5 *", "6 *")},
		{"for a shadow rule", log, shadow, lines(`2 1000000 [""] 1`, "3 *", "4 *", "5 *", "6 *")},
		{"with a kind", log, fields("peer"), lines(`2 1000000 ["192.0.2.1:5"] 1`, "3 *", "4 *", "5 *", "6 *")},
	})
}

func TestDateAndTimeApart(t *testing.T) {
	runLogCases(t, []logCase{
		{"usual names", "Date,Time\n1970-01-02,00:00:05\nDate,Time\n1970-01-02,\n1970-01-02,25:00", fields(),
			lines("2 86405000000 [] 1", `4: no time: field "Time" is*`, `5: time "1970-01-02 25:00" is not*`)},
		{"an hour", "Date,Hour,Took\n1970-01-01,1:00 AM,00:05", fields(), lines("2 3600000000 [] 1")},
		{"a day", "Time,Day\n01:00:05+01:00,13.01.1970", fields(), lines("2 1036805000000 [] 1")},
		{"JSON", `{"date":"1970-01-02","time":"00:00:05"}`, fields(), lines("1 86405000000 [] 1")},
		{"no plain name", "Date,Took\n1970-01-01,00:05", fields(), lines(`failed: line 1: *--time "Date+Took"`)},
		{"chosen", "Date,Began,Ended\n1970-01-01,00:01,00:02", Options{TimeField: "date+ended"}, lines("2 120000000 [] 1")},
	})
}

func TestDateOrder(t *testing.T) {
	const day = 86400_000_000
	on := func(line int, days int64) string { return fmt.Sprintf("%d %d [] 1", line, days*day) }
	runLogCases(t, []logCase{
		{"month first", "time\n01/02/1970 00:00\n01/13/1970 00:00", fields(), lines(on(2, 1), on(3, 12))},
		{"day first", "time\n01/01/1970\n01/02/1970\n13/01/1970", fields(), lines(on(2, 0), on(3, 31), on(4, 12))},
		{"by an earlier row", "{\"date\":\"13.1.1970\"}\n{\"date\":\"1.2.1970\"}", fields(), lines(on(1, 12), on(2, 31))},
		{"short years", "Date,Time\n1/2/70,0:00\n1/13/70,0:00", fields(), lines(on(2, 1), on(3, 12))},
		{"never settled", "time\n01/02/1970", fields(), lines("2: *ambiguous*--date-order*")},
		{"chosen", "time\n01/02/1970", Options{DateOrder: "dmy"}, lines(on(2, 31))},
		{"year first", "time\n70/01/02", Options{DateOrder: "ymd"}, lines(on(2, 1))},
		{"both ways", "time\n13/01/1970\n01/13/1970", fields(), lines(on(2, 12), "3: *order dmy*")},
	})
	const rows = 100_000
	for _, text := range []string{
		"[" + strings.Repeat(`{"date":"01/02/1970"},`, rows/4) + `{"date":"01/13/1970"}]`,
		strings.Repeat(inCRI("stdout", "date=01/02/1970 a=b", true), rows/4) + inCRI("stdout", "date=01/13/1970 a=b", true),
	} {
		got := readAll(strings.NewReader(text), fields())
		if len(got) != rows/4+1 || got[0] != on(1, 1) {
			t.Errorf("%.40s: got %d records, from %q", text, len(got), got[0])
		}
	}
	got := readAll(strings.NewReader(zipped("time\n"+strings.Repeat("01/02/1970 00:00\n", rows)+"01/13/1970 00:00")), fields())
	if len(got) != rows+1 || got[0] != on(2, 1) || got[rows-1] != on(rows+1, 1) {
		t.Errorf("settled by the last row: got %d records, from %q", len(got), got[0])
	}
}
