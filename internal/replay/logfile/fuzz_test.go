package logfile

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rollcap/rollcap/internal/policy/decimal"
)

// isPlainValue is true of what every format can carry unchanged.
func isPlainValue(text string) bool {
	return len(text) < 1000 && utf8.ValidString(text) && text == strings.TrimSpace(text) && text != "-" && text == tidy(text) &&
		!strings.ContainsAny(text, "\r\x00"+byteOrderMark) && !decimal.IsRounded(text)
}

// FuzzWrittenValues reads back what the standard library writes.
func FuzzWrittenValues(f *testing.F) {
	f.Add("kai", "a \"b\",\n\tc;")
	f.Add("", `\u00e9 é {"time":2}`)
	f.Fuzz(func(t *testing.T, user, note string) {
		if !isPlainValue(user) || !isPlainValue(note) {
			return
		}
		object, err := json.Marshal(map[string]string{"time": "1", "user": user, "note": note})
		if err != nil {
			t.Fatal(err)
		}
		logs := map[Format]string{
			JSONLines: "\n" + string(object),
			JSON:      "[\n" + string(object) + "]",
			Logfmt:    fmt.Sprintf("\ntime=1 user=%q note=%q", user, note),
		}
		for format, delimiter := range map[Format]rune{CSV: ',', TSV: '\t'} {
			var text bytes.Buffer
			writer := csv.NewWriter(&text)
			writer.Comma = delimiter
			if err := writer.WriteAll([][]string{{"note", "time", "user"}, {note, "1", user}}); err != nil {
				t.Fatal(err)
			}
			logs[format] = text.String()
		}
		want := []string{fmt.Sprintf("2 1000000 %q 1", []string{user, note})}
		for format, text := range logs {
			if got := readAll(strings.NewReader(text), fields("user", "note")); !slices.Equal(got, want) {
				t.Errorf("%s %q: got %q, want %q", format, text, got, want)
			}
		}
	})
}

// FuzzLineFormats checks, in every line format, that lenient fields never change how
// the others read.
func FuzzLineFormats(f *testing.F) {
	for _, line := range []string{
		`h:80 [::1] - a b [01/Mar/2024:09:30:00 +0000] "GET /?\" HTTP/1.1" 200 5 "-" "x" "10.0.0.1"`,
		`192.0.2.1, ::1 - - [01/Mar/2024:09:30:00 +0000] "h" "GET / HTTP/1.1" 200 5 "cut`,
		balancerLine, classicLine, networkLine, haproxyLine, envoyLine, istioLine, "Failed none for invalid user a from ::1 port 1",
	} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		for _, format := range lineFormats() {
			read := func(options Options) (string, error) {
				set, _ := NewSet(options)
				l, err := format.layout(sample{plan: set.plan, wrapped: true})
				if err != nil {
					t.Fatal(err)
				}
				record := Record{Line: 1}
				if err := newParser(l, set).parse(line, "1", &record); err != nil {
					return "", err
				}
				return fmt.Sprintf("%d %q", record.Micros, record.Values[:2]), nil
			}
			few, all := fields("user", "path"), fields("user", "path")
			for _, name := range format.names {
				all.Fields = append(all.Fields, Field{Name: name, Lenient: true})
			}
			want, wantErr := read(few)
			if got, err := read(all); got != want || (err == nil) != (wantErr == nil) {
				t.Errorf("%s: got %s, %v; want %s, %v", format.title, got, err, want, wantErr)
			}
		}
	})
}
