package policy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	maxFileBytes = 1 << 20
	// maxFileRules bounds a server's tables and metrics, which aliases could multiply.
	maxFileRules = 5000
)

// A File is the content of a policy file.
type File struct {
	// Policies has at least one policy, in file order.
	Policies []*Policy
	path     string
}

// Load is [Read] and then [Parse].
func Load(path string) (*File, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Read returns the bytes of the policy file at path, unless there are too many.
func Read(path string) ([]byte, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	data, err := io.ReadAll(io.LimitReader(source, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s: the file is over %d MiB: check that it is the policy file, or split it", path, maxFileBytes>>20)
	}
	return data, nil
}

// Parse decodes the bytes of the policy file at path. The first mistake in them
// is reported as "path:line: cause: mend".
func Parse(path string, data []byte) (*File, error) {
	policies, err := decodeFile(data)
	if mistake, ok := errors.AsType[*lineError](err); ok {
		return nil, fmt.Errorf("%s:%d: %w", path, mistake.line, mistake.cause)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &File{Policies: policies, path: path}, nil
}

// Select returns the policy of that name, or for "" the file's only policy.
func (f *File) Select(name string) (*Policy, error) {
	names := make([]string, len(f.Policies))
	for i, policy := range f.Policies {
		names[i] = policy.Name
	}
	switch i := slices.Index(names, name); {
	case i >= 0:
		return f.Policies[i], nil
	case name != "":
		return nil, fmt.Errorf("%s has no policy %q: choose one of %s", f.path, name, quoteAll(names))
	case len(names) > 1:
		return nil, fmt.Errorf("%s has %d policies: choose one of %s", f.path, len(names), quoteAll(names))
	}
	return f.Policies[0], nil
}
