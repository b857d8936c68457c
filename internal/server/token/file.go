package token

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFileBytes = 16 << 10

var errEmptyFile = errors.New("the file is empty")

// ReadSecret returns the one value in a file, without the space around it.
func ReadSecret(path string) (string, error) {
	text, err := readText(path, maxFileBytes, "only the secret")
	return strings.TrimSpace(text), err
}

// readText returns the text of a file that is not blank. wanted says what it should have.
func readText(path string, maxBytes int, wanted string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text := transform.NewReader(file, unicode.BOMOverride(transform.Nop)) // Windows may have written UTF-16
	data, err := io.ReadAll(io.LimitReader(text, int64(maxBytes)+1))
	switch {
	case err != nil:
		return "", err
	case len(data) > maxBytes:
		err = fmt.Errorf("the file is over %d KiB, want %s", maxBytes>>10, wanted)
	case strings.TrimSpace(string(data)) == "":
		err = errEmptyFile
	default:
		return string(data), nil
	}
	return "", fmt.Errorf("%s: %w", path, err)
}

// Read returns the token in a file.
func Read(path string) (Token, error) {
	text, err := ReadSecret(path)
	if err != nil {
		return "", err
	}
	t, err := Parse(text)
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// Ensure makes a private file with a new token at path, unless there is one.
func Ensure(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".token")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(rand.Text() + "\n")
	err = errors.Join(err, draft.Sync(), draft.Close())
	if err != nil {
		return err
	}
	// A link makes the file appear whole or not at all. If two servers start together,
	// the first link stands.
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// WithoutPath drops the path from the error of opening a file, since it may be a secret that
// was given to the wrong flag.
func WithoutPath(err error) error {
	if named, ok := errors.AsType[*fs.PathError](err); ok {
		return named.Err
	}
	return err
}
