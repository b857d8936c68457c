//go:build unix

package pgstore_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
)

func (a prefixed) EditRecords(ctx context.Context, edits []store.RecordEdit) (int64, error) {
	edits = slices.Clone(edits)
	for i := range edits {
		edits[i].Set = fmt.Sprint(a.id, " ", edits[i].Set)
	}
	return a.Store.EditRecords(ctx, edits)
}

func (a prefixed) ListRecords(ctx context.Context, sets []*store.RecordSet) (int64, error) {
	for _, set := range sets {
		defer func(name string) { set.Name = name }(set.Name)
		set.Name = fmt.Sprint(a.id, " ", set.Name)
	}
	return a.Store.ListRecords(ctx, sets)
}

// The role has the grants of the manual, and may not alter the schema.
func TestRecordsNeedNoGrantAndAreSweptWhenDue(t *testing.T) {
	server := startServer(t)
	open(t, server.URL, longTimeout)
	server.SQL(`CREATE ROLE app LOGIN PASSWORD 'secret'; GRANT SELECT ON rollcap_meta TO app;
		GRANT SELECT, INSERT, UPDATE, DELETE ON rollcap_logs, rollcap_parts, rollcap_leases TO app`)
	start := time.Now().Add(time.Hour)
	s := open(t, server.URL+"&user=app&password=secret", longTimeout.WithClock(func() time.Time { return start }))
	_, err := s.EditRecords(t.Context(), []store.RecordEdit{
		{Set: "s", ID: store.RecordID{1}, Life: time.Minute.Microseconds()},
		{Set: "s", ID: store.RecordID{2}, Life: time.Hour.Microseconds()},
	})
	testkit.Must(t, err)
	for _, step := range []struct {
		after time.Duration
		rows  string
	}{{time.Second, "3"}, {time.Minute, "2"}, {3 * time.Hour, "0"}} {
		_, err := s.Sweep(t.Context(), start.Add(step.after))
		testkit.Must(t, err)
		expectSQL(t, server, "SELECT count(*) FROM rollcap_parts WHERE height < -1", step.rows)
	}
}
