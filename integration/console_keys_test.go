//go:build unix

package integration_test

import (
	"fmt"
	"net/http"
	"strings"
)

const unusualKeyPolicies = `
policies:
  json: {rules: [{key: user, limit: 1, window: 1h}]}
  proxy: {rules: [{name: pair, key: [header.x-user, ip], limit: 1, window: 1h}]}
`

// unusualKeys maps keys to how the console spells them.
var unusualKeys = map[string]string{
	`<img src=x onerror=alert(1)></script><!--`: `<img src=x onerror=alert(1)></script><!--`,
	"kai\u202etxt.exe":                          `"kai\u202etxt.exe"`,
	"a\x00b\r\n\x1b[2J":                         `"a\x00b\r\n\x1b[2J"`,
	`"quoted"`:                                  `"\"quoted\""`,
	" padded ":                                  `" padded "`,
	"❤\ufe0f 👩\u200d💻":                          "❤\ufe0f 👩\u200d💻",
	"שלום 123":                                  "שלום 123",
	"z" + strings.Repeat("\u0301", 300):         "z" + strings.Repeat("\u0301", 300),
	strings.Repeat("W", 4096):                   strings.Repeat("W", 4096),
}

func consoleKeepsKeysAsText(s *consoleServer, b browser) {
	const markup = `<img src=x onerror=alert(1)>`
	isShown := func(spelt string) string {
		return fmt.Sprintf(`document.querySelector(".finding .key")?.textContent === %s`, js(spelt))
	}
	for key := range unusualKeys {
		s.expectAllow("json", fieldValues{"user": key}, 200, 429)
	}
	b.awaitText("#recent > button", fmt.Sprintf("Show %d more", len(unusualKeys)-5))
	b.click("#recent > button")
	b.await(countIs("#recent .refusal", len(unusualKeys)))
	b.lookUp(fieldValues{"user": strings.Repeat("W", 4096)}, "Blocked")
	b.checkAppearance("console-unusual")
	b.check(`[...document.querySelectorAll(".refusal, .finding h3, .verdict")].every(e => e.offsetHeight < 160 && e.scrollWidth <= e.clientWidth)`)

	for key, spelt := range unusualKeys {
		b.lookUp(fieldValues{"user": spelt})
		b.await(isShown(spelt))
		b.click("#unblock")
		b.confirm(markup)
		b.check(`!document.querySelector("main img, .key *")`)
		s.expectAllow("json", fieldValues{"user": key}, 200)
	}

	// Only a header can bring bytes that are not UTF-8.
	ask := func(user string, want int) {
		header := http.Header{"X-Rollcap-Token": {consoleClientToken}, "X-Forwarded-For": {"192.0.2.1"}, "X-User": {user}}
		got, _ := s.send(http.MethodPost, "/v1/policies/proxy/auth", nil, header)
		if got != want {
			b.t.Fatalf("%q: status %d, want %d", user, got, want)
		}
	}
	ask("caf\xe8", 204)
	ask("caf\xe9", 204)
	ask("caf\xe9", 429)
	b.choosePolicy("proxy")
	b.click(".refusal")
	b.await(isShown(`"caf\xe9"`))
	b.unblock("rule “pair”")
	ask("caf\xe9", 204)
	ask("caf\xe8", 429)

	b.chooseView("audit")
	b.click("#audit-everywhere")
	b.awaitText(".event", markup)
	b.check(`!document.querySelector("main img")`)
}
