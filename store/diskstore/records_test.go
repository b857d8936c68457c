package diskstore_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/diskstore"
)

// afterPutting returns what a crash would leave of a folder, once each value has been put in
// one record in turn.
func afterPutting(t *testing.T, values ...string) (dir string) {
	t.Helper()
	running, dir := t.TempDir(), t.TempDir()
	s, err := diskstore.OpenTicking(running, patient(), diskstore.Manual)
	testkit.Must(t, err)
	defer s.Close()
	for i, value := range values {
		edits := []store.RecordEdit{{Set: "s", Value: []byte(value), Life: time.Hour.Microseconds()}}
		if i == 0 {
			edits = append(edits, store.RecordEdit{Set: "first", Value: []byte(value), Life: time.Hour.Microseconds()})
		}
		_, err := s.EditRecords(t.Context(), edits)
		testkit.Must(t, err)
	}
	testkit.Must(t, os.CopyFS(dir, os.DirFS(running)))
	return dir
}

func expectRecord(t *testing.T, dir, name, want string) {
	t.Helper()
	s, err := diskstore.Open(dir, patient())
	testkit.Must(t, err)
	defer s.Close()
	set := &store.RecordSet{Name: name}
	_, err = s.ListRecords(t.Context(), []*store.RecordSet{set})
	if err != nil || len(set.Records) != 1 || string(set.Records[0].Value) != want {
		t.Errorf("got %.20v and error %v, want one record of %.20q", set.Records, err, want)
	}
}

func TestTheRecordFileIsRewrittenAsItGrows(t *testing.T) {
	t.Parallel()
	values := []string{"kept"}
	for range 12 {
		values = append(values, strings.Repeat("x", 400<<10))
	}
	dir := afterPutting(t, append(values, "last")...)
	expectRecord(t, dir, "first", "kept")
	expectRecord(t, dir, "s", "last")
	info, err := os.Stat(filepath.Join(dir, "records"))
	if err != nil || info.Size() > 3<<20 {
		t.Errorf("the file is %+v, error %v, want under 3 MiB", info, err)
	}
}

func TestATornRecordIsDroppedAndADamagedOneReported(t *testing.T) {
	t.Parallel()
	for spoilt, want := range map[string]error{"newest": nil, "oldest": diskstore.ErrDamaged} {
		dir := afterPutting(t, "oldest", "middle", "newest")
		path := filepath.Join(dir, "records")
		data, err := os.ReadFile(path)
		testkit.Must(t, err)
		testkit.Must(t, os.WriteFile(path, []byte(strings.Replace(string(data), spoilt, "??????", 1)), 0o600))
		if want == nil {
			expectRecord(t, dir, "s", "middle")
		} else if _, err := diskstore.Open(dir, patient()); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}
