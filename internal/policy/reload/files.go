// Package reload tells when policy files have changed, for the server and for the public
// policy package.
package reload

import (
	"bytes"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/rollcap/rollcap/internal/policy"
)

const (
	// PollEvery is how often the policy files are read. Reading by path follows
	// renames, symbolic links and network mounts, which notifications do not.
	PollEvery = 500 * time.Millisecond
	// RetireAfter is how long a replaced policy stays open, which is longer than any call
	// to a store takes.
	RetireAfter = time.Minute
	// retryEvery is how often valid files are tried again after the store failed to open their policies.
	retryEvery = 5 * time.Second
)

// Files remembers what the policy files have contained. They load together or not at all.
// It is not safe for concurrent use.
type Files struct {
	// seen has the latest reading of each file, and tried the last that were loaded or refused.
	seen, tried []reading
	// retryAt, if set, is when to load the files again though they have not changed.
	retryAt time.Time
}

// A reading is the content of one policy file at one time.
type reading struct {
	path string
	// pipe is set for a file that can be read only once.
	pipe bool
	data []byte
	err  error
}

func (r reading) equal(other reading) bool {
	return bytes.Equal(r.data, other.data) && (r.err == nil) == (other.err == nil)
}

// Open returns the files to follow, which are nil if all are pipes, and their policies.
func Open(paths ...string) (*Files, *policy.File, error) {
	f := &Files{}
	allPipes := true
	for _, path := range paths {
		info, err := os.Stat(path)
		r := reading{path: path, pipe: err == nil && !info.Mode().IsRegular()}
		r.data, r.err = policy.Read(path)
		f.seen = append(f.seen, r)
		allPipes = allPipes && r.pipe
	}
	policies, err := f.Parse()
	if allPipes {
		return nil, policies, err
	}
	return f, policies, err
}

// Read reads the files again, and reports whether they need loading. A change must
// last for two readings, because a half-written file can be a valid one with fewer rules.
func (f *Files) Read() bool {
	previous := f.seen
	f.seen = slices.Clone(previous)
	for i := range f.seen {
		r := &f.seen[i]
		if !r.pipe {
			r.data, r.err = policy.Read(r.path)
		}
	}
	stable := slices.EqualFunc(f.seen, previous, reading.equal)
	changed := !slices.EqualFunc(f.seen, f.tried, reading.equal)
	retry := !f.retryAt.IsZero() && time.Now().After(f.retryAt)
	return stable && (changed || retry)
}

// Parse returns the policies in the latest readings.
func (f *Files) Parse() (*policy.File, error) {
	f.tried, f.retryAt = f.seen, time.Time{}
	files := make([]*policy.File, len(f.seen))
	for i, r := range f.seen {
		if r.err != nil {
			return nil, r.err
		}
		file, err := policy.Parse(r.path, r.data)
		if err != nil {
			return nil, err
		}
		files[i] = file
	}
	return policy.Merge(files...)
}

// NotOpened takes the error from opening the policies that Parse returned. Unless the edit
// is to blame, Read will soon ask for them to be loaded again.
func (f *Files) NotOpened(err error) {
	if !errors.Is(err, policy.ErrRespelled) {
		f.retryAt = time.Now().Add(retryEvery)
	}
}
