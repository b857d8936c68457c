package logfile

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTablesAsPeopleSaveThem(t *testing.T) {
	var cases []logCase
	for name, text := range map[string]string{
		"commas":                 "time,user\n1,a\n2,b\n",
		"semicolons":             "time;user\n1;a\n2;b\n",
		"tabs":                   "time\tnote\tuser\n1\t\ta\n2\tx, y\tb\n",
		"bars":                   "time|user\n1|a\n2|b\n",
		"all quoted":             "\"time\",\"user\"\n\"1\",\"a\"\n\"2\",\"b\"\n",
		"header case and spaces": " Time Stamp , USER\n1,a\n2,b\n",
		"spaces round values":    "time,user\n 1 , a\u00a0\n2,  \"b\" \n",
		"extra columns":          "id,user,note,note,time\n7,a,\"x,\"\"y\"\"\",5\" disk,1\n8,b,,,2\n",
		"line break in header":   "time,\"Notes\n(free)\",user\n1,,a\n2,,b\n",
		"declared delimiter":     "sep=:\ntime:user\n1:a\n2:b\n",
		"titles":                 "Requests by user, time\nDate,2024-03-01\n,\ntime,user\n1,a\n2,b\n",
		"title with a date":      "Made,2024-03-01,\nid,time,user\n7,1,a\n8,2,b\n",
		"empty rows":             "time,user\n,\n1,a\n\n \"\",,,\n2,b\n,\n",
		"joined files":           "sep=,\ntime,user\n1,a\n\uFEFFsep=,\nTIME,User\n2,b\n",
		"rows end in delimiter":  "time,user\n1,a,\n2,b,\n",
		"header ends in one":     "time,user,\n1,a\n2,b\n",
		"exact name wins":        "time,User,user\n1,x,a\n2,y,b\n",
		"joined by copy":         "time,user\r\n1,a\r\ntime,user\r\n2,b\r\n\x1a",
		"JSON in a cell":         "body,time,user\n{},1,a\n{},2,b\n",
	} {
		cases = append(cases, logCase{name, text, fields("user"), lines(`* 1000000 ["a"] 1`, `* 2000000 ["b"] 1`)})
	}
	runLogCases(t, cases)
}

func TestTableOptions(t *testing.T) {
	runLogCases(t, []logCase{
		{"quotes", "time,user\n1,\" a,\"\"b\"\" \"\n", fields("user"), lines(`2 1000000 [" a,\"b\" "] 1`)},
		{"TSV that never quotes", "time\tq\tuser\n1\t\"a b\" c\t\"x\" or \"y\"\n", fields("q", "user"),
			lines(`2 1000000 ["\"a b\" c" "\"x\" or \"y\""] 1`)},
		{"TSV that quotes", "time\tq\n1\t\"a\t\"\"b\"\"\"\n", fields("q"), lines(`2 1000000 ["a\t\"b\""] 1`)},
		{"cost", "time,Context Tokens\n1,40\n", Options{CostField: "context_tokens"}, lines("2 1000000 [] 40")},
		{"chosen time", "time,done\n1,2\n", Options{TimeField: "done"}, lines("2 2000000 [] 1")},
		{"unit in the name", "ts_ms\n1500\n", Options{}, lines("2 1500000 [] 1")},
		{"unit in brackets", "Time (ns)\n1500\n", Options{}, lines("2 1 [] 1")},
		{"unit in camel case", "timeUs\n1500\n", Options{}, lines("2 1500 [] 1")},
		{"unit run into a usual name", "TIMESTAMPMS\n1500\n", Options{}, lines("2 1500000 [] 1")},
		{"whole seconds like day numbers", "time\n45352\n", Options{}, lines("2 45352000000 [] 1")},
		{"seconds called a date", "date\n1710538200\n", Options{}, lines("2 1710538200000000 [] 1")},
		{"dates alone", "date,n\n1970-01-02,5\n", Options{}, lines("2 86400000000 [] 1")},
		{"whole time beside its parts", "ts,day,hour\n1,2024-03-01,09:30\n", Options{}, lines("2 1000000 [] 1")},
		{"not a unit", "items\n15\n", Options{TimeField: "items"}, lines("2 15000000 [] 1")},
		{"chosen unit wins", "ts_ms\n1500\n", Options{TimeUnit: time.Microsecond}, lines("2 1500 [] 1")},
		{"optional column", "time\n1\n", Options{Fields: []Field{{Name: "user", Optional: true}}}, lines(`2 1000000 [""] 1`)},
		{"chosen format", "time,x\ty\n1,2\t3\n", Options{Format: TSV, TimeField: "y"}, lines("2 3000000 [] 1")},
		{"day numbers as seconds", "time\n45352.5\n", Options{TimeUnit: time.Second}, lines("2 45352500000 [] 1")},
		{"header only", "time,user\n", fields("user"), nil},
	})
}

func TestTableMistakes(t *testing.T) {
	user := fields("user")
	runLogCases(t, []logCase{
		{"missing column", "Title\ntime,name\n1,a\n", user, lines(`failed: line 2: no field is named "user"; there are "name", "time"*`)},
		{"duplicate column", "time,user,user\n1,a,b\n", user, lines(`failed: line 1: 2 fields could be "user"*`)},
		{"no time", "moment,user\n1,a\n", user, lines(`failed: line 1: *--time: "moment", "user"`)},
		{"two times", "date,time,user\n1,2,a\n", user, lines(`failed: line 1: *--time: "date", "time"`)},
		{"no header", "1,a\n2,b\n", user, lines(`failed: line 1: "1,a" is *a header that names "user", the time*--columns*`)},
		{"long row", "time,name,user\n1,Li, Wen,a\n2,x,b\n", user, lines("2: the header has 3 columns but this row has 4; put quotes*", `3 2000000 ["b"] 1`)},
		{"long row that ends empty", "time,name,user,note\n1,Li, Wen,a,\n2,x,b,\n", user, lines("2: *this row has 5*", `3 2000000 ["b"] 1`)},
		{"short row", "time,user,note\n1,a\n", user, lines("2: *this row has 2*")},
		{"open quote", "time,user\n1,\"a\n2,b\n", user, lines("2: a quote opens*", `3 2000000 ["b"] 1`)},
		{"open quote before others", "time,user\n1,\"a\n2,\"b\nc\"\n", user, lines("2: a quote opens*", `3 2000000 ["b\nc"] 1`)},
		{"text after quote", "time,user\n1,\"a\"b\n", user, lines("2: text follows a closing quote*")},
		{"rounded time", "time_ms,user\n1.7E+12,a\n", user, lines(`2: "1.7E+12" in column "time_ms" *rounded*`)},
		{"rounded key", "time;user\n1;4,11111E+15\n", user, lines(`2: "4,11111E+15" in column "user" *rounded*`)},
		{"exponent with every digit", "time,user\n1.700000000500e+09,1e12\n", user, lines(`2 1700000000500000 ["1e12"] 1`)},
		{"day numbers", "time,user\n45352.5,a\n", user, lines(`failed: line 1: *"45352.5"*--time-unit s*`)},
		{"day numbers and a total", "time;user\n45352,5;a\nTotal;1\n", user, lines(`failed: line 1: *"45352,5"*--time-unit s*`)},
		{"whole day numbers", "Date,user\n45352,a\n", user, lines(`failed: line 1: *"45352"*--time-unit s*`)},
		{"day numbers and times of day", "Date,Time,user\n45352,09:30,a\n", user, lines(`failed: line 1: *"45352"*dates written as numbers*`)},
		{"date in digits", "Date,user\n20240301,a\n", user, lines(`failed: line 1: *"20240301"*--time-unit s*`)},
		{"empty time", "time,user\n,a\n", user, lines(`2: no time: field "time" is missing or empty`)},
		{"request above header", "1,a\ntime,user\n", user, lines("1: *before the header on line 2*")},
		{"columns change", "time,user,x\nuser,time,x\n", user, lines("2: the columns change here*line 1*")},
		{"needed column goes", "time,user\ntime,game\n", user, lines("2: the columns change here*line 1*")},
		{"open quote in TSV", "time\tuser\n1\t\"a\n2\t\"b\" c\n", user, lines("2: a quote opens*", `3 2000000 ["\"b\" c"] 1`)},
		{"unit changes", "ts,user\nts_ms,user\n", user, lines("2: the columns change here*")},
	})
}

// FuzzSplitRow checks that whatever encoding/csv writes is read back.
func FuzzSplitRow(f *testing.F) {
	f.Add("a", `b,"c"`, " d\ne")
	f.Add("", `"`, `""`)
	f.Fuzz(func(t *testing.T, a, b, c string) {
		want := []string{a, b, c}
		var text strings.Builder
		if err := csv.NewWriter(&text).WriteAll([][]string{want}); err != nil {
			t.Fatal(err)
		}
		row := text.String()
		var cells []string
		end, err := splitRow(row, strings.IndexByte(row, '\n'), ',', &cells)
		same := func(cell, want string) bool {
			return cellValue(cell) == want || !strings.HasPrefix(cell, `"`) && cellValue(cell) == strings.TrimSpace(want)
		}
		if err != nil || end != len(row)-1 || !slices.EqualFunc(cells, want, same) {
			t.Errorf("%q: got %q, end %d, error %v", row, cells, end, err)
		}
	})
}
