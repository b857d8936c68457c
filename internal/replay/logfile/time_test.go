package logfile

import (
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/policy/decimal"
)

func TestTimeSpellings(t *testing.T) {
	base := time.Date(2024, 3, 15, 21, 30, 0, 0, time.UTC)
	parser := timeParser{unit: time.Second}
	for text, after := range map[string]time.Duration{
		"2024-03-15T21:30:00Z":                    0,
		"2024-03-15t21:30:00z":                    0,
		"2024-03-15 21:30":                        0,
		"2024/3/15 21:30:00 UTC":                  0,
		"2024-03-15 21:30:00.9799609":             979960 * time.Microsecond,
		"2024-03-15 21:30:00,5":                   500 * time.Millisecond,
		"2024-03-16T03:00:00+05:30":               0,
		"2024-03-15 13:30:00 -0800":               0,
		"2024-03-15 22:30:00+01":                  0,
		"2024-03-15 22:30:00 +0100 CET":           0,
		"2024-03-15T22:30:00+01:00[Europe/Paris]": 0,
		"2024-03-15 23:30 UTC+2":                  0,
		"2024-03-15  9:30:00 PM":                  0,
		"2024-03-15 9:30:00 p.m.":                 0,
		"2024-03-15 17:30 -0400 AMT":              0,
		"2024-03-15 9:30 PM":                      0,
		"2024-03-15 12:30:00\u202fam":             -21 * time.Hour,
		"2024-03-15T21:29:60Z":                    0,
		"2024-03-16":                              150 * time.Minute,
		"20240315T213000Z":                        0,
		"15/Mar/2024:21:30:00 +0000":              0,
		"Fri, 15 Mar 2024 21:30:00 GMT":           0,
		"March 15, 2024, 9:30:00 PM":              0,
		"Fri Mar 15 21:30:00 UTC 2024":            0,
		"3/15/2024 21:30":                         0,
		"15.03.2024 21:30":                        0,
		"03/03/2024 21:30":                        -12 * 24 * time.Hour,
		"1710538200":                              0,
		"1710538200.0000019":                      time.Microsecond,
		"1710538200,250":                          250 * time.Millisecond,
		"1.7105382001e9":                          100 * time.Millisecond,
		"17105382000e-1":                          0,
	} {
		if got, err := parser.parse(text); err != nil || got != base.Add(after).UnixMicro() {
			t.Errorf("%q: got %v, %v; want %v", text, time.UnixMicro(got).UTC(), err, base.Add(after))
		}
	}
}

func TestBadTimes(t *testing.T) {
	parser := timeParser{unit: time.Second}
	for want, texts := range map[string][]string{
		"is ambiguous":   {"01/02/2024", "15/03/24", "1.2.2024 10:00"},
		"zone name":      {"2024-03-15 21:30:00 CST", "Fri, 15 Mar 2024 21:30:00 EST"},
		"--time-unit ms": {"1710538200000"},
		"--time-unit us": {"1710538200000000"},
		"--time-unit ns": {"1710538200000000000"},
		"1970 to 2200":   {"-1", "1969-12-31T23:59:59Z", "2201-01-01", "1e999", "99999999999999999999999"},
		"is not a time": {
			"", "soon", "21:30:00", "2024-02-30", "2024-03-15 24:00", "2024-03-15 21:60", "2024-03-15 21:30:61", "2024-03-15 21:3",
			"2024-03-15 13:00 PM", "2024-03-15 21:30+24:00", "2024-03-15 21:30+530", "2024-03-15 21:30.5", "1,234", "1e", ".",
			"2024-03-15 9:30 +01:00 PM",
		},
	} {
		for _, text := range texts {
			if got, err := parser.parse(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %d, %v; want an error with %q", text, got, err, want)
			}
		}
	}
}

func TestCosts(t *testing.T) {
	const bad = 0
	for text, want := range map[string]int64{
		"1": 1, "4808": 4808, "5.0": 5, "5,00": 5, "1200.000": 1200, "99999999999999999999": math.MaxInt64,
		"0": bad, "-3": bad, "1.5": bad, "1.000": bad, "1,000": bad, "1 000": bad, "n/a": bad, "": bad,
	} {
		if got, err := parseCost(text, true); got != want || (err != nil) != (want == bad) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, want)
		}
	}
	if got, err := parseCost("1.000", false); got != 1 || err != nil {
		t.Errorf("1.000 in JSON: got %d, %v; want 1", got, err)
	}
}

// FuzzTime compares the parser with time.Parse and math/big where they apply.
func FuzzTime(f *testing.F) {
	for _, seed := range []string{"2024-03-15T21:30:00.1234567-07:30", "1710538200.1234567", "17.5e-3", "1/13/2024 9:30 pm GMT+1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := (&timeParser{unit: time.Second}).parse(text)
		if err == nil && !inRange(got) {
			t.Errorf("%q: %d is out of range", text, got)
		}
		// time.Parse lets an offset's hours reach 24 and its minutes 60.
		lenient := strings.HasSuffix(text, ":60") || strings.Contains(text, "+24:") || strings.Contains(text, "-24:")
		if at, bad := time.Parse(time.RFC3339, text); bad == nil && !lenient && inRange(at.UnixMicro()) && (err != nil || got != at.UnixMicro()) {
			t.Errorf("%q: got %d, %v; want %d", text, got, err, at.UnixMicro())
		}
		if _, isNumber := decimal.Parse(text); err == nil && isNumber {
			micros, _ := new(big.Rat).SetString(strings.Replace(text, ",", ".", 1))
			micros.Mul(micros, big.NewRat(1e6, 1))
			if want := new(big.Int).Quo(micros.Num(), micros.Denom()); want.Cmp(big.NewInt(got)) != 0 {
				t.Errorf("%q: got %d, want %d", text, got, want)
			}
		}
	})
}

func TestRepeatedTimes(t *testing.T) {
	options := fields()
	options.Year = 1970
	runLogCases(t, []logCase{
		{"with a year", "time\n1 Jan 1970 00:01\n1 Jan 1970 00:01\n1 Jan 1970 00:61\n1 Jan 1970 00:61\n1 Jan 1970 00:02", fields(),
			lines("2 60000000 [] 1", "3 60000000 [] 1", "4: *not a time*", "5: *not a time*", "6 120000000 [] 1")},
		{"a year apart", "time\nJan 1 00:00\nJun 1 00:00\nNov 1 00:00\nJan 1 00:00", options,
			lines("2 0 [] 1", "3 *", "4 *", "5 31536000000000 [] 1")},
	})
}
