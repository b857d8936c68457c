package policy

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rollcap/rollcap"
)

func oneOf[T any](random *rand.Rand, items ...T) T { return items[random.IntN(len(items))] }

// randomAddress draws from so few addresses that ranges often overlap.
func randomAddress(random *rand.Rand) netip.Addr {
	raw := make([]byte, oneOf(random, 4, 16))
	raw[0] = 32
	for _, i := range []int{1, 3, 7 % len(raw), len(raw) - 1} {
		raw[i] = oneOf[byte](random, 0, 1, 128, 255)
	}
	addr, _ := netip.AddrFromSlice(raw)
	return addr
}

func TestRangesAgainstANaiveMatcher(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		var ranges []netip.Prefix
		var rules, overrides []string
		for range 1 + random.IntN(60) {
			addr := randomAddress(random)
			network := netip.PrefixFrom(addr, random.IntN(addr.BitLen()+1)).Masked()
			if !slices.Contains(ranges, network) {
				rules = append(rules, fmt.Sprintf("{name: r%d, limit: 1, window: 1s, %s: {ip: '%v'}}", len(ranges), []string{"when", "unless"}[len(ranges)%2], network))
				overrides = append(overrides, fmt.Sprintf("'%v': %d", network, len(ranges)))
				ranges = append(ranges, network)
			}
		}
		p := mustPolicy(t, withRules(append(rules, "{key: ip, limit: 1, window: 1s, overrides: {"+strings.Join(overrides, ", ")+"}}")...))
		for range 200 {
			addr := randomAddress(random)
			var want []string
			narrowest := -1
			for i, network := range ranges {
				if network.Contains(addr) == (i%2 == 0) {
					want = append(want, fmt.Sprint("r", i))
				}
				if network.Contains(addr) && (narrowest < 0 || network.Bits() > ranges[narrowest].Bits()) {
					narrowest = i
				}
			}
			text := oneOf(random, addr.String(), netip.AddrPortFrom(addr, 80).String(), netip.AddrFrom16(addr.As16()).String())
			checks, err := p.AppendChecks(nil, Values{{"ip", text}}, 1)
			if err != nil || !slices.Equal(rulesOf(checks), append(want, "ip")) {
				t.Fatalf("seed %d, %s: rules %v, %v; want %v", seed, text, rulesOf(checks), err, want)
			}
			if limit := checks[len(checks)-1].Limit; limit == nil != (narrowest < 0) || limit != nil && *limit != narrowest {
				t.Fatalf("seed %d, %s: the limit is not that of override %d", seed, text, narrowest)
			}
		}
	}
}

func rulesOf(checks []rollcap.Check) (names []string) {
	for _, check := range checks {
		if check.Key != "" {
			names = append(names, check.Rule)
		}
	}
	return names
}

func randomPath(random *rand.Rand, segments ...string) (path string) {
	for range 1 + random.IntN(4) {
		path += "/" + oneOf(random, segments...)
	}
	return path
}

func TestPatternsAgainstANaiveMatcher(t *testing.T) {
	toRegexp := strings.NewReplacer("{x}", "[^/]+", "/*", "(/.*)?")
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		var rules []string
		var naive []*regexp.Regexp
		for i := range 1 + random.IntN(40) {
			pattern := randomPath(random, "a", "B", "ab", "{x}") + oneOf(random, "", "/*")
			rules = append(rules, fmt.Sprintf("{name: r%d, limit: 1, window: 1s, %s: {path: '%s'}}", i, []string{"when", "unless"}[i%2], pattern))
			naive = append(naive, regexp.MustCompile("(?i)^"+toRegexp.Replace(pattern)+"$"))
		}
		p := mustPolicy(t, withRules(rules...)+pathField)
		for range 200 {
			path := randomPath(random, "a", "A", "b", "ab", "c", "é")
			var want []string
			for i := range naive {
				if naive[i].MatchString(path) == (i%2 == 0) {
					want = append(want, fmt.Sprint("r", i))
				}
			}
			target := strings.ReplaceAll(path, "b", oneOf(random, "b", "%62")) + oneOf(random, "", "/", "?q=/a")
			checks, err := p.AppendChecks(nil, Values{{"path", target}}, 1)
			if err != nil || !slices.Equal(rulesOf(checks), want) {
				t.Fatalf("seed %d, %s: rules %v, %v; want %v", seed, target, rulesOf(checks), err, want)
			}
		}
	}
}

var oddSegments = []string{"a", "a", "b", "", ".", "..", "%2e%2e", "a%2Fb", "a;b", ";", `a\b`, "%61", "a%0A", "%00", "a%09"}

// What net/http routes to a pattern meets a "when" on it, and what it routes elsewhere is not exempt.
func TestPatternsAgainstServeMux(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for pattern, route := range map[string]string{"/a/{x}": "/a/{x}", "/{x}/b": "/{x}/b", "/a/{x}/{y}": "/a/{x}/{y}", "/a/b/*": "/a/b/", "/a/b": "/a/b"} {
		mux := http.NewServeMux()
		mux.HandleFunc(route, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
		p := mustPolicy(t, withRules("{name: when, limit: 1, window: 1s, when: {path: '"+pattern+"'}}", "{name: unless, limit: 1, window: 1s, unless: {path: '"+pattern+"'}}")+pathField)
		for range 2000 {
			target, response := randomPath(random, oddSegments...), httptest.NewRecorder()
			mux.ServeHTTP(response, httptest.NewRequest(http.MethodGet, target, nil))
			checks, err := p.AppendChecks(nil, Values{{"path", target}}, 1)
			routed := response.Code == http.StatusNoContent
			elsewhere := response.Code == http.StatusNotFound && !strings.HasSuffix(target, "/") // A final slash is folded away.
			if rules := rulesOf(checks); err != nil || routed && !slices.Contains(rules, "when") || elsewhere && !slices.Contains(rules, "unless") {
				t.Fatalf("%s, %s: status %d, but rules %v, %v", pattern, target, response.Code, rules, err)
			}
		}
	}
}

func TestTheIndexAgreesWithEachRule(t *testing.T) {
	values := map[string][]string{
		"a": {"x", "y", "TRUE"}, "B": {"x", "y", "true"}, "c": {"x"}, "d": {"x"}, "ſ": {"x"}, "path": {"/a", "/a/b"}, "ip": {"10.0.0.1", "10.0.1.1"}, "net": {"10.0.0.9"},
	}
	names := []string{"a", "B", "c", "d", "ſ", "path", "ip", "net"}
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		rules := []string{"{name: last, limit: 1, window: 1s, when: {path: '/{x}/*', net: 10.0.0.0/23}, unless: {to: 10.0.0.2}}"}
		for i := range oneOf(random, 4, 30, rollcap.MaxRules-1) {
			var conditions []string
			for _, at := range random.Perm(len(names))[:1+random.IntN(6)] {
				value := oneOf(random, values[names[at]]...)
				conditions = append(conditions, names[at]+": "+oneOf(random, value, value, "null", "[null, "+value+"]"))
			}
			rules = append(rules, fmt.Sprintf("{name: r%d, key: %s, limit: 1, window: 1s, %s, when: {%s}}",
				i, oneOf(random, "k", "[k, l]"), oneOf(random, "optional: true", "shadow: true", "optional: true, unless: {to: 10.0.0.1}"), strings.Join(conditions, ", ")))
		}
		p := mustPolicy(t, withRules(rules...)+"    fields: {path: path, to: ip, net: {from: ip, kind: ip/24/48}}")
		for range 200 {
			var sent Values
			for range random.IntN(14) {
				name := oneOf(random, append(names, "k", "k", "l", "to")...)
				text := oneOf(random, slices.Concat(values[name], values[name], []string{"", "/b/../a", "10.0.0.1"})...)
				sent = append(sent, Value{oneOf(random, name, strings.ToUpper(name), strings.ToLower(name)), text})
			}
			var want []string
			var wantErr error
			for i := 0; i < len(p.Rules) && wantErr == nil; i++ {
				var claim Claim
				claim, wantErr = p.Rules[i].Claim(sent, 1)
				if claim.Key != "" {
					want = append(want, p.Rules[i].Name)
				}
			}
			checks, err := p.AppendChecks(nil, sent, 1)
			if err == nil != (wantErr == nil) || err == nil && !slices.Equal(rulesOf(checks), want) {
				t.Fatalf("seed %d, %v: rules %v, %v; want %v, %v", seed, sent, rulesOf(checks), err, want, wantErr)
			}
		}
	}
}

func TestTheIndexVisitsOnlyTheRulesThatApply(t *testing.T) {
	for rule, text := range map[string]string{
		"when: {route: rN}": "route=r7", "when: {fN: x, m: x}": "F7=x m=x", "key: fN, optional: true": "f7=x", "when: {ip: 10.N.0.0/16}": "ip=10.7.0.1",
	} {
		var rules []string
		for i := range rollcap.MaxRules {
			rules = append(rules, strings.ReplaceAll("{name: rN, limit: 1, window: 1s, "+rule+"}", "N", fmt.Sprint(i)))
		}
		if got := mustPolicy(t, withRules(rules...)).Candidates(request(text)); got != (set{1 << 7}) {
			t.Errorf("%s: the candidates are %x", rule, got)
		}
	}
}

func FuzzAPlainPathHasOneReading(f *testing.F) {
	for _, seed := range []string{"/", "/A/b.c/?d//", "/a./{b}*:~", "/a/.b", "//"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, target string) {
		plain, ok := plainPath(target)
		if !ok {
			return
		}
		if folded, err := foldAnyPath(target); folded != plain || err != nil {
			t.Errorf("%q is %q, but the long way %q, %v", target, plain, folded, err)
		}
		if sent := sentPath(target); !hasOneReading(sent) || spellReading(sent) != plain {
			t.Errorf("%q is %q, but has another reading", target, plain)
		}
	})
}
