//go:build unix

package server

import (
	"strings"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/sharedtest"
)

func writePolicies(t *testing.T, config Config, text string) {
	t.Helper()
	write(t, config.PolicyFiles[0], text)
}

func loginRules(rules string) string { return "policies: {login: {rules: [" + rules + "]}}" }

func (s *site) awaitLog(text string) {
	s.t.Helper()
	eventually(s.t, text, func() bool { return strings.Contains(s.log.String(), text) })
}

const (
	byEmail  = "{key: email, limit: 1, window: 1h}"
	bySource = "{name: source, key: [email, ip], limit: 1, window: 1h}"
)

func TestARespelledRuleIsRefusedAndItsKeysStayBlocked(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	writePolicies(t, config, loginRules(byEmail+","+bySource))
	s := start(t, config)
	s.expect(s.post("login/allow", kai), 200)
	for cause, rules := range map[string]string{
		"is now spelled":                       "{key: Email, limit: 1, window: 1h}," + bySource,
		"went from [email, ip] to [ip, email]": byEmail + ",{name: source, key: [ip, email], limit: 1, window: 1h}",
	} {
		writePolicies(t, config, loginRules(rules))
		s.awaitLog(cause)
		s.expect(s.post("login/allow", kai), 429, `["email","source"]`)
		s.expect(s.get("/metrics"), 200, "rollcap_policies_current 0")
	}
}

func TestANameRespelledWhileTheServerIsDownStopsTheStart(t *testing.T) {
	t.Parallel()
	restart := func(t *testing.T, before, after Config) {
		writePolicies(t, before, loginRules(byEmail))
		start(t, before).stop()
		writePolicies(t, after, loginRules("{key: EMAIL, limit: 1, window: 1h}"))
		_, err := Open(t.Context(), after)
		expectCause(t, err, `policy "login": rule "email" is now spelled "EMAIL"`)

		writePolicies(t, after, policiesNamed("Login"))
		_, err = Open(t.Context(), after)
		expectCause(t, err, `policy "login" is now spelled "Login"`)

		writePolicies(t, after, loginRules("{name: inbox, key: EMAIL, limit: 1, window: 1h}"))
		start(t, after).awaitLog(`policy=login rule=email cause="the rule was renamed or removed"`)
	}
	t.Run("disk", func(t *testing.T) {
		config := newConfig(t)
		config.Store.URL = disk
		restart(t, config, config)
	})
	sharedtest.Each(t, func(t *testing.T, server sharedtest.Server) { restart(t, configOn(t, server), configOn(t, server)) })
}

func TestARefundSaysWhichRulesItReached(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	writePolicies(t, config, loginRules(byEmail+","+bySource))
	s := start(t, config)
	first, second := s.reserve("login", kai), s.reserve("login", strings.Replace(kai, "kai", "lee", 1))

	writePolicies(t, config, loginRules(byEmail))
	s.awaitLog("rule=source")
	s.expect(s.refund("login", first), 200, `{"refunded":["email"]}`)
	s.expect(s.refund("login", first), 200, `{"refunded":[]}`)

	writePolicies(t, config, loginRules("{name: inbox, key: email, limit: 1, window: 1h}"))
	s.awaitLog("rule=email")
	s.expect(s.refund("login", second), 400, "nothing was changed")
}

func TestARemovedPolicyIsLoggedAndLeavesTheMetrics(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	s := start(t, config)
	s.expect(s.post("reset/allow", kai), 200)
	s.expect(s.get("/metrics"), 200, `rollcap_decision_seconds_count{policy="reset"} 1`)
	writePolicies(t, config, withLimit(1))
	s.awaitLog("policies reloaded")
	s.awaitLog(`policy=reset rule=email cause="the policy was renamed or removed"`)
	if metrics := s.get("/metrics").body; strings.Contains(metrics, `policy="reset"`) {
		t.Errorf("the removed policy is still in:\n%s", metrics)
	}
}

// policiesNamed returns a file with a rule on email in each of the policies.
func policiesNamed(names ...string) string {
	return "policies:\n  " + strings.Join(names, ": {rules: ["+byEmail+"]}\n  ") + ": {rules: [" + byEmail + "]}"
}

func TestARespelledPolicyIsRefusedAndItsKeysStayBlocked(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	writePolicies(t, config, policiesNamed("login"))
	s := start(t, config)
	s.expect(s.post("login/allow", kai), 200)
	writePolicies(t, config, policiesNamed("Login"))
	s.awaitLog(`is now spelled \"Login\"`)
	s.expect(s.post("login/allow", kai), 429)

	// Two policies may still differ only in case, and one of them may go.
	writePolicies(t, config, policiesNamed("login", "Login"))
	eventually(t, "both policies", func() bool { return s.post("Login/peek", kai).status == 200 })
	writePolicies(t, config, policiesNamed("Login"))
	s.awaitLog(`policy=login rule=email cause="the policy was renamed or removed"`)
}

func TestAPolicyRenamedWhileTheServerIsDownIsLogged(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	config.Store.URL = disk
	writePolicies(t, config, policiesNamed("login", "other"))
	start(t, config).stop()
	writePolicies(t, config, policiesNamed("sign-in", "other"))
	for _, want := range []int{1, 0} { // the next start has nothing to tell
		s := start(t, config)
		s.stop()
		log := s.log.String()
		if strings.Count(log, "no longer apply") != want || strings.Count(log, "policy=login rule=email") != want {
			t.Errorf("want %d warnings, of login:\n%s", want, log)
		}
	}
}
