//go:build unix

package integration_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
)

const (
	alertsFile    = "../deploy/monitoring/alerts.yaml"
	dashboardFile = "../deploy/monitoring/dashboard.json"
	scrapeToken   = "token-for-prometheus-0123456789"
)

func textOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	return string(data)
}

func runPromtool(t *testing.T, args ...string) {
	t.Helper()
	promtool := testproc.Find(t, "apt-get install prometheus", "promtool")
	output, err := exec.CommandContext(t.Context(), promtool, args...).CombinedOutput()
	if err != nil {
		t.Errorf("promtool %s: %v\n%s", args, err, output)
	}
}

// fetch returns the body of a reply, which must be a 200.
func fetch(t *testing.T, url, token string) (body string) {
	t.Helper()
	testkit.Eventually(t, url, func() error {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		data, err := io.ReadAll(response.Body)
		body = string(data)
		if response.StatusCode != http.StatusOK {
			return errors.New(response.Status + ": " + body)
		}
		return err
	})
	return body
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	runPromtool(t, "check", "rules", alertsFile)
	runPromtool(t, "test", "rules", "testdata/alerts_test.yaml")
}

func TestEveryAlertHasASectionInTheRunbook(t *testing.T) {
	names := func(pattern, path string) string {
		return fmt.Sprint(regexp.MustCompile(pattern).FindAllString(textOf(t, path), -1))
	}
	alerts := strings.ReplaceAll(names(`alert: \w+`, alertsFile), "alert: ", "")
	sections := strings.ReplaceAll(names(`## \w+`, "../docs/guides/runbook.md"), "## ", "")
	if alerts != sections {
		t.Errorf("the alerts are %s, and the sections %s", alerts, sections)
	}
}

func TestTheDashboardsQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	testkit.Must(t, json.Unmarshal([]byte(textOf(t, dashboardFile)), &dashboard))
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: query%d_%d, expr: %q}\n", i, j, strings.ReplaceAll(target.Expr, "$__rate_interval", "5m"))
		}
	}
	if !strings.Contains(rules, "rollcap_") {
		t.Fatal("the dashboard has no query")
	}
	path := filepath.Join(t.TempDir(), "rules.yaml")
	testkit.Must(t, os.WriteFile(path, []byte(rules), 0o600))
	runPromtool(t, "check", "rules", path)
}

func TestAlertsAndTheDashboardUseOnlyLiveMetrics(t *testing.T) {
	address := testproc.Address(testproc.FreePort(t))
	testproc.Start(t, exec.CommandContext(t.Context(), buildProgram(t, "../cmd/rollcap"), "serve", "--listen", address,
		"--config", "../examples/policies.yaml", "--data", t.TempDir(), "--token", scrapeToken))
	metrics := fetch(t, "http://"+address+"/metrics", scrapeToken)
	for _, path := range []string{alertsFile, dashboardFile} {
		for _, name := range regexp.MustCompile(`rollcap_\w+`).FindAllString(textOf(t, path), -1) {
			if !regexp.MustCompile(`(?m)^` + name + `[ {]`).MatchString(metrics) {
				t.Errorf("%s uses %s, which /metrics lacks", path, name)
			}
		}
	}
}

// The test runs the container's own command, on files laid out as its volumes are.
func TestTheKubernetesContainerBecomesReadyAndStaysSoInAnOutage(t *testing.T) {
	type probe struct {
		HTTPGet struct{ Path string } `yaml:"httpGet"`
	}
	type container struct {
		Args      []string
		Startup   probe `yaml:"startupProbe"`
		Liveness  probe `yaml:"livenessProbe"`
		Readiness probe `yaml:"readinessProbe"`
	}
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []container }
			}
		}
	}
	first, _, _ := strings.Cut(textOf(t, "../deploy/kubernetes/rollcap.yaml"), "\n---\n")
	testkit.Must(t, yaml.Unmarshal([]byte(first), &deployment))
	c := deployment.Spec.Template.Spec.Containers[0]

	root, address, redis := t.TempDir(), testproc.Address(testproc.FreePort(t)), redistest.Start(t)
	for name, text := range map[string]string{
		"policies/policies.yaml": textOf(t, "../examples/policies.yaml"),
		"secret/store":           redis.URL,
		"secret/secret":          "a-secret-for-digests-0123456789",
		"secret/tokens":          "app token-for-the-app-0123456789\nprometheus " + scrapeToken,
		"secret/admin-tokens":    "admin token-for-the-admin-0123456789",
	} {
		path := filepath.Join(root, "etc/rollcap", name)
		testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
		testkit.Must(t, os.WriteFile(path, []byte(text), 0o440))
	}
	for i, arg := range c.Args {
		c.Args[i] = strings.NewReplacer("=/", "="+root+"/", "=:8470", "="+address).Replace(arg)
	}
	testproc.Start(t, exec.CommandContext(t.Context(), buildProgram(t, "../cmd/rollcap"), c.Args...))
	fetch(t, "http://"+address+c.Startup.HTTPGet.Path, "")

	redis.Kill()
	testkit.Eventually(t, "the outage", func() error {
		if !strings.Contains(fetch(t, "http://"+address+"/metrics", scrapeToken), "rollcap_store_up 0") {
			return errors.New("the store is up")
		}
		return nil
	})
	fetch(t, "http://"+address+c.Liveness.HTTPGet.Path, "")
	fetch(t, "http://"+address+c.Readiness.HTTPGet.Path, "")
}
