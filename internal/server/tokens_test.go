package server

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

const anaToken, benToken, nextToken = "ana-token-0123456789", "ben-token-0123456789", "next-token-0123456789"

func withTokenFiles(t *testing.T, callers, admins string) Config {
	config, dir := newConfig(t), t.TempDir()
	config.AdminToken, config.TokenFile, config.AdminTokenFile = "", filepath.Join(dir, "callers"), filepath.Join(dir, "admins")
	write(t, config.TokenFile, callers)
	write(t, config.AdminTokenFile, admins)
	return config
}

func (s *site) awaitTokenStatus(path, token string, status int) {
	s.t.Helper()
	eventually(s.t, "the edit", func() bool { return s.get(path, bearer(token)).status == status })
}

func TestOperatorsHaveNamesAndSomeOnlyRead(t *testing.T) {
	s := startDesk(t, withTokenFiles(t, clientToken, "ana "+anaToken+"\nben "+benToken+" read-only\n"))
	block := with(byAccount, `"limit": 0, "for": "1h"`)
	for call, body := range map[string]string{"reset": byAccount, "override": block, "allow": byAccount, "reserve": byAccount, "batch": `{"requests": [{}]}`} {
		s.expect(s.post("api/"+call, body, bearer(benToken)), 403, "read-only")
	}
	s.expect(s.post("api/peek", byAccount, bearer(benToken)), 200, `"remaining":2`)
	s.expect(s.post("api/override", block, bearer(clientToken)), 401)
	s.expect(s.post("api/override", block, bearer(anaToken)), 200)
	for _, path := range []string{"/v1/audit", "/v1/policies/api/overrides"} {
		s.expect(s.get(path, bearer(benToken)), 200, `"by":"ana"`)
		s.expect(s.get(path, bearer(clientToken)), 401)
	}
	s.expect(s.get("/v1/policies/api/refusals", bearer(clientToken)), 401)
	if link := s.ConsoleLink(); strings.Contains(link, "#") {
		t.Errorf("the link %s signs in as one of several people", link)
	}
}

func TestTokensRotateWithoutARestart(t *testing.T) {
	config := withTokenFiles(t, clientToken, "ana "+anaToken)
	s := start(t, config)
	throughProxy := func(token string) int { return s.get("/v1/policies/one/auth", "X-Rollcap-Token: "+token).status }

	write(t, config.TokenFile, clientToken+"\n"+nextToken)
	s.awaitTokenStatus("/metrics", nextToken, 200)
	s.expect(s.get("/metrics", bearer(clientToken)), 200)
	write(t, config.TokenFile, nextToken)
	s.awaitTokenStatus("/metrics", clientToken, 401)
	if old, next := throughProxy(clientToken), throughProxy(nextToken); old != 500 || next != 204 {
		t.Errorf("a proxy gets %d with the old token, and %d with the new", old, next)
	}
	write(t, config.AdminTokenFile, "ben "+benToken)
	s.awaitTokenStatus("/v1/audit", anaToken, 401)
	s.expect(s.get("/v1/audit", bearer(benToken)), 200, "events")

	for text, cause := range map[string]string{"": "the file is empty", benToken: "the admin token too", "app " + anaToken + " read-only": "read-only is for admin tokens"} {
		write(t, config.TokenFile, text)
		s.awaitLog(cause)
		s.expect(s.get("/metrics"), 401)
		s.expect(s.get("/metrics", bearer(nextToken)), 200, "rollcap_tokens_current 0")
	}
	// A mistake in one file does not hold up a revocation in another.
	write(t, config.AdminTokenFile, "ana "+adminToken)
	s.awaitTokenStatus("/v1/audit", benToken, 401)
	write(t, config.TokenFile, nextToken)
	eventually(t, "the mend", func() bool {
		return strings.Contains(s.get("/metrics", bearer(nextToken)).body, "rollcap_tokens_current 1")
	})
	if strings.Contains(s.log.String(), "0123456789") {
		t.Errorf("the log has a token: %s", s.log.String())
	}
}

func TestTheDataFoldersAdminTokenRotatesToo(t *testing.T) {
	config := newConfig(t)
	config.AdminToken = ""
	s := start(t, config)
	first, err := config.Data.AdminToken()
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(config.Data.path(adminTokenFile), []byte(nextToken), 0o600))
	s.awaitTokenStatus("/v1/audit", nextToken, 200)
	s.expect(s.get("/v1/audit", bearer(string(first))), 401)
}

func TestAMistakeInTheFileKeepsNoWithdrawnAdminToken(t *testing.T) {
	const ana, ben, cat = "ana " + anaToken + "\n", "ben " + benToken + "\n", "cat " + nextToken + "\n"
	config := withTokenFiles(t, clientToken, ana+ben+cat)
	s := start(t, config)
	write(t, config.AdminTokenFile, ben+cat+"dan short\n")
	s.awaitTokenStatus("/v1/audit", anaToken, 401)
	write(t, config.AdminTokenFile, "ben "+benToken+" readonly\n"+cat)
	s.awaitTokenStatus("/v1/audit", benToken, 401)
	s.expect(s.get("/v1/audit", bearer(nextToken)), 200)
	write(t, config.AdminTokenFile, "") // the last line is deleted
	s.awaitTokenStatus("/v1/audit", nextToken, 401)
	s.expect(s.get("/v1/audit"), 401)
	write(t, config.AdminTokenFile, ana)
	s.awaitTokenStatus("/v1/audit", anaToken, 200)
}
