//go:build unix

package server

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func withLimit(limit int) string {
	return fmt.Sprintf("policies: {one: {rules: [{limit: %d, window: 1h}]}}\n", limit)
}

func TestEveryKindOfEditIsFollowedAndKeepsTheCounts(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	path, dir := config.PolicyFiles[0], filepath.Dir(config.PolicyFiles[0])
	s := start(t, config)
	s.expect(s.post("one/allow", `{}`), 200)

	// mount swaps a folder as Kubernetes does for a ConfigMap.
	mount := func(text string) {
		version := t.TempDir()
		write(t, filepath.Join(version, "policies.yaml"), text)
		testkit.Must(t, os.Symlink(version, filepath.Join(dir, "..data_tmp")))
		testkit.Must(t, os.Rename(filepath.Join(dir, "..data_tmp"), filepath.Join(dir, "..data")))
	}
	for i, edit := range []func(text string){
		func(text string) { testkit.Must(t, os.WriteFile(path, []byte(text), 0o600)) },
		func(text string) { write(t, path, text) },
		func(text string) {
			mount(text)
			testkit.Must(t, os.Remove(path))
			testkit.Must(t, os.Symlink("..data/policies.yaml", path))
		},
		mount,
	} {
		limit := 10 + i
		edit(withLimit(limit))
		eventually(t, fmt.Sprint("edit ", i), func() bool {
			return strings.Contains(s.expect(s.post("one/peek", `{}`), 200).body, fmt.Sprintf(`"remaining":%d,`, limit-1))
		})
	}
	s.expect(s.post("game/peek", `{}`), 404)
	s.expect(s.get("/metrics"), 200, `rollcap_allowed_total{policy="one"} 1`)
}

func TestABadEditKeepsTheOldPoliciesAndSaysWhy(t *testing.T) {
	t.Parallel()
	config := newConfig(t)
	s := start(t, config)
	for cause, edit := range map[string]func(){
		"policies.yaml:1": func() { write(t, config.PolicyFiles[0], withLimit(-1)) },
		"no such file":    func() { testkit.Must(t, os.Remove(config.PolicyFiles[0])) },
	} {
		edit()
		eventually(t, cause, func() bool { return strings.Contains(s.log.String(), cause) })
		s.expect(s.post("reset/peek", kai), 200)
		s.expect(s.get("/metrics"), 200, "rollcap_policies_current 0")
	}
	write(t, config.PolicyFiles[0], withLimit(2))
	eventually(t, "the corrected file", func() bool { return strings.Contains(s.get("/metrics").body, "rollcap_policies_current 1") })
	if n := strings.Count(s.log.String(), "keeping the old"); n != 2 {
		t.Errorf("%d complaints, want one for each bad edit:\n%s", n, &s.log)
	}
}
