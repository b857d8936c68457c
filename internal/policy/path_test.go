package policy

import (
	"errors"
	"net/url"
	"path"
	"strings"
	"testing"

	_ "github.com/rollcap/rollcap/keys/phone"
)

func TestFoldPath(t *testing.T) {
	for want, targets := range map[string][]string{
		"/login": {
			"/login", "/login?a=/../b#c", "//login", "/%6cogin", "/a/../login", "/a/%2e%2E/login", "/../login", "/./login/.", "/LOGIN/",
			"/login;id=1", "/;a/login", "/login;a%2fb", "/login%3Bid", `/\login`, "/%2Flogin", "/log%C4%B1n", "HTTP://site.test:80/login",
			"/login%0a", "/%09login", "/log%0D%0Ain", "/login/%7f", "/login\t", "/login%C2%85",
		},
		"/": {"/", "/?", "/a/..", "https://[::1]?a"}, "*": {"*"}, "/%256cogin": {"/%256cogin"}, "/login%3fa": {"/login%3fa"}, "/a..b/c": {"//a..b/c"},
	} {
		for _, target := range targets {
			got, err := foldPath(target)
			if got != want || err != nil {
				t.Errorf("%q is %q, %v, want %q", target, got, err, want)
			}
		}
	}
	for want, targets := range map[error][]string{
		errBadPath: {"", "?", "login", "http:login", `http://a\b/login`, "/%", "/a;%zz", "/login#a"},
		errAmbiguousPath: {
			"/login%00", "/login/%09/..", "/a/.%0a./login", "/a//../login", "/a%2f../login", "/a%2Fb/../login", `/a\..\login`, "/a/..;/login", "/login;%2f..%2fa", "/a/..%3b/login",
		},
	} {
		for _, target := range targets {
			got, err := foldPath(target)
			if !errors.Is(err, want) {
				t.Errorf("%q is %q, %v, want %v", target, got, err, want)
			}
		}
	}
}

func TestAPathMeetsAConditionIfAnyServerMayReadItSo(t *testing.T) {
	file, err := Parse("file", []byte("policies: {p: {fields: {path: path}, rules: [{limit: 1, window: 1s, when: {path: [/api/login, /100%25]}}]}}"))
	if err != nil {
		t.Fatal(err)
	}
	for want, targets := range map[bool][]string{
		true: {
			"/api/login%0A", "/api%09/login", "/api/log%0ain", "/api/login%0Ax", "/x%0A/api/login", "/api/login\nx", "/api/login%00x",
			"/api/lo%0Agin%00x", "/api/lo%00gin", "/api;%00/login", "/api/login/%09/..", "/api/login/a//..%0Ax", "/api/x//../LOGIN",
			"/api/x%2f..%2flogin", `/api\x\..\login;a`, "/api/login/x%2fy/..", "/x//../100%25", "http://site.test/api/login%00",
		},
		false: {
			"/a%09b", "/a%0Ab", "/a%00", "/a\tb", "/api/login/a%09", "/api/login%09x", "/blog/api/login%0A", "/a?%0A/api/login",
			"/api//../logins", "/login//../api", "/files/a%2F..%2Fb",
		},
	} {
		for _, target := range targets {
			claim, err := file.Policies[0].Rules[0].Claim(Values{{"path", target}}, 1)
			if applies := claim.Key != ""; applies != want || err != nil {
				t.Errorf("%q: applies is %t, with error %v", target, applies, err)
			}
		}
	}
}

// Whatever net/http takes for a path must have the key of that path. A semicolon is
// left out, as it may hide a slash from other servers.
func FuzzFoldPathAgreesWithNetHTTP(f *testing.F) {
	f.Add("/a/./b/../%43?d")
	f.Fuzz(func(t *testing.T, target string) {
		got, err := foldPath(target)
		u, urlErr := url.ParseRequestURI(target)
		if err != nil || urlErr != nil || dropParameters(u.Path) != u.Path {
			return
		}
		want, err := foldPath((&url.URL{Path: path.Clean(u.Path)}).EscapedPath())
		if got != want || err != nil {
			t.Errorf("%q is %q, but its clean form is %q, %v", target, got, want, err)
		}
	})
}

// The console looks a refused key up by its folded values.
func FuzzAFoldedValueFoldsToItself(f *testing.F) {
	for _, seed := range []string{"/%2541%3F%23;a", "[::1]:80", "Site.Test.:443", "head", "Kai+1@Mail.test", "2001:db8::1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		for kind := range kindNames {
			field := Field{Kind: Kind(kind)}
			folded, err := field.fold(value)
			if err == nil {
				again, err := field.fold(folded)
				if again != folded || err != nil {
					t.Errorf("%s %q is %q, and that is %q, %v", field.Kind, value, folded, again, err)
				}
			}
		}
	})
}

func TestAConditionThatCannotHoldIsAMistake(t *testing.T) {
	for value, cause := range map[string]string{"login": "starts with /", "/api*": "a final /*"} {
		_, err := Parse("file", []byte("policies: {p: {fields: {path: path}, rules: [{limit: 1, window: 1s, when: {path: "+value+"}}]}}"))
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: error %v, want one with %q", value, err, cause)
		}
	}
}
