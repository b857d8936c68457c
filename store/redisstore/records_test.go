//go:build unix

package redisstore_test

import (
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/redisstore"
)

func openForRecords(t *testing.T, url string, timeout time.Duration) *redisstore.Store {
	t.Helper()
	s, err := redisstore.Open(t.Context(), url, redisstore.Options{Timeout: timeout})
	testkit.Must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func TestRecordsNeedNoOtherPermissionNorRoomAndExpire(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.User("app", "secret"))
	s := openForRecords(t, redistest.As(server.URL, "app", "secret"), time.Minute)
	server.Do("config", "set", "maxmemory", "1")
	set := &store.RecordSet{Name: "s"}
	for _, life := range []time.Duration{time.Hour, 0} {
		_, err := s.EditRecords(t.Context(), []store.RecordEdit{{Set: "s", Life: life.Microseconds()}})
		testkit.Must(t, err)
		_, err = s.ListRecords(t.Context(), []*store.RecordSet{set})
		testkit.Must(t, err)
		keys := server.Client.Keys(t.Context(), "rollcap:set:*").Val()
		if want := int(life / time.Hour); len(set.Records) != want || len(keys) != want {
			t.Fatalf("with a life of %v there are the records %v in %q", life, set.Records, keys)
		}
		for _, key := range keys {
			if left := server.Client.PTTL(t.Context(), key).Val(); left <= 0 || left > life+time.Second {
				t.Errorf("the set expires in %v, want %v", left, life)
			}
		}
	}
}

func TestAnEditOfRecordsWaitsForTheReplicas(t *testing.T) {
	t.Parallel()
	primary := redistest.Start(t)
	replica := primary.StartReplica()
	s := openForRecords(t, primary.URL, 2*time.Second)
	edit := func() error {
		_, err := s.EditRecords(t.Context(), []store.RecordEdit{{Set: "s", Life: time.Hour.Microseconds()}})
		return err
	}
	testkit.Eventually(t, "an edit", edit)
	replica.Signal(syscall.SIGSTOP)
	defer replica.Signal(syscall.SIGCONT)
	if err := edit(); !errors.Is(err, store.ErrUnavailable) {
		t.Errorf("with a replica that hangs, got %v, want ErrUnavailable", err)
	}
}

func TestRecordsWhileTheirSlotMoves(t *testing.T) {
	t.Parallel()
	for _, program := range []redistest.Program{redistest.Redis, redistest.Valkey} {
		cluster := program.StartCluster(t, "cluster-node-timeout 600000")
		s := openForRecords(t, cluster.URL, time.Minute)
		sets := []*store.RecordSet{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}, {Name: "never edited"}}
		// Each round edits one more set than the last, so its sets lie on both shards.
		round := func(n int) {
			t.Helper()
			var edits []store.RecordEdit
			for _, set := range sets[:n] {
				edits = append(edits, store.RecordEdit{Set: set.Name, Value: []byte{byte(n)}, Life: time.Hour.Microseconds()})
			}
			at, err := s.EditRecords(t.Context(), edits)
			testkit.Must(t, err)
			_, err = s.ListRecords(t.Context(), sets)
			testkit.Must(t, err)
			for _, set := range sets[:n] {
				if len(set.Records) != 1 || set.Records[0].At != at || set.Records[0].Value[0] != byte(n) || set.Version != sets[0].Version {
					t.Errorf("%s: after round %d at %d, got %+v", program, n, at, set)
				}
			}
		}
		round(1)
		first := cluster.Shards[0].Client.Keys(t.Context(), "rollcap:*set:*").Val()[0]
		migration := cluster.Migrate(slotOf(cluster, first), cluster.Shards[0], cluster.Shards[1])
		round(2)
		migration.MoveKey(first)
		round(3)
		migration.Finish()
		round(4)
	}
}
