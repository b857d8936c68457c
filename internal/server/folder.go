package server

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/adrg/xdg"

	"github.com/rollcap/rollcap/internal/server/token"
)

// A Folder is the path of the data folder.
type Folder string

// What a data folder contains.
const (
	adminTokenFile   = "admin-token"
	ticketSecretFile = "ticket-secret"
	notesFile        = "notes.json"
	diskStoreFolder  = "store"
)

// DefaultFolder returns this user's data folder.
func DefaultFolder() Folder { return Folder(filepath.Join(xdg.StateHome, "rollcap")) }

func (f Folder) path(name string) string { return filepath.Join(string(f), name) }

// prepare makes the folder if need be, and makes it private if it is empty. A folder with
// other things in it keeps its permissions, since the server's own files are private anyway.
func (f Folder) prepare() error {
	if err := os.MkdirAll(string(f), 0o700); err != nil {
		return fmt.Errorf("the data folder: %w; choose another with --data", err)
	}
	files, err := os.ReadDir(string(f))
	if err == nil && len(files) == 0 {
		_ = os.Chmod(string(f), 0o700) // a mounted volume may be someone else's
	}
	return nil
}

// AdminToken returns the folder's admin token, as [token.Own] picks it.
func (f Folder) AdminToken() (token.Token, error) { return token.ReadOwn(f.path(adminTokenFile)) }

// ensureToken returns the token in one of the folder's files, which it makes if need be.
func (f Folder) ensureToken(name string) (token.Token, error) {
	if err := f.ensureTokenFile(name); err != nil {
		return "", err
	}
	return token.Read(f.path(name))
}

// ensureTokenFile makes a file with a new token, or checks that the one there is private.
func (f Folder) ensureTokenFile(name string) error {
	if err := token.Ensure(f.path(name)); err != nil {
		return fmt.Errorf("the data folder: %w; choose another with --data", err)
	}
	info, err := os.Stat(f.path(name))
	if err == nil && info.Mode().Perm()&0o007 != 0 && runtime.GOOS != "windows" {
		return fmt.Errorf("%s is open to other users: delete it to get a new one, or chmod 600 it", f.path(name))
	}
	return nil
}
