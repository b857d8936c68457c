//go:build unix

package main

import (
	"os"
	"path/filepath"
	"testing"
)

func TestCheckDescribesSettingsAndKnowsPhones(t *testing.T) {
	path := filepath.Join(t.TempDir(), "p.yaml")
	const file = `policies: {sms: {fields: {to: phone/GB}, rules: [{key: to, limit: 3, window: 1h, unless: {tag: "a\eb"}}]}}`
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	expectCommand(t, 0, "  sms: field to is read as phone/GB\n  sms: to allows 3/1h by to\n    not when tag is a\\x1bb\n", "check", path)
}
