//go:build unix

package integration_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/redistest"
)

const fleetPolicies = `
policies:
  login:
    fields: {account: username}
    rules:
      - {name: source, key: [account, ip], limit: 3, window: 15m, ban: 1h}
      - {key: account, limit: 50, window: 1d}
  api:
    on_store_failure: local
    rules:
      - {key: user, limit: 2, window: 1h}
`

// A fleet is two instances on one store, and a browser that reaches them through a load balancer.
type fleet struct {
	browser
	one, two *consoleServer
}

func startFleet(t *testing.T, b browser, flags ...string) fleet {
	f := fleet{b, startConsoleServer(t, fleetPolicies, flags...), startConsoleServer(t, fleetPolicies, flags...)}
	b.signIn(startBalancer(t, f.one, f.two), anaToken)
	return f
}

func (f fleet) both() []*consoleServer { return []*consoleServer{f.one, f.two} }

func (f fleet) restart() {
	for _, s := range f.both() {
		s.Kill()
		s.start()
	}
}

// refuseOthers has 500 accounts refused, each for a cost that is over the limit.
func (s *consoleServer) refuseOthers() {
	s.t.Helper()
	for i := range 500 {
		body := fmt.Appendf(nil, `{"fields": {"account": "other%d", "ip": "192.0.2.9"}, "cost": 4}`, i)
		status, reply := s.send(http.MethodPost, "/v1/policies/login/allow", body, clientHeader)
		if status != http.StatusTooManyRequests {
			s.t.Fatalf("status %d: %s", status, reply)
		}
	}
}

func consoleAcrossAFleet(t *testing.T, b browser, store string) {
	f := startFleet(t, b, "--store", store, "--secret", "a secret that both instances have")
	f.unblocksByAccountAlone()
	f.ranksRefusals()
	f.overrides()
	f.showsARefusedEdit()
}

func (f fleet) unblocksByAccountAlone() {
	kai, kim := fieldValues{"account": "kai", "ip": "192.0.2.7"}, fieldValues{"account": "kim", "ip": "192.0.2.7"}
	f.one.expectAllow("login", kai, 200, 200, 200, 429)
	f.lookUp(fieldValues{"account": "Kai"}, "Banned for", "account kai with ip 192.0.2.7")
	f.two.awaitRefusal("login", "kai") // It can have come only through the store.

	f.restart()
	for _, s := range f.both() {
		s.write("policies.yaml", strings.Replace(fleetPolicies, "limit: 3", "limit: 2", 1))
	}
	f.lookUp(fieldValues{"account": "kai"}, "Banned for")
	f.one.refuseOthers()
	f.awaitText("#recent .refusal", "other499")
	f.lookUp(fieldValues{"account": "kai"})
	f.await(`/^(Banned|Cannot tell without)/.test(document.querySelector(".verdict")?.textContent)`)

	// This one is locked out without a refusal, so no list has the address.
	f.two.expectAllow("login", kim, 200, 200)
	f.two.awaitPeek("login", kim, false)
	f.lookUp(fieldValues{"account": "kim"}, "Cannot tell without ip")
	f.check(countIs(".verdict.good", 0))

	for _, customer := range []fieldValues{kim, kai} {
		f.one.awaitPeek("login", customer, false)
		f.lookUp(fieldValues{"account": customer["account"]})
		f.unblock("any bans", "account "+customer["account"]+" with any ip")
		f.awaitText(".verdict", "Cannot tell without ip")
		for _, s := range f.both() {
			s.awaitPeek("login", customer, true)
		}
	}
	f.lookUp(kai, "Not blocked")
}

func (f fleet) ranksRefusals() {
	f.choosePolicy("api")
	refused := func(times int) []int { return slices.Repeat([]int{429}, times) }
	for _, user := range []string{"both", "one", "two"} {
		f.one.expectAllow("api", fieldValues{"user": user}, 200, 200)
	}
	f.one.expectAllow("api", fieldValues{"user": "both"}, refused(4)...)
	f.two.expectAllow("api", fieldValues{"user": "both"}, refused(4)...)
	f.one.expectAllow("api", fieldValues{"user": "one"}, refused(6)...)
	f.two.expectAllow("api", fieldValues{"user": "two"}, refused(5)...)
	f.two.refuseOthers() // A busy policy does not empty another's lists.
	rows := func(list string) string {
		return fmt.Sprintf(`[...document.querySelectorAll("#%s .refusal")].map(row => row.textContent.match(/^\w+|\d+ times/g).join(" ")).join(", ")`, list)
	}
	f.await(rows("most") + ` === "both 8 times, one 6 times, two 5 times"`)
	f.await(rows("recent") + `.split(", ").length === 3 && !document.body.textContent.includes("this instance alone")`)
}

func (f fleet) overrides() {
	abuser, customer := fieldValues{"user": "abuser"}, fieldValues{"user": "one"}
	f.chooseView("overrides")
	f.click("#new-override")
	f.fill("#override-fields", abuser)
	f.paste("#override-length", "48") // It reads "2 d" for an hour, where a day reads "1 d" for a minute.
	f.confirm("scraping", "user normally 2 per 1h")

	f.chooseView("lookup")
	f.lookUp(customer, "Blocked")
	f.click("#override")
	f.click("#override-limited")
	f.paste("#override-limit", "100")
	f.checkAppearance("console-override")
	f.confirm("an import")
	f.awaitText(".verdict", "Not blocked", "room for 98 more")

	f.restart()
	for _, s := range f.both() {
		s.awaitPeek("api", abuser, false)
		s.awaitPeek("api", customer, true)
	}
	f.chooseView("overrides")
	f.awaitText(".override", "Block on user abuser for 2 d", "Set by ana", "scraping")
	f.awaitText(".override", "Limit of 100 on user one for 5", "an import")
	f.checkAppearance("console-overrides")
	f.paste("#overrides-search", "IMPORT")
	f.await(countIs(".override", 1))
	f.click(".override button")
	f.confirm("it has finished", "Limit of 100 on user one")

	f.chooseView("lookup")
	f.lookUp(abuser, "Blocked for 2 d", "Set by ana", "scraping")
	f.checkAppearance("console-operator-block")
	f.click("#lift-block")
	f.confirm("a mistake")
	f.awaitText(".verdict", "Not blocked")
	for _, s := range f.both() {
		s.awaitPeek("api", abuser, true)
		s.awaitPeek("api", customer, false)
	}

	f.chooseView("audit")
	f.awaitText(".event:first-child", "ana lifted the override on user abuser", "a mistake")
	f.awaitText(".event", "ana blocked user abuser for 2 d", "scraping")
	f.check(countIs(".event", 4))
	f.click("#audit-everywhere")
	f.awaitText(".event", "ana unblocked account kai", "ticket 4411", "of login")
	f.checkAppearance("console-audit")
}

func (f fleet) showsARefusedEdit() {
	f.two.write("policies.yaml", strings.Replace(fleetPolicies, "window: 1h", "windw: 1h", 1))
	_, port, _ := strings.Cut(f.two.address, ":")
	f.awaitText("#banners", "The old policies still run", port, "policies.yaml", "windw")
	f.awaitPolls("overview", 4) // The other instance's answers do not take it away.
	f.check(countIs("#banners > div", 1))
	f.checkAppearance("console-refused-edit")
	f.two.write("policies.yaml", fleetPolicies)
	f.await(countIs("#banners > div", 0))
}

func consoleInAnOutage(t *testing.T, b browser) {
	redis := redistest.Start(t)
	f := startFleet(t, b, "--store", redis.URL)
	f.choosePolicy("api")
	f.awaitText("#refusals", "this instance alone", "--secret", "This instance has refused nobody")
	f.lookUp(fieldValues{"user": "kai"}, "Not blocked")

	failures := slices.Concat(f.one.failures(), f.two.failures())
	redis.Kill()
	f.awaitText("#banners", "The store is unavailable", "each instance counts this policy’s requests by itself")
	f.awaitText(".verdict", "Cannot tell just now")
	f.checkAppearance("console-outage")
	for _, view := range []string{"overrides", "audit"} {
		f.chooseView(view)
		f.awaitText("#"+view+"-list", "cannot be read just now")
	}
	after := slices.Concat(f.one.failures(), f.two.failures())
	if !slices.Equal(after, failures) {
		t.Errorf("the page's polling has counted as failed requests: %q", after)
	}
	f.chooseView("traffic")
	f.click("#send")
	f.awaitText("#try-result", "Allowed", "this instance judged it alone")

	redis.Restart()
	f.chooseView("lookup")
	f.awaitText(".verdict", "Not blocked")
	f.await(countIs("#banners > div", 0))
}
