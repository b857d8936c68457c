//go:build unix

package integration_test

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
)

func TestConsoleInBrowsers(t *testing.T) {
	t.Parallel()
	examples, err := os.ReadFile("../examples/policies.yaml")
	testkit.Must(t, err)
	inEachBrowser(t, func(t *testing.T, open opener) {
		for _, c := range []struct {
			name, policies string
			test           func(*consoleServer, browser)
		}{
			{"the token", string(examples), consoleGuardsItsToken},
			{"a newcomer by keyboard", string(examples), consoleByKeyboard},
			{"in a hurry on a phone", string(examples), consoleOnAPhone},
			{"a read-only operator", string(examples), consoleOnlyReads},
			{"a wrong clock, a lost reply and a lost server", string(examples), consoleLosesTheServer},
			{"polling and reloads", string(examples), consoleFollowsReloads},
			{"late answers", string(examples), consoleLeavesTheFocusInABox},
			{"costs, debts and bans", costPolicies, consoleExplainsCosts},
			{"plans, ranges and patterns", planPolicies(), consoleExplainsPlans},
			{"unusual keys", unusualKeyPolicies, consoleKeepsKeysAsText},
		} {
			t.Run(c.name, func(t *testing.T) {
				s, b := startConsoleServer(t, c.policies, "--store", "memory"), open(t)
				b.signIn(s.address, anaToken)
				c.test(s, b)
			})
		}
		t.Run("the printed link", func(t *testing.T) { consoleLinkWorksOnce(t, open) })
		t.Run("an outage, without a secret", func(t *testing.T) { consoleInAnOutage(t, open(t)) })
		// This is the longest, and the page is the same on every store, so each browser takes one.
		if strings.HasSuffix(t.Name(), chromiumEngine) {
			t.Run("a fleet on PostgreSQL", func(t *testing.T) { consoleAcrossAFleet(t, open(t), pgtest.Start(t, "fsync=off").URL) })
		} else {
			t.Run("a fleet on Redis", func(t *testing.T) { consoleAcrossAFleet(t, open(t), redistest.Start(t).URL) })
		}
	})
}

var kaiAtHome = fieldValues{"email": "kai@mail.test", "ip": "192.0.2.7"}

func consoleGuardsItsToken(s *consoleServer, b browser) {
	b.check(`localStorage.length === 0 && document.cookie === ""`)
	s.expectAllow("password-reset", kaiAtHome, 200, 200, 200, 429)
	b.load(b.reload)
	b.click(".refusal")
	b.awaitText(".verdict", "Blocked")
	b.check(`performance.getEntries().every(e => !e.name.includes("kai")) && !location.href.includes("kai")`)
	b.check(`performance.getEntriesByType("resource").every(r => r.name.startsWith(location.origin))`)

	b.click("#sign-out")
	b.awaitText("#sign-in", "admin-token", "data folder")
	b.check(`sessionStorage.length === 0 && !document.body.textContent.includes("kai")`)
	b.check(`[...document.querySelectorAll("input")].every(box => !box.value.includes("kai"))`)
	for _, wrong := range []string{consoleClientToken, "tökén✓"} {
		b.await(focusIsOn("#token"))
		b.enterToken(wrong)
		b.awaitText("#token-problem", "does not accept")
		b.check(`sessionStorage.length === 0`)
	}
	b.checkAppearance("console-sign-in")
	b.enterToken(anaToken)
	b.awaitText(".refusal", "kai@mail.test")

	s.write("operators", "trainee "+traineeToken+"\n")
	b.awaitText("#token-problem", "does not accept")
}

func consoleLinkWorksOnce(t *testing.T, open opener) {
	link := printedLink(t, anaToken)
	if strings.Contains(link, anaToken) {
		t.Fatalf("the link %s would put the token in the browser's history", link)
	}
	t.Run("first", func(t *testing.T) {
		b := open(t)
		b.load(b.visiting(link))
		b.awaitText("#policy-name", "default")
		b.check(`location.hash === "#policy=default"`)
		b.load(b.reload)
		b.awaitText("#policy-name", "default")
	})
	t.Run("from the history", func(t *testing.T) {
		b := open(t)
		b.load(b.visiting(link))
		b.awaitText("#token-problem", "works only once")
	})
}

func consoleByKeyboard(s *consoleServer, b browser) {
	b.awaitText("#recent", "Nobody has been refused")
	b.checkAppearance("console-empty")
	b.focus("#policies a")
	b.tabTo(`[data-view="traffic"]`)
	b.press(kb.Enter)
	b.awaitText("#try")
	b.tabTo("#try input")
	b.press(kb.Enter + kb.Enter)
	b.awaitText("#try-result", "Would be allowed", "Room for 3 more")
	b.tabTo("#send")
	for _, answer := range []string{"Room for 2 more", "Room for 1 more", "Room for 0 more", "Refused by rule “email”"} {
		b.press(kb.Enter)
		b.awaitText("#try-result", answer)
	}
	b.await(`document.querySelector(".plot").ariaLabel.includes("3 allowed, 1 refused")`)
	b.checkAppearance("console-traffic")
	b.tabTo("#try-result button")
	b.press(kb.Enter)
	b.await(focusIsOn("#answer"))
	b.awaitText(".verdict", "Blocked for", "email demo@mail.test", "rule “email”")
	b.check(countIs(".entry", 3) + ` && document.getElementById("lookup-status").textContent === "Blocked"`)
	b.awaitText("#recent .refusal", "demo@mail.test", "to wait")
	b.checkAppearance("console-blocked")

	b.tabTo("#unblock")
	b.press(kb.Enter)
	b.await(focusIsOn("#change-reason"))
	b.press(kb.Enter) // There is no reason yet.
	b.press(" " + kb.Enter)
	b.awaitText("#change-problem", "Give a reason")
	b.press(kb.Escape)
	b.await(focusIsOn("#unblock"))
	demo := fieldValues{"email": "demo@mail.test", "ip": "192.0.2.1"}
	s.expectAllow("password-reset", demo, 429)

	b.lookUp(fieldValues{"email": " Demo+x@Mail.test ", "ip": "192.0.2.1"}, "Blocked")
	b.tabTo("#unblock")
	b.press(kb.Enter)
	b.checkAppearance("console-confirm")
	b.confirm("ticket 4411", "email demo@mail.test in rule “email”")
	b.awaitText(".verdict", "Not blocked")
	b.awaitText(".finding", "192.0.2.1", "3 of 20 used")
	b.awaitText("#recent .refusal", "Wait over")
	b.checkAppearance("console-cleared")
	s.expectAllow("password-reset", demo, 200)
	if strings.Contains(s.Output(), "demo") {
		b.t.Errorf("the log has a key:\n%s", s.Output())
	}

	// What was said of the old fields goes with them.
	b.typeInto(`#lookup [data-field="email"]`, "x")
	b.check(countIs(".verdict, .finding, #lookup-done *, #unblock", 0))
	b.lookUp(fieldValues{"email": "no address"})
	b.awaitText("#lookup-problem", `Field "email"`)
	b.typeInto(`#lookup [data-field="email"]`, "x")
	b.check(`document.getElementById("lookup-problem").textContent === ""`)
	b.lookUp(nil)
	b.awaitText("#lookup-problem", "Fill in at least one field")
	b.chooseView("traffic")
	b.click("#peek")
	b.awaitText("#try-result", "Would be")
	b.typeInto("#try input", "0")
	b.check(countIs("#try-result *", 0))
}

func consoleOnAPhone(s *consoleServer, b browser) {
	kai := fieldValues{"account": "kai", "ip": "2001:db8::1"}
	for _, account := range []string{"kai", "kim"} {
		s.expectAllow("login", fieldValues{"account": account, "ip": kai["ip"]}, 200, 200, 200, 200, 200, 429)
	}
	b.resize(phoneWidth, 520)
	b.lookUp(fieldValues{"ip": "2001:db8::2"}, "Cannot tell without email")
	b.choosePolicy("login") // It looks the same address up.
	b.awaitText(".verdict", "Blocked for", "1 more block")
	b.lookUp(fieldValues{"account": "KAI"}, "Blocked for", "account kai with ip 2001:db8::/56")
	b.check(isOnScreen(".verdict") + " && " + isOnScreen("#unblock"))
	b.checkAppearance("console-part")
	b.resize(phoneWidth, 520)
	b.click("#most .refusal")
	b.awaitText(".finding", "2001:db8::/56", "5 of 5 used")
	b.await(isOnScreen(".verdict"))

	b.lookUp(fieldValues{"account": "kai"}, "Blocked for")
	b.doubleClick("#unblock")
	b.awaitText("dialog", "account kai with any ip in rules “source” and “daily”", "account kai in rule “account”")
	b.paste("#change-reason", "ticket 4411")
	b.doubleClick("#change-yes")
	b.awaitText("#lookup-done", "Cleared account kai with any ip")
	b.awaitText(".verdict.warn", "Cannot tell without ip")
	b.await(isOnScreen("#lookup-done"))
	s.expectAllow("login", kai, 200)
	s.expectAllow("login", fieldValues{"account": "kim", "ip": kai["ip"]}, 429)

	b.chooseView("audit")
	b.awaitText(".event", "ana unblocked account kai", "ticket 4411")
	b.check(countIs(".event", 1))
	b.load(b.reload)
	b.awaitText(".event", "ticket 4411")

	b.chooseView("traffic")
	b.doubleClick("#send")
	b.awaitText("#try-result", "Room for 4 more")
	b.await(isOnScreen("#try-result p"))
	b.click("#peek")
	b.awaitText("#try-result", "Would be allowed", "Room for 4 more")

	b.chooseView("overrides")
	b.click("#new-override")
	b.awaitText("dialog", "Override in login")
	b.back()
	b.await(countIs("dialog", 0) + " && " + countIs("#try", 1))
}

func consoleOnlyReads(s *consoleServer, b browser) {
	s.expectAllow("password-reset", kaiAtHome, 200, 200, 200, 429)
	b.lookUp(fieldValues{"ip": "192.0.2.7"})
	b.click("#override")
	b.confirm("a flood")
	b.click("#sign-out")
	b.enterToken(traineeToken)
	b.awaitText("#operator", "trainee", "read-only")

	noChange := countIs(`[aria-haspopup], #send`, 0)
	b.awaitText("#most .refusal", "kai@mail.test")
	b.lookUp(kaiAtHome, "Blocked", "Set by ana", "a flood")
	b.check(noChange)
	b.checkAppearance("console-read-only")
	for view, row := range map[string]string{"overrides": ".override", "audit": ".event"} {
		b.chooseView(view)
		b.awaitText(row, "192.0.2.7", "a flood")
		b.check(noChange)
	}
	b.chooseView("traffic")
	b.click("#peek")
	b.awaitText("#try-result", "Would be allowed")
	b.check(noChange)
}

func consoleLosesTheServer(s *consoleServer, b browser) {
	testkit.Must(b.t, b.tab.preload(`Date = class extends Date { static now() { return 4e12 } constructor(ms = Date.now()) { super(ms) } }`))
	relay := testproc.NewRelay(b.t, s.address)
	relay.LoseReplies(func(sent []byte) bool { return bytes.Contains(sent, []byte(`"clearing"`)) })
	s.expectAllow("password-reset", kaiAtHome, 200, 200, 200, 429)
	b.load(b.visiting("http://" + relay.Address + "/console/"))
	b.enterToken(anaToken)
	b.awaitText("#policy-name")
	b.lookUp(kaiAtHome)
	b.await(`/^Blocked for (5\d.min|1.h)/.test(document.querySelector(".verdict")?.textContent)`)
	b.check(`!document.body.textContent.includes("2096")`)

	b.click("#unblock")
	b.paste("#change-reason", "ticket 4411")
	b.press(kb.Enter)
	b.awaitText("#lookup-done", "may have been made")
	b.awaitText(".verdict", "Not blocked")

	s.Kill()
	b.awaitText("#banners", "not answering")
	b.awaitText(".verdict", "Cannot tell just now")
	b.checkAppearance("console-offline")
	s.start()
	b.awaitText(".verdict", "Not blocked")
	b.await(countIs("#banners *", 0))
}

func consoleFollowsReloads(s *consoleServer, b browser) {
	s.expectAllow("password-reset", kaiAtHome, 200, 200, 200, 429)
	b.awaitText(".refusal", "kai@mail.test")
	b.focus("#lookup-form button")
	b.tabTo(".refusal")
	s.expectAllow("password-reset", fieldValues{"email": "kim@mail.test", "ip": "192.0.2.8"}, 200, 200, 200, 429)
	b.awaitPolls("refusals", 2)
	b.check(`document.activeElement === document.querySelector(".refusal") && document.activeElement.textContent.includes("kai@")`)

	const box = `#lookup [data-field="email"]`
	b.typeInto(box, "kai@ma")
	s.write("policies.yaml", `
policies:
  first: {rules: [{limit: 1, window: 1h}]}
  password-reset: {rules: [{key: device, limit: 9, window: 1h}, {key: email, limit: 4, window: 1h}]}`)
	b.awaitText("#lookup-fields", "device")
	b.awaitText(".refusal", "kim@mail.test", "Wait over")
	b.check(focusIsOn(box))
	b.press("il.test" + kb.Enter)
	b.awaitText(".finding", "kai@mail.test", "3 of 4 used")

	s.expectAllow("first", fieldValues{}, 200)
	s.write("policies.yaml", `policies: {first: {rules: [{limit: 1, window: 1h}]}}`)
	b.awaitText("#banners", "not on this server")
	b.awaitText("#policy-name", "first")
	b.check(countIs(".verdict", 0))
	b.lookUp(nil, "Blocked", "all requests together")
	b.check(countIs("#unblock", 0))
	b.click(".finding > button")
	b.confirm("a test run", "Clear for everyone", "rule “all”")
	s.expectAllow("first", fieldValues{}, 200)
}
