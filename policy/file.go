package policy

import (
	"context"

	engine "github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/store"
)

// A File contains the policies of one or more policy files. It comes from [Load] or
// [Parse], never changes, and is safe for concurrent use.
type File struct{ file *engine.File }

// Load reads one or more policy files. It stops at the first mistake, which it reports
// with its path and line. Two files must not define the same policy.
func Load(paths ...string) (*File, error) {
	file, err := engine.Load(paths...)
	if err != nil {
		return nil, err
	}
	return &File{file}, nil
}

// Parse is [Load] for a file that is already in memory, such as an embedded one. The
// path is used only in errors.
func Parse(path string, data []byte) (*File, error) {
	file, err := engine.Parse(path, data)
	if err != nil {
		return nil, err
	}
	return &File{file}, nil
}

// Open returns a limiter for the named policy. The name may be empty if there is only
// one policy.
//
// The limiter keeps its logs in logs, and shares them with every program or server
// that opens a policy of the same name there. If logs is nil, the limiter has a memory
// store of its own.
func (f *File) Open(ctx context.Context, name string, logs store.Store) (*Limiter, error) {
	policy, err := f.file.Select(name)
	if err != nil {
		return nil, err
	}
	return open(ctx, policy, logs)
}
