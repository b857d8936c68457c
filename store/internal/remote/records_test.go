//go:build unix

package remote_test

import (
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/sharedtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
)

func TestACopyOfRecordsFollowsAStoreThatLosesThem(t *testing.T) {
	t.Parallel()
	sharedtest.Each(t, func(t *testing.T, server sharedtest.Server) {
		writer, reader, set := server.Open(t), server.Open(t), &store.RecordSet{Name: "s"}
		for _, value := range []string{"before", "after"} {
			server.Empty()
			at, err := writer.EditRecords(t.Context(), []store.RecordEdit{{Set: "s", Value: []byte(value), Life: time.Hour.Microseconds()}})
			testkit.Must(t, err)
			now, err := reader.ListRecords(t.Context(), []*store.RecordSet{set})
			testkit.Must(t, err)
			if len(set.Records) != 1 || string(set.Records[0].Value) != value || set.Records[0].At != at || now < at {
				t.Fatalf("at %d the copy has %v, want %q from %d", now, set.Records, value, at)
			}
		}
		server.Empty()
		_, err := reader.ListRecords(t.Context(), []*store.RecordSet{set})
		if err != nil || len(set.Records) > 0 {
			t.Errorf("got %v and error %v, want no records", set.Records, err)
		}
	})
}
