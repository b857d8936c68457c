package logfile

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestJSONArray(t *testing.T) {
	user := fields("user")
	runLogCases(t, []logCase{
		{"one line", `[{"ts":1,"user":"a]\"}\\"},{"ts":2,"x":[{}],"user":"b"}]`, user, lines(`1 1000000 ["a]\"}\\"] 1`, `1 2000000 ["b"] 1`)},
		{"indented", "\n[\r\n {\n  \"ts\": 1,\n  \"user\": \"a\"\n },\n {\n  \"ts\": 2\n }\n]", user, lines(`3 1000000 ["a"] 1`, `7 2000000 [""] 1`)},
		{"indented objects", "{\n \"ts\": 1\n}\n{\n \"ts\": 2\n}", fields(), lines("1 1000000 [] 1", "4 2000000 [] 1")},
		{"joined arrays", "[{\"ts\":1}]\n\uFEFF[{\"ts\":2}]", fields(), lines("1 1000000 [] 1", "2 2000000 [] 1")},
		{"empty", "[ ]\n", user, nil},
		{"a long first object", `[{"x":"` + strings.Repeat("x", 500_000) + `","ts":1}]`, fields(), lines("1 1000000 [] 1")},
		{"other elements", `[{"ts":1},7,{"ts":x},{"ts":2}]`, fields(), lines("1 1000000*", `1: "7" is not a JSON object*`, "1: invalid JSON*", "1 2000000*")},
		{"cut off in an object", "[{\"ts\":1},\n{\"ts\"", fields(), lines("failed: line 2: the JSON is cut off*")},
		{"cut off after an object", "[{\"ts\":1},\n{\"ts\":2}", fields(), lines("failed: line 2: the JSON is cut off*")},
		{"too long", `[{"ts":1},{"x":"` + strings.Repeat("x", 2*maxRecordBytes) + `"}]`, fields(), lines("failed: line 1: *1 MiB*")},
		{"no time", `[{"user":"a"}]`, user, lines("failed: line 1: *--time*")},
	})
}

func TestJSONArrayLongerThanALine(t *testing.T) {
	const count = 60_000
	got := readAll(strings.NewReader("["+strings.Repeat(`{"ts":1,"user":"k\"ai"},`, count)+`{"ts":2}]`), fields("user"))
	if want := lines(`1 1000000 ["k\"ai"] 1`, `1 2000000 [""] 1`); len(got) != count+1 || !slices.Equal(slices.Compact(got), want) {
		t.Errorf("got %d records: %.200q", len(got), slices.Compact(got))
	}
}

// FuzzJSONArray compares the elements with those that encoding/json finds.
func FuzzJSONArray(f *testing.F) {
	f.Add(`{"a":"]\"\\"}, [1,[2]], "s,", 1e3` + "\n, null")
	f.Fuzz(func(t *testing.T, elements string) {
		text := `[{"ts":1},` + elements + "]"
		readAll(strings.NewReader(text), fields())
		var want []json.RawMessage
		if json.Unmarshal([]byte(text), &want) != nil || strings.Contains(text, "\r") {
			return
		}
		array, s := new(jsonArray), newSplitter(strings.NewReader(text), new([]byte))
		for _, element := range want {
			if got, _, err := array.next(s); err != nil || strings.TrimSpace(string(got)) != string(element) {
				t.Fatalf("%q: got %q, %v; want %q", text, got, err, element)
			}
		}
	})
}
