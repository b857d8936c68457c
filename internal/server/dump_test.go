package server

import (
	"encoding/base64"
	"encoding/hex"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// dumpFolder returns the bytes of every file in a folder.
func dumpFolder(t *testing.T, dir string) (dump string) {
	folder := os.DirFS(dir)
	testkit.Must(t, fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(folder, path)
		dump += string(data)
		return err
	}))
	return dump
}

// expectNoKeyText looks for the tests' account and addresses, as they are and encoded.
func expectNoKeyText(t *testing.T, dump string) {
	t.Helper()
	if dump == "" {
		t.Error("the dump is empty")
	}
	for _, text := range []string{account, "192.0.2.71", "198.51.100.0"} {
		forms := []string{text, hex.EncodeToString([]byte(text))}
		for offset := range 3 { // base64 takes three bytes at a time, wherever the text begins
			rest := text[offset:]
			forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
		}
		for _, form := range forms {
			if strings.Contains(dump, form) {
				t.Errorf("the dump has %s, as %s", text, form)
			}
		}
	}
}
