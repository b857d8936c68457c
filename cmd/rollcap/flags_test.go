//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// writePolicy writes a file with one policy, on its second line.
func writePolicy(t *testing.T, path, name string) string {
	t.Helper()
	text := fmt.Sprintf("policies:\n  %s: {rules: [{limit: 1, window: 1h}]}\n", name)
	testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestEveryConfigIsLoaded(t *testing.T) {
	dir := t.TempDir()
	first := writePolicy(t, filepath.Join(dir, "first.yaml"), "first")
	second := writePolicy(t, filepath.Join(dir, "second.yaml"), "second")
	comma := writePolicy(t, filepath.Join(dir, "eu,us.yaml"), "comma")

	s := serve(t, t.TempDir(), "--config", first, "--config", comma)
	s.expect(200, "first/allow", "{}")
	s.expect(200, "comma/allow", "{}")
	for _, name := range []string{"first", "comma"} {
		expectCommand(t, 0, name+": all", "check", "--config", first, "--config", comma)
		expectCommand(t, 0, `"`+name+`"`, "replay", "--config", first, "--config", comma, "--policy", name, "--json", sample)
	}
	expectCommand(t, 2, "have 2 policies", "replay", "--config", first, "--config", comma, sample)
	expectCommand(t, 2, "--html", "replay", "--config", first, "--config", comma, "--policy", "comma", "--html", first, sample)
	expectCommand(t, 2, "--config: it is empty", "check", "--config", first, "--config", "")

	t.Setenv("ROLLCAP_CONFIG", first+","+second)
	expectCommand(t, 0, "first: all", "check")
	expectCommand(t, 0, "second: all", "check")
	t.Setenv("ROLLCAP_CONFIG", comma)
	expectCommand(t, 0, "comma: all", "check")
}

func TestAPolicyDefinedTwiceIsAnError(t *testing.T) {
	first := writePolicy(t, filepath.Join(t.TempDir(), "first.yaml"), "login")
	second := writePolicy(t, filepath.Join(t.TempDir(), "second.yaml"), "login")
	want := fmt.Sprintf(`%s:2: policy "login" is already defined at %s:2`, second, first)
	for _, command := range [][]string{{"check"}, {"replay", sample}, {"serve", "--listen", "nowhere", "--data", t.TempDir()}} {
		expectCommand(t, 1, want, append(command, "--config", first, "--config", second)...)
	}
	expectCommand(t, 1, "is given twice", "check", "--config", first, "--config", first)
	expectCommand(t, 0, "second.yaml is valid", "check", first, second)
}

func TestNoSingleFlagMayBeRepeated(t *testing.T) {
	const value = "private-0123456789"
	values := map[string]string{"top": "1", "year": "2024", "cost": "1", "store-timeout": "1s"}
	usage := regexp.MustCompile(`(?m)^ {6}--([a-z-]+)( [A-Z])?.*$`)
	for _, command := range []string{"serve", "check", "peek", "reset", "replay"} {
		for _, match := range usage.FindAllStringSubmatch(expectCommand(t, 0, "Flags:", command, "--help"), -1) {
			if strings.Contains(match[0], "repeatable") {
				continue
			}
			flag := "--" + match[1]
			if special, ok := values[match[1]]; ok {
				flag += "=" + special
			} else if match[2] != "" {
				flag += "=" + value
			}
			if output := expectCommand(t, 2, "--"+match[1]+" is given 2 times", command, flag, flag); strings.Contains(output, value) {
				t.Errorf("%s %s printed its value: %s", command, flag, output)
			}
		}
	}
}
