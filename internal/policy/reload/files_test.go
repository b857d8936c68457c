package reload

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func TestAChangeCountsOnlyOnceItIsStable(t *testing.T) {
	path := filepath.Join(t.TempDir(), "policies.yaml")
	write := func(limit int) {
		testkit.Must(t, os.WriteFile(path, fmt.Appendf(nil, "policies: {one: {rules: [{limit: %d, window: 1h}]}}", limit), 0o600))
	}
	write(9)
	f, _, err := Open(path)
	testkit.Must(t, err)
	for i, step := range []struct {
		limit int
		want  bool
	}{{9, false}, {1, false}, {2, false}, {2, true}} {
		write(step.limit)
		needsLoading := f.Read()
		if needsLoading != step.want {
			t.Errorf("reading %d: want %t", i+1, step.want)
		}
	}
}
