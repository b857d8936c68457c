package logfile

import "testing"

func TestAccessLogs(t *testing.T) {
	const (
		stamp    = " [01/Jan/1970:01:00:05 +0100] "
		common   = "192.0.2.1 - kai" + stamp + `"GET /a?b=c HTTP/1.1" 200 512`
		combined = common + ` "https://site.test/" "Agent \"9\" \\"`
	)
	client := fields("vhost", "ip", "user")
	runLogCases(t, []logCase{
		{"request", common, fields("method", "url", "path", "query", "protocol"), lines(`1 5000000 ["GET" "/a?b=c" "/a" "b=c" "HTTP/1.1"] 1`)},
		{"response", common, Options{Fields: []Field{{Name: "status"}}, CostField: "bytes"}, lines(`1 5000000 ["200"] 512`)},
		{"combined", combined + ` "203.0.113.9"`, fields("referer", "User-Agent", "forwarded_for"),
			lines(`1 5000000 ["https://site.test/" "Agent \\\"9\\\" \\\\" "203.0.113.9"] 1`)},
		{"common after combined", combined + "\n" + common, fields("referer"), lines(`1 5000000 ["https://site.test/"] 1`, `2 5000000 [""] 1`)},
		{"dash", "2001:db8::1 - -" + stamp + `"-" 400 -`, fields("ip", "user", "path", "bytes"), lines(`1 5000000 ["2001:db8::1" "" "" ""] 1`)},
		{"not HTTP", "192.0.2.1 - -" + stamp + `"\x16\x03" 400 0`, fields("method", "status"), lines(`1 5000000 ["" "400"] 1`)},
		{"virtual host", "site.test:443 " + common, client, lines(`1 5000000 ["site.test:443" "192.0.2.1" "kai"] 1`)},
		{"odd user", "[::1] - Kai [x] Li" + stamp + `"GET / HTTP/1.1" 200 1`, client, lines(`1 5000000 ["" "[::1]" "Kai [x] Li"] 1`)},
		{"long name in brackets", "192.0.2.1 - [a name as long as a time]" + stamp + `"-"`, fields("user"), lines(`1 5000000 ["[a name as long as a time]"] 1`)},
		{"empty user", `192.0.2.1 - ""` + stamp + `"-"`, fields("user"), lines(`1 5000000 [""] 1`)},
		{"bare quote before a used field", "192.0.2.1 - -" + stamp + `"GET /a"b HTTP/1.1" 200 1`, fields("status"), lines(`1: *damaged*"request"*`)},
		{"bare quote in a used field", common + ` "-" "Agent "9""`, fields("user_agent"), lines(`1: *damaged*"user_agent"*`)},
		{"bare quote in an unused field", common + ` "-" "Agent "9""`, fields("status"), lines(`1 5000000 ["200"] 1`)},
		{"cut off in an unused field", combined[:len(combined)-9], fields("ip", "referer"), lines(`1 5000000 ["192.0.2.1" "https://site.test/"] 1`)},
		{"cut off in a used field", combined[:len(combined)-9], fields("user_agent"), lines(`1: *cut off*"user_agent"*`)},
		{"list of addresses", common + "\n203.0.113.9, " + common, fields("ip"), lines(`1 5000000 ["192.0.2.1"] 1`, `2 5000000 ["203.0.113.9"] 1`)},
		{"host without a port", "site.test " + common + "\n10.0.0.1 " + common, client,
			lines(`1 5000000 ["site.test" "192.0.2.1" "kai"] 1`, `2 5000000 ["10.0.0.1" "192.0.2.1" "kai"] 1`)},
		{"host and a list", "site.test 2001:db8::9,10.0.0.1, " + common, client, lines(`1 5000000 ["site.test" "2001:db8::9" "kai"] 1`)},
		{"host and no client", "site.test - - -" + stamp + `"-"`, client, lines(`1 5000000 ["site.test" "" ""] 1`)},
		{"host after the client", "192.0.2.1 site.test - kai" + stamp + `"-"`, client, lines(`1 5000000 ["site.test" "192.0.2.1" "kai"] 1`)},
		{"address as the host", "10.0.0.1:80 " + common, client, lines(`1 5000000 ["10.0.0.1:80" "192.0.2.1" "kai"] 1`)},
		{"list in brackets", "192.0.2.1 - [192.0.2.7, 10.0.0.1] - kai" + stamp + `"-"`, client, lines(`1 5000000 ["" "192.0.2.1" "kai"] 1`)},
		{"an empty second address", "192.0.2.1 - - -" + stamp + `"-"`, client, lines(`1 5000000 ["" "192.0.2.1" ""] 1`)},
		{"two addresses", "203.0.113.9 " + common + "\n- " + common, fields("ip"), lines(`failed: *"first_address", "second_address"*--field ip=NAME`)},
		{"one of two addresses", "203.0.113.9, 10.0.0.1 " + common, Options{Fields: []Field{{Name: "ip"}}, Sources: map[string]string{"ip": "first_address"}},
			lines(`1 5000000 ["203.0.113.9"] 1`)},
		{"fields before the request", "192.0.2.1 - -" + stamp + `"site.test" "GET /a HTTP/1.1" 200 1` +
			"\n192.0.2.1 - -" + stamp + `"-" "10.0.0.1, 10.0.0.2" "GET /b HTTP/1.1" 201 1` +
			"\n192.0.2.1 - -" + stamp + `site.test "GET /c HTTP/1.1" 202 1` +
			"\n192.0.2.1 - -" + stamp + `"site.test" "-" 400 1`, fields("vhost", "path", "status"),
			lines(`1 5000000 ["site.test" "/a" "200"] 1`, `2 5000000 ["" "/b" "201"] 1`, `3 5000000 ["site.test" "/c" "202"] 1`, `4 5000000 ["site.test" "" "400"] 1`)},
		{"fields that look a little like a request", "192.0.2.1 - -" + stamp + `"ABC Browser 1.0" "PATCH /a HTTP/1.1" 200 1` +
			"\n192.0.2.1 - -" + stamp + `"-" "M-SEARCH * HTTP/1.1" 201 1` +
			"\n192.0.2.1 - -" + stamp + `"Mozilla/5.0 (X11; Linux)" "-" 400 1` +
			"\n192.0.2.1 - -" + stamp + `"-" "-" 408 1` +
			"\n192.0.2.1 - -" + stamp + `"-" "400" "1"`, fields("method", "path", "status"),
			lines(`1 5000000 ["PATCH" "/a" "200"] 1`, `2 5000000 ["M-SEARCH" "*" "201"] 1`, `3 5000000 ["" "" "400"] 1`, `4 5000000 ["" "" "408"] 1`, `5 5000000 ["" "" "400"] 1`)},
		{"not HTTP, with spaces", "192.0.2.1 - -" + stamp + `"\x16\x03 p\xF0 x" 400 0`, fields("method", "path"), lines(`1 5000000 ["" ""] 1`)},
		{"odd requests", "192.0.2.1 - -" + stamp + `"get /a b HTTP/1.0"` + "\n192.0.2.1 - -" + stamp + `"GET /old"` +
			"\n192.0.2.1 - -" + stamp + `"CONNECT site.test:443 HTTP/1.1"`, fields("method", "url"),
			lines(`1 5000000 ["get" "/a b"] 1`, `2 5000000 ["GET" "/old"] 1`, `3 5000000 ["CONNECT" "site.test:443"] 1`)},
		{"open bracket in a name", "192.0.2.1 - a [b" + stamp + `"-"`, fields("user"), lines(`1 5000000 ["a [b"] 1`)},
		{"time before the client", "1970-01-01T00:00:05.000000000Z " + common, fields("ip"), lines(`1 5000000 ["192.0.2.1"] 1`)},
		{"colours", "192.0.2.1 - -" + stamp + "\"\x1b[1;33mGET /a HTTP/1.1\x1b[0m\" 404 -", fields("method"), lines(`1 5000000 ["GET"] 1`)},
		{"quoted status", "192.0.2.1 - -" + stamp + `"GET /a HTTP/1.1" "200" "1"`, fields("path", "status"), lines(`1 5000000 ["/a" "200"] 1`)},
		{"field before the status", "192.0.2.1 - -" + stamp + `"GET /a HTTP/1.1" TLSv1.3 200 1`, fields("status"), lines(`1: *damaged*"status"*--pattern`)},
		{"whole URL", "192.0.2.1 - -" + stamp + `"GET http://site.test?to=http://x/y HTTP/1.1"`, fields("path", "query"), lines(`1 5000000 ["/" "to=http://x/y"] 1`)},
		{"other lines", "restarting\n" + common + "\n192.0.2.1 - - [01/Jan", fields(), lines("1: not a line of an access log*", "2 5000000 [] 1", "3: not a line*")},
		{"unknown field", common, fields("email"), lines(`failed: in an access log no field is named "email"; there are *"ip"*`)},
	})
}
