package logfile

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestJSONLines(t *testing.T) {
	user, nested := fields("user"), fields("a.b.c")
	runLogCases(t, []logCase{
		{"plain", "{\"time\":1,\"user\":\"a\"}\n\n { \"user\" : \"b\" , \"time\" : \"2\" } \n", user, lines(`1 1000000 ["a"] 1`, `3 2000000 ["b"] 1`)},
		{"exact fraction", `{"ts":1716723772.6014807}`, fields(), lines("1 1716723772601480 [] 1")},
		{"exponent", `{"ts":1.7e9,"n":2.5e1}`, Options{CostField: "n"}, lines("1 1700000000000000 [] 25")},
		{"nested", `{"ts":1,"c":"no","a":{"c":"no","b":{"c":"x"}},"z":{"a":{"b":{"c":"no"}}}}`, nested, lines(`1 1000000 ["x"] 1`)},
		{"dotted names", "{\"ts\":1,\"a.b.c\":\"x\"}\n{\"ts\":1,\"a\":{\"b.c\":\"y\"}}", nested, lines(`1 1000000 ["x"] 1`, `2 1000000 ["y"] 1`)},
		{"index", `{"ts":1,"via":["x","y"]}`, fields("via.1"), lines(`1 1000000 ["y"] 1`)},
		{"numbers and booleans", `{"ts":1,"a":12345678901234567890,"b":true}`, fields("a", "b"), lines(`1 1000000 ["12345678901234567890" "true"] 1`)},
		{"escapes", `{"ts":1,"\u0075ser":"\u00e9\/\ud83d\ude00"}`, user, lines(`1 1000000 ["é/😀"] 1`)},
		{"case", `{"@timestamp":1,"User":"a"}`, user, lines(`1 1000000 ["a"] 1`)},
		{"null and absent", "{\"ts\":1,\"user\":null}\n{\"ts\":1}", user, lines(`1 1000000 [""] 1`, `2 1000000 [""] 1`)},
		{"one field for two uses", `{"ts":1,"n":3}`, Options{Fields: []Field{{Name: "n"}}, CostField: "n"}, lines(`1 1000000 ["3"] 3`)},
		{"unused member twice", `{"ts":1,"x":1,"x":2}`, fields(), lines("1 1000000 [] 1")},
		{"joined files", "{\"ts\":1}\n\uFEFF{\"ts\":2}", fields(), lines("1 1000000 [] 1", "2 2000000 [] 1")},

		{"needed member twice", `{"ts":1,"user":"a","user":"b"}`, user, lines(`1: field "user" is given twice*`)},
		{"nested and dotted", `{"ts":1,"a.b.c":1,"a":{"b":{"c":2}}}`, nested, lines(`1: field "a.b.c" is given twice*`)},
		{"not one value", `{"ts":1,"user":["a"]}`, user, lines(`1: field "user" holds *.0`)},
		{"invalid after the fields", "{\"ts\":1,\"x\":NaN}\n{\"ts\":2}", fields(), lines(`1: invalid JSON at byte 13: "NaN}"`, "2 2000000 [] 1")},
		{"cut off", `{"ts":1,"user":"a`, user, lines("1: *cut off*")},
		{"two on a line", `{"ts":1}{"ts":2}`, fields(), lines("1: invalid JSON at byte 9*")},
		{"text first", "starting\n{\"ts\":1}", fields(), lines(`1: "starting" is not a JSON object*`, "2 1000000 [] 1")},
		{"too deep", `{"ts":1,"x":` + strings.Repeat("[", 500_000), fields(), lines("1: the JSON is nested over 256 deep at byte 268")},
		{"two times", `{"ts":1,"time":2}`, fields(), lines(`failed: line 1: *--time: "time", "ts"`)},
		{"nested time", `{"meta":{"time":2}}`, fields(), lines(`failed: line 1: *--time: "meta.time"`)},
	})
}

// FuzzJSONScanner compares the scanner with encoding/json.
func FuzzJSONScanner(f *testing.F) {
	for _, seed := range []string{
		`{"a":"x\u00e9\n and some more text","b":[1,-0.5e+3,{"a":null}],"c":true}`, `{"a":01}`, `{"a":1,}`, `{"a":-}`,
		`{"a":1.}`, `{"a":1e}`, `{"a":"\x"}`, "{\"a\":\"long enough\tfor a word\"}", `{"a" 1}`, `{"a":[1}`, `{}`, `{"é":"éééééé"}`,
		`{"a":0,"a":0}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, "\r\n") || len(text) >= 2*maxJSONDepth {
			t.Skip()
		}
		scanner := jsonScanner{found: make([]string, 1)}
		err := scanner.scan(text, []pathTail{{0, "a"}})
		var members map[string]json.RawMessage
		valid := json.Unmarshal([]byte(text), &members) == nil && members != nil
		if valid != (err == nil) {
			t.Fatalf("%q: valid is %v, but the error is %v", text, valid, err)
		}
		want := string(members["a"])
		if err == nil && timesGiven(text, "a") > 1 {
			want = givenTwice
		}
		if err == nil && scanner.found[0] != want {
			t.Errorf("%q: found %q, want %q", text, scanner.found[0], want)
		}
	})
}

// timesGiven counts the members of that name in a valid object.
func timesGiven(object, name string) (times int) {
	decoder := json.NewDecoder(strings.NewReader(object))
	for _, err := decoder.Token(); err == nil && decoder.More(); err = decoder.Decode(new(json.RawMessage)) {
		member, _ := decoder.Token()
		if member == name {
			times++
		}
	}
	return times
}
