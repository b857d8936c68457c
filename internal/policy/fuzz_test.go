package policy

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/rollcap/rollcap"
)

func checkPrintable(t *testing.T, err error) {
	t.Helper()
	if strings.ContainsAny(err.Error(), "\x1b\r\n") {
		t.Fatalf("error %q is not safe to print", err)
	}
}

// checkUsable puts a request with one value in every field to a real limiter.
func checkUsable(t *testing.T, p *Policy, text string) {
	t.Helper()
	limiter, err := rollcap.New(p.LimiterRules()...)
	if err != nil {
		t.Fatal(err)
	}
	defer limiter.Close()
	var values Values
	for _, field := range p.Inputs() {
		values = append(values, Value{field.Name, text})
	}
	checks, err := p.AppendChecks(nil, values, 1)
	if errors.Is(err, rollcap.ErrInvalid) {
		return
	}
	if err := errors.Join(err, limiter.Do(t.Context(), rollcap.Request{Checks: checks}, new(rollcap.Result))); err != nil {
		t.Fatal(err)
	}
}

// Whatever loads suits a limiter, and whatever does not has a line.
func FuzzDecodeFile(f *testing.F) {
	f.Add([]byte(sample), "10.0.0.1")
	f.Add([]byte(withRules("{limit: 1,000, window: 1s}")), "")
	f.Add([]byte(ruleWith("[a, b]", "cost: n", "shadow: true", "when: {a: [0, x]}", "overrides: {[0, 0]: blocked, 1 + 1: unlimited}")), "0")
	f.Fuzz(func(t *testing.T, data []byte, value string) {
		file, err := decodeFile("file", data)
		if err != nil {
			if mistake, ok := errors.AsType[*lineError](err); !ok || mistake.line < 1 {
				t.Fatalf("error %q has no line", err)
			}
			checkPrintable(t, err)
			return
		}
		for _, p := range file.Policies {
			checkUsable(t, p, value)
		}
	})
}

func FuzzParseRules(f *testing.F) {
	f.Add("r:account+ip=5/15m", "1_000/day", "10.0.0.1")
	f.Add("email=0/1.5h", "a=b=3/h", "Kai+x@mail.test")
	f.Fuzz(func(t *testing.T, first, second, value string) {
		p, err := ParseRules([]string{first, second})
		if err != nil {
			checkPrintable(t, err)
		} else {
			checkUsable(t, p, value)
		}
	})
}

// A window survives formatting, and means what it does to Go.
func FuzzParseWindow(f *testing.F) {
	for _, seed := range []string{"1d12h", "1.5h", "15 min", ".5s1000us", "day"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		window, err := parseWindow(text)
		if err != nil {
			checkPrintable(t, err)
			return
		}
		back, err := parseWindow(FormatWindow(window))
		if back != window {
			t.Errorf("%q is %v, and comes back as %v, %v", text, window, back, err)
		}
		// Go rounds each term by itself.
		theirs, err := time.ParseDuration(text)
		if err == nil && (theirs-window).Abs() > 2*time.Microsecond {
			t.Errorf("%q is %v, and to Go %v", text, window, theirs)
		}
	})
}

func FuzzParseField(f *testing.F) {
	for _, seed := range []string{"client=ip/64", " a = PATH ", "a=b=ip/129", "=text", "a=ip/24/48", "a=ip/32/8", "a=phone/gb"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		field, err := ParseField(text)
		if err != nil {
			return
		}
		spelled := field.Name + "=" + field.KindText()
		again, err := ParseField(spelled)
		if again != field || err != nil {
			t.Errorf("%q is %+v, but %q is %+v, error %v", text, field, spelled, again, err)
		}
	})
}

// FuzzPunctuationBoundsTheValues checks that no text hides values from countPunctuation.
func FuzzPunctuationBoundsTheValues(f *testing.F) {
	for _, seed := range []string{sample, "[\"a #\", b, c, d, e, f, g, h, i, j, k]", "[a, #\u2028b, c, d, e, f, g, h, i, j, k]", "? a\n: |\n  # b\nc: {d, e}"} {
		f.Add([]byte(seed))
	}
	var count func(n *yaml.Node) int
	count = func(n *yaml.Node) int {
		values := 1
		for _, child := range n.Content {
			values += count(child)
		}
		return values
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var document yaml.Node
		err := yaml.NewDecoder(bytes.NewReader(data)).Decode(&document)
		if err != nil || !utf8.Valid(data) {
			return
		}
		// A colon can make a mapping, a key and a value.
		values, punctuation := count(&document), countPunctuation(data)
		if values > 3*punctuation+2 {
			t.Errorf("%q has %d values, but its punctuation counts as %d", data, values, punctuation)
		}
	})
}
