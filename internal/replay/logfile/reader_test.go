package logfile

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/rollcap/rollcap/internal/testutil/testkit"

	"golang.org/x/text/encoding/unicode"
)

func fields(names ...string) Options {
	var options Options
	for _, name := range names {
		options.Fields = append(options.Fields, Field{Name: name})
	}
	return options
}

// readAll describes each record as "line micros [values] cost" or "line: error",
// then what was passed over as "passed over lines and requests", or a failure of the
// whole log as "failed: error".
func readAll(src io.Reader, options Options) []string {
	set, err := NewSet(options)
	if err != nil {
		return lines("failed: " + err.Error())
	}
	described, err := readLog(set, src)
	if err == nil {
		var passed PassedOver
		passed, err = set.Finish()
		if err == nil && passed != (PassedOver{}) {
			described = append(described, fmt.Sprintf("passed over %d and %d", passed.Lines, passed.Requests))
		}
	}
	if err != nil {
		described = append(described, "failed: "+err.Error())
	}
	return described
}

func readLog(set *Set, src io.Reader) (described []string, err error) {
	var block Block
	reader, err := set.Open(src)
	for err == nil {
		err = reader.Next(&block)
		if err != nil {
			break
		}
		for r := range block.Records() {
			if r.Err != nil {
				described = append(described, fmt.Sprintf("%d: %v", r.Line, r.Err))
			} else {
				described = append(described, fmt.Sprintf("%d %d %q %d", r.Line, r.Micros, r.Values, r.Cost))
			}
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return described, err
}

// A logCase's wanted lines are as readAll writes them; a * stands for any text.
type logCase struct {
	name, text string
	options    Options
	want       []string
}

func runLogCases(t *testing.T, cases []logCase) {
	t.Helper()
	matches := func(got, want string) bool {
		parts := strings.Split(want, "*")
		rest, ok := strings.CutPrefix(got, parts[0])
		for _, part := range parts[1:] {
			if ok {
				_, rest, ok = strings.Cut(rest, part)
			}
		}
		return ok && (rest == "" || strings.HasSuffix(want, "*"))
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if got := readAll(strings.NewReader(c.text), c.options); !slices.EqualFunc(got, c.want, matches) {
				t.Errorf("got\n%.2000s\nwant\n%s", strings.Join(got, "\n"), strings.Join(c.want, "\n"))
			}
		})
	}
}

func lines(each ...string) []string { return each }

func zipped(text string) string {
	var buffer bytes.Buffer
	w := gzip.NewWriter(&buffer)
	w.Name = "log.csv"
	fmt.Fprint(w, text)
	w.Close()
	return buffer.String()
}

func TestEncodingsAndLineEnds(t *testing.T) {
	const clean = "time,user\n1,zoë\n\n2,\"a\nb\"\n3,c\n"
	utf16 := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	var cases []logCase
	for name, text := range map[string]string{
		"clean":             clean,
		"no last line end":  strings.TrimSuffix(clean, "\n"),
		"CRLF":              strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-8 mark":        byteOrderMark + clean,
		"UTF-16LE":          utf16(unicode.LittleEndian),
		"UTF-16BE":          utf16(unicode.BigEndian),
		"gzip":              zipped(clean),
		"gzip of UTF-16":    zipped(utf16(unicode.LittleEndian)),
		"gzip, two members": zipped(clean[:13]) + zipped(clean[13:]),
	} {
		cases = append(cases, logCase{name, text, fields("user"), lines(`2 1000000 ["zoë"] 1`, `4 2000000 ["a\nb"] 1`, `6 3000000 ["c"] 1`)})
	}
	runLogCases(t, append(cases,
		logCase{"other encodings keep their bytes", "time,user\n1,\xe9\n", fields("user"), lines(`2 1000000 ["\xe9"] 1`)},
		logCase{"empty", "", fields("user"), nil},
		logCase{"blank", " \n\t\n\n", fields("user"), nil},
		logCase{"only colour codes", "\x1b[0m\n\x1b[0m", fields("user"), nil},
		logCase{"many blank lines first", strings.Repeat(" \n", 200_000) + "time\n1\n", fields(), lines(`200002 1000000 [] 1`)},
		logCase{"UTF-16 without a mark", utf16(unicode.LittleEndian)[2:], fields("user"), lines("failed: line 1: this is not UTF-8 text*")},
		logCase{"binary", "PK\x03\x04\x00\x00", fields("user"), lines("failed: line 1: this is not UTF-8 text*")},
	))
}

func TestGzipCutAnywhereFails(t *testing.T) {
	first := zipped("time\n1\n")
	whole := first + zipped("2\n")
	for size := len(gzipMagic); size < len(whole); size++ {
		got := strings.Join(readAll(strings.NewReader(whole[:size]), Options{}), "\n")
		if size != len(first) && !strings.Contains(got, "failed: the gzip data is cut off") {
			t.Errorf("%d of %d bytes: got %q", size, len(whole), got)
		}
	}
}

func TestRecordsAcrossBlocks(t *testing.T) {
	text := []byte("time,user\r\n")
	var want []string
	for i := range testkit.Size(20_000, 60_000) {
		text = fmt.Appendf(text, "%d,\"u\r\n%d\"\r\n", i, i)
		want = append(want, fmt.Sprintf(`%d %d ["u\n%d"] 1`, 2+2*i, int64(i)*1e6, i))
	}
	// Each shift moves the ends of the reads to another place in a row.
	for shift := range 6 {
		shifted := append(bytes.Repeat([]byte{' '}, shift), text...)
		if got := readAll(iotest.HalfReader(bytes.NewReader(shifted)), fields("user")); !slices.Equal(got, want) {
			t.Errorf("shift %d: the %d records differ from the %d written", shift, len(got), len(want))
		}
	}
}

func TestLongLines(t *testing.T) {
	row := func(size int) string { return "1," + strings.Repeat("x", size-2) + "\n" }
	runLogCases(t, []logCase{
		{"at the limit", "time,note\n" + row(maxRecordBytes), fields(), lines("2 1000000 [] 1")},
		{"over it", "time,note\n" + row(maxRecordBytes+1) + "2,x\n", fields(), lines("2: *1 MiB", "3 2000000 [] 1")},
		{"far over it", "time,note\n" + row(5*maxRecordBytes) + "2,x\n", fields(), lines("2: *1 MiB", "3 2000000 [] 1")},
		{"first", row(2*maxRecordBytes) + `{"time":2}`, fields(), lines("1: *1 MiB", "2 2000000 [] 1")},
		{"last", "time\n" + strings.Repeat("x", 2*maxRecordBytes), fields(), lines("2: *1 MiB")},
	})
}

func TestOpenQuoteSpoilsOneLineOfALargeLog(t *testing.T) {
	const rows = 220_000 // over 1 MiB, the most that a quote may hold together
	got := readAll(strings.NewReader("time,note\n1,\"oops\n"+strings.Repeat("2,ok\n", rows)+"3,\"a\nb\"\n"), fields("note"))
	if len(got) != rows+2 || !strings.HasPrefix(got[0], "2: a quote opens") || got[rows+1] != fmt.Sprintf(`%d 3000000 ["a\nb"] 1`, rows+3) {
		t.Errorf("got %d records, from %q to %q", len(got), got[0], got[len(got)-1])
	}
}

func TestReadErrorsSurface(t *testing.T) {
	src := io.MultiReader(strings.NewReader("time\n1\n"), iotest.ErrReader(errors.New("disk on fire")))
	if got := readAll(src, Options{}); !slices.Equal(got, lines("failed: disk on fire")) {
		t.Errorf("got %q", got)
	}
}

func TestParsingDoesNotAllocate(t *testing.T) {
	for _, text := range []string{
		"time,ip\n2024-03-01T09:30:00.5+01:00,\"192.0.2.1\"\n1709285400.25,192.0.2.1\n",
		`{"ts":1709285400.25,"tags":[1,"a"],"ip":"192.0.2.1"}`,
		`192.0.2.1 - - [01/Mar/2024:09:30:00 +0000] "GET / HTTP/1.1" 200 5`,
		`time=2024-03-01T09:30:00Z msg="a b" ip=192.0.2.1`,
		envoyLine, haproxyLine, balancerLine,
	} {
		set, _ := NewSet(fields("ip"))
		reader, err := set.Open(strings.NewReader(text))
		var block Block
		if err != nil || reader.Next(&block) != nil {
			t.Fatalf("cannot read %q", text)
		}
		p, record := block.parser, Record{Line: 9}
		for line := range strings.SplitSeq(strings.TrimSpace(strings.TrimPrefix(text, "time,ip\n")), "\n") {
			n := testing.AllocsPerRun(10, func() { err = p.parse(line, "", &record) })
			if n > 0 || err != nil {
				t.Errorf("%s: %v allocations, error %v", line, n, err)
			}
		}
	}
}

// FuzzReader checks that no input panics, and that line ends do not matter.
func FuzzReader(f *testing.F) {
	f.Add("Title\nsep=;\nTime;IP;n\n1,5;\"a\n\"\"b\";2\n;;\n")
	f.Add(`{"ts":1e3,"ip":"\u00e9","n":1}` + "\n{")
	f.Add(`h:80 [::1] - a b [01/Mar/2024:09:30:00 +0000] "GET /?\" HTTP/1.1" 200 5 "-" "x`)
	f.Fuzz(func(t *testing.T, text string) {
		options := Options{Fields: []Field{{Name: "ip"}, {Name: "user_agent", Optional: true}}}
		got := readAll(strings.NewReader(text), options)
		mayBeUTF16 := text != "" && text[0] >= 0xfe
		if mayBeUTF16 || strings.Contains(text, "\r") || strings.HasPrefix(text, gzipMagic) {
			return
		}
		if crlf := readAll(strings.NewReader(strings.ReplaceAll(text, "\n", "\r\n")), options); !slices.Equal(got, crlf) {
			t.Errorf("with LF %q, with CRLF %q", got, crlf)
		}
	})
}
