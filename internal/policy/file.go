package policy

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
)

const (
	maxFileBytes = 1 << 20
	// maxFileRules bounds a server's tables and metrics, since YAML aliases let a small
	// file define a great many rules.
	maxFileRules = 5000
	// maxFileSegments bounds the memory of path patterns, which take hundreds of bytes a segment.
	maxFileSegments = 50_000
)

// A File is the content of a policy file, or of several that were merged.
type File struct {
	// Policies has at least one policy, in file order.
	Policies []*Policy
	paths    []string
	// places has the "path:line" of each policy, by name.
	places map[string]string
}

// Load reads, parses and merges one or more policy files.
func Load(paths ...string) (*File, error) {
	if len(paths) == 0 {
		return nil, errors.New("no policy file: name at least one")
	}
	files := make([]*File, len(paths))
	for i, path := range paths {
		data, err := Read(path)
		if err != nil {
			return nil, err
		}
		files[i], err = Parse(path, data)
		if err != nil {
			return nil, err
		}
	}
	return Merge(files...)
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
	if err := checkSize(path, data); err != nil {
		return nil, err
	}
	return data, nil
}

func checkSize(path string, data []byte) error {
	if len(data) > maxFileBytes {
		return fmt.Errorf("%s: the file is over %d MiB: check that it is the policy file, or split it", path, maxFileBytes>>20)
	}
	return nil
}

// Parse decodes the bytes of the policy file at path. The first mistake in them
// is reported as "path:line: what is wrong: what to do".
func Parse(path string, data []byte) (*File, error) {
	if err := checkSize(path, data); err != nil {
		return nil, err
	}
	file, err := decodeFile(path, data)
	if mistake, ok := errors.AsType[*lineError](err); ok {
		return nil, fmt.Errorf("%s:%d: %w", path, mistake.line, mistake.cause)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// Merge returns the policies of all the files, in order. It is an error for two of
// them to define one policy, or to answer for one domain.
func Merge(files ...*File) (*File, error) {
	merged, owners := &File{places: map[string]string{}}, domainOwners{}
	for _, file := range files {
		for _, path := range file.paths {
			if slices.Contains(merged.paths, path) {
				return nil, fmt.Errorf("%s is given twice: name each policy file once", path)
			}
			merged.paths = append(merged.paths, path)
		}
		for _, policy := range file.Policies {
			place := file.places[policy.Name]
			if earlier, ok := merged.places[policy.Name]; ok {
				return nil, fmt.Errorf("%s: policy %q is already defined at %s: rename or remove one", place, policy.Name, earlier)
			}
			if err := owners.add(policy); err != nil {
				return nil, fmt.Errorf("%s: %w", place, err)
			}
			merged.places[policy.Name] = place
			merged.Policies = append(merged.Policies, policy)
		}
	}
	return merged, nil
}

// Select returns the policy of that name, or for "" the only policy.
func (f *File) Select(name string) (*Policy, error) {
	names := make([]string, len(f.Policies))
	for i, policy := range f.Policies {
		names[i] = policy.Name
	}
	subject := f.paths[0] + " has"
	if len(f.paths) > 1 {
		subject = strings.Join(f.paths, " and ") + " have"
	}
	i := slices.Index(names, name)
	switch {
	case i >= 0:
		return f.Policies[i], nil
	case name != "":
		return nil, fmt.Errorf("%s no policy %q: choose one of %s", subject, name, quoteAll(names))
	case len(names) > 1:
		return nil, fmt.Errorf("%s %d policies: choose one of %s", subject, len(names), quoteAll(names))
	}
	return f.Policies[0], nil
}
