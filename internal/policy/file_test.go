package policy

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/rollcap/rollcap"
)

const sample = `# Café
policies:
  password-reset:
    rules:
      - &address {key: ip, limit: 20, window: 1h}
      - {key: email, limit: 3, window: 1h}
  login:
    fields:
      client: ip/64
      email: text
    rules:
      - {name: source, key: [account, client], limit: 5, window: 15m}
      - key: email
        limit: "0"
        window: 1d
        optional: true
      - {limit: 10_000, window: 1s}
      - *address
`

func load(t *testing.T, text string) (*File, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "p.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func TestLoadAsPeopleSaveIt(t *testing.T) {
	optional := ruleOf("email", 0, day, Field{Name: "email", Kind: Text})
	optional.Optional = true
	want := []*Policy{
		{Name: "password-reset", Rules: []Rule{ruleOf("ip", 20, time.Hour, ipField), ruleOf("email", 3, time.Hour, emailField)}},
		{Name: "login", Rules: []Rule{
			ruleOf("source", 5, 15*time.Minute, accountField, Field{Name: "client", Kind: IP, IPv6Prefix: 64}),
			optional,
			ruleOf("all", 10_000, time.Second),
			ruleOf("ip", 20, time.Hour, ipField),
		}},
	}
	same := func(a, b *Policy) bool { return a.Name == b.Name && reflect.DeepEqual(a.Rules, b.Rules) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":            sample,
		"byte-order mark":  "\ufeff" + sample,
		"CRLF":             strings.ReplaceAll(sample, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(sample, "\n", "\r"),
		"UTF-16":           utf16,
		"Latin-1 comment":  strings.ReplaceAll(sample, "é", "\xe9"),
		"trailing space":   strings.ReplaceAll(sample, "\n", " \n\n"),
		"no final newline": strings.TrimSpace(sample),
		"document markers": "---\n" + sample + "---\n",
	} {
		file, err := load(t, text)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if !slices.EqualFunc(file.Policies, want, same) {
			t.Errorf("%s: got %+v and %+v", name, file.Policies[0], file.Policies[1:])
		}
	}
}

// withRules returns a file whose first rule is on line 4.
func withRules(rules ...string) string {
	return "policies:\n  p:\n    rules:\n      - " + strings.Join(rules, "\n      - ") + "\n"
}

// ruleWith returns a file with a rule of 5 a second, whose further lines start
// on line 7.
func ruleWith(key string, lines ...string) string {
	return withRules(strings.Join(append([]string{"key: " + key, "limit: 5", "window: 1s"}, lines...), "\n        "))
}

func TestLoadExplainsEachMistake(t *testing.T) {
	const good = "{key: ip, limit: 1, window: 1s}"
	var tooMany []string
	for i := range rollcap.MaxRules + 1 {
		tooMany = append(tooMany, fmt.Sprintf("{key: f%d, limit: 1, window: 1s}", i))
	}
	for _, c := range []struct {
		text string
		line int
		want string
	}{
		{"", 1, `empty: start it with "policies:"`},
		{"# nothing\n---\n", 1, "empty"},
		{"{}", 1, "no policies"},
		{"time,ip\n1,2", 1, `want "policies:" at the top`},
		{"\npolicy:\n  p: {}", 2, `unknown key "policy": want one of "policies"`},
		{"policies:", 1, "found no value: want policies by name"},
		{"policies: {}", 1, "no policies"},
		{"policies:\n  - p", 2, "found a list: want policies by name"},
		{"policies:\n  p:\n    - " + good, 3, `found a list: want "rules:"`},
		{"policies:\n  p:\n    rules: []", 2, `policy "p" has no rules`},
		{"policies:\n  p:\n    rules: " + good, 3, "found a mapping: want a list of rules"},
		{"policies:\n  \"\\e[1m\": {}", 2, `policy name "\x1b[1m" has an invisible`},
		{"policies:\n  caf\xe9: {}", 2, "in UTF-8"},
		{"policies:\r\n  p:\r\n    \x00", 3, "remove the character"},
		{"policies:\n\tp: {}", 2, "tab: use spaces"},
		{"policies:\n  p:\n    rules:\n  \t- " + good, 4, "tab: use spaces"},
		{withRules("key: ip\n\tlimit: 1"), 5, "tab: use spaces"},
		{withRules("{key: ip, limit: 1", good), 5, "brackets and quotes from line 4 to here"},
		{withRules("key: ip\n         limit: 1"), 5, "check the indentation"},
		{withRules("key:\u00a0ip\n        limit: 1"), 4, "no-break space"},
		{"```yaml\n" + withRules(good) + "```\n", 1, "Markdown fence"},
		{withRules("*missing"), 4, "unknown anchor"},
		{withRules(good) + "---\n" + withRules(good), 5, "a second YAML document"},
		{withRules(good) + "  p: {}", 5, `"p" is already given on line 2`},
		{withRules("email=3/1h"), 4, "want a rule, such as {key"},
		{withRules("limit: 1\n        limit: 2"), 5, `"limit" is already given on line 4`},
		{withRules("limit: 1\n        windw: 1s"), 5, `unknown key "windw": want one of "name", "key", "limit", "window", "cost"`},
		{withRules(good, "{key: user, window: 1s}"), 5, "has no limit: add one"},
		{withRules("{limit: 1}"), 4, "has no window: add one"},
		{withRules("{limit: , window: 1s}"), 4, "found no value: want a limit"},
		{withRules("{limit: null, window: 1s}"), 4, "found no value: want a limit"},
		{withRules("{limit: [1], window: 1s}"), 4, "found a list: want a limit"},
		{withRules("{limit: 010, window: 1s}"), 4, "remove the leading zero"},
		{withRules("{limit: 1.5, window: 1s}"), 4, "want a whole number"},
		{withRules("{limit: 1.000, window: 1s}"), 4, "want a whole number"},
		{withRules("{limit: 0x10, window: 1s}"), 4, "want a whole number"},
		{withRules("{limit: 1,000, window: 1s}"), 4, "write numbers without commas"},
		{withRules("{limit: 1,000,000, window: 1s}"), 4, "write numbers without commas"},
		{withRules("window: 1s\n        limit: 1,000"), 5, "want a whole number"},
		{withRules("{limit: 1000000001, window: 1s}"), 4, "want 0 to 1000000000"},
		{withRules("{limit:1, window: 1s}"), 4, "put a space after the colon"},
		{withRules("{limit: !env MAX, window: 1s}"), 4, `tag "!env" is not supported`},
		{withRules("limit: 1\n        window: 60"), 5, "needs a unit: write 60s"},
		{withRules("{limit: 1, window: 400d}"), 4, "want 1ms to 366d"},
		{withRules("{key: , limit: 1, window: 1s}"), 4, "found no value: want a field"},
		{withRules("{key: [], limit: 1, window: 1s}"), 4, "the key is empty"},
		{withRules("{key: '', limit: 1, window: 1s}"), 4, "field name is empty"},
		{withRules("{key: ' ip', limit: 1, window: 1s}"), 4, "ends with a space"},
		{withRules("{key: account+ip, limit: 1, window: 1s}"), 4, "as a list"},
		{withRules("{key: account, ip, limit: 1, window: 1s}"), 4, "lists in [ ]"},
		{withRules("{key: [ip, ip], limit: 1, window: 1s}"), 4, "in the key twice"},
		{withRules("{key: &loop [*loop], limit: 1, window: 1s}"), 4, "found a list: want a field"},
		{withRules("{name: '', limit: 1, window: 1s}"), 4, "rule name is empty"},
		{withRules("{key: a, limit: 1, window: 1s, optional: maybe}"), 4, "want true or false"},
		{withRules("{key: a, limit: 1, window: 1s, optional}"), 4, "want true or false"},
		{withRules("{limit: 1, window: 1s, optional: true}"), 4, "never skipped"},
		{withRules(good, good), 5, `two rules are named "ip": give one a name of its own, as in "name: burst"`},
		{withRules("&r "+good, "*r"), 5, "two rules are named"},
		{withRules("&r "+good, "{<<: *r, name: x}"), 5, "merge key"},
		{withRules(tooMany...), 260, "at most 256 rules"},
		{withRules(good) + "    fields: {ip: address}", 5, "want text, email, ip"},
		{withRules(good) + "    fields: {client: ip}", 5, `no rule's key or condition has field "client"`},
		{withRules(good) + "    fields: {ip: ip, IP: text}", 5, "already has a kind"},
		{withRules(good) + "    on_store_failure: open", 5, "want refuse, allow or local"},
		{withRules(good) + "    on_store_failure:", 5, "want refuse, allow or local"},
		{withRules("{limit: 1, window: 1s, when: {" + strings.Join(strings.Split("abcdefghijklmnopq", ""), ": x, ") + ": x}}"), 4, "over 16 fields"},
		{"policies:\n  api/v1: {}", 2, "does not suit URLs"},
		{"policies:\n  ..: {}", 2, "does not suit URLs"},
		{withRules("{name: per user, limit: 1, window: 1s}"), 4, "does not suit URLs"},
		{withRules("{name: " + strings.Repeat("n", 65) + ", limit: 1, window: 1s}"), 4, "up to 64"},
		{withRules(good, "{name: IP, limit: 1, window: 1s}"), 5, "differ only in case"},
		{ruleWith("ip", "shadow: maybe"), 7, "want true or false"},
		{ruleWith("ip", "cost: 5"), 7, "want the name of the field"},
		{ruleWith("ip", "cost: [a, b]"), 7, "want the name of the field"},
		{ruleWith("ip", "when:"), 7, "such as {method: POST}"},
		{ruleWith("ip", "when: {}"), 7, `"when" is empty`},
		{ruleWith("ip", "when: method == POST"), 7, "such as {method: POST}"},
		{ruleWith("ip", "when: {method:POST}"), 7, "put a space after each colon"},
		{ruleWith("ip", "when: {method: GET, POST}"), 7, "several values in [ ]"},
		{ruleWith("ip", "when:", "  method: GET, POST"), 8, "as a list"},
		{ruleWith("ip", "when: {method: []}"), 7, "would never apply"},
		{ruleWith("ip", "when: {plan: ''}"), 7, "counts as missing"},
		{ruleWith("ip", "when: {plan: {is: null}}"), 7, `"null" in quotes`},
		{ruleWith("ip", "when: {plan: {not: free}}"), 7, "found a mapping"},
		{ruleWith("ip", "when: {plan: a, Plan: b}"), 7, "already has a condition"},
		{ruleWith("ip", "when:", "  ip:", "    - 10.0.0.1", "    - office"), 10, "not an IP address"},
		{withRules("{limit: 1, window: 1s, overrides: {all: 5}}"), 4, "no keys to override"},
		{ruleWith("user", "overrides:", "  - kai: 5"), 8, `without "- "`},
		{ruleWith("user", "overrides:", "  kai:"), 8, "has no limit"},
		{ruleWith("user", "overrides:", "  kai: none"), 8, "unlimited or blocked"},
		{ruleWith("user", "overrides:", "  kai: -1"), 8, "unlimited or blocked"},
		{ruleWith("user", "overrides:", "  kai: 5/1h"), 8, "write only the limit"},
		{ruleWith("user", "overrides:", "  kai: 010"), 8, "leading zero"},
		{ruleWith("user", "overrides:", "  <<: {kai: 5}"), 8, "merge key"},
		{ruleWith("user", "overrides:", "  kai: 1", "  'kai': 2"), 9, "as the one on line 8"},
		{ruleWith("user", "overrides:", "  [kai, mira]: 1"), 8, "one value for each field, as [user]"},
		{ruleWith("email", "overrides:", "  kai: 1"), 8, "not an email address"},
		{ruleWith("email", "overrides:", "  kai@mail.test: 1", "  Kai+x@mail.test: 1"), 9, `same key, "kai@mail.test", as the one on line 8`},
		{ruleWith("[user, ip]", "overrides:", "  kai: 1"), 8, "as [user, ip]"},
		{ruleWith("[user, ip]", "overrides:", "  kai + 10.0.0.1: 1", "  [kai, '::ffff:10.0.0.1']: 1"), 9, "same key"},
		{withRules("{limit: 1, window: 1s}") + "    fields: {ip: ip}", 5, "no rule has a key"},
	} {
		_, err := load(t, c.text)
		wantError(t, c.text, err, fmt.Sprintf("p.yaml:%d: ", c.line))
		wantError(t, c.text, err, c.want)
	}
}

func TestLoadBoundsItsWork(t *testing.T) {
	padded := sample + strings.Repeat("#", maxFileBytes-len(sample))
	if _, err := load(t, padded); err != nil {
		t.Errorf("a file of the largest size: %v", err)
	}
	_, err := load(t, padded+"#")
	wantError(t, "a byte more", err, "over 1 MiB")

	var bomb strings.Builder
	bomb.WriteString("policies:\n  p: &p {rules: [{key: " + strings.Repeat("n", 50_000) + ", limit: 1, window: 1s}]}\n")
	for i := range 1000 {
		fmt.Fprintf(&bomb, "  p%d: *p\n", i)
	}
	_, err = load(t, bomb.String())
	wantError(t, "aliases", err, "aliases expand the file")
}

func TestPunctuationIsCountedAndMostTextIsNot(t *testing.T) {
	for text, want := range map[string]int{
		"- {key: [a, b], limit: 3}": 9,
		`{"a":1,'b':&c *d}`:         9,
		"{a:,b:}":                   5,
		"? a\n: |\n  b":             3,
		"550e8400-e29b-41d4: 2001:db8:0:1 kai's a#b": 1,
		"-------- ########":                          2,
		"a: 1 # b, c: [d]\n# - {e: f}\rg: 2":         4,
		`["a #", b, c]`:                              7,
		"['a\n#, b', c]":                             5,
		"[a, #\u2028b, #\u0085c, #\u2029d, e]":       9,
		"[a#, b]":                                    3,
	} {
		got := countPunctuation([]byte(text))
		if got != want {
			t.Errorf("%q counts as %d, want %d", text, got, want)
		}
	}
	padded := sample + strings.Repeat("\n# a, b: c", maxPunctuation-countPunctuation([]byte(sample)))
	if _, err := load(t, padded); err != nil {
		t.Errorf("a file with the most punctuation: %v", err)
	}
	_, err := load(t, padded+"\n#")
	wantError(t, "one comment more", err, "has 50001 colons")
}

func TestLoadMissingFile(t *testing.T) {
	if _, err := Load(filepath.Join(t.TempDir(), "absent.yaml")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v, want fs.ErrNotExist", err)
	}
}

func TestSelect(t *testing.T) {
	several, err := load(t, sample)
	if err != nil {
		t.Fatal(err)
	}
	policy, err := several.Select("login")
	if err != nil || policy.Name != "login" {
		t.Errorf("Select(login) = %+v, %v", policy, err)
	}
	_, err = several.Select("")
	wantError(t, "no name", err, `has 2 policies: choose one of "password-reset", "login"`)

	one, err := load(t, withRules("{limit: 1, window: 1s}"))
	if err != nil {
		t.Fatal(err)
	}
	policy, err = one.Select("")
	if err != nil || policy.Name != "p" {
		t.Errorf("the only policy: got %+v, %v", policy, err)
	}
	_, err = one.Select("q")
	wantError(t, "another name", err, `has no policy "q": choose one of "p"`)
}
