//go:build linux

package integration_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// A soakStore is a store and the ways in which it fails. A func is nil where it does not apply.
type soakStore struct {
	url       string
	instances int
	// forgets is set if the counts end with the instance.
	forgets bool
	// pass lets time pass, in which a cluster goes on moving its slots.
	pass func(time.Duration)
	// stall has the store take no writes for stallTime.
	stall func(*consoleServer)
	// kill sends SIGKILL to a server of the store, and starts it again.
	kill    func()
	measure func() []size
	summary func() string
}

var soakStores = map[string]func(*testing.T) soakStore{
	"memory": func(*testing.T) soakStore {
		return soakStore{url: "memory", instances: 1, forgets: true, pass: time.Sleep}
	},
	"disk": func(*testing.T) soakStore {
		return soakStore{url: "disk", instances: 1, pass: time.Sleep, stall: failWrites}
	},
	"redis":    func(t *testing.T) soakStore { return soakRedis(t, redistest.Redis.Start(t, rewriteSoon)) },
	"valkey":   func(t *testing.T) soakStore { return soakRedis(t, redistest.Valkey.Start(t, rewriteSoon)) },
	"cluster":  soakCluster,
	"postgres": soakPostgres,
}

// rewriteSoon has the append-only file level off within a run. The default is 64 MiB.
const rewriteSoon = "auto-aof-rewrite-min-size 1mb"

func failWrites(instance *consoleServer) {
	limitFiles := func(bytes uint64) {
		limit := unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}
		testkit.Must(instance.t, unix.Prlimit(instance.PID(), unix.RLIMIT_FSIZE, &limit, nil))
	}
	limitFiles(0)
	time.Sleep(stallTime)
	limitFiles(unix.RLIM_INFINITY)
}

// soakRedis has the servers take turns to fail.
func soakRedis(t *testing.T, servers ...*redistest.Server) soakStore {
	var stalls, kills int
	return soakStore{
		url: servers[0].URL, instances: 2, pass: time.Sleep,
		stall: func(*consoleServer) {
			stalls++
			server := servers[stalls%len(servers)]
			server.Signal(syscall.SIGSTOP)
			time.Sleep(stallTime)
			server.Signal(syscall.SIGCONT)
		},
		kill: func() {
			kills++
			servers[kills%len(servers)].Restart()
		},
		measure: func() []size {
			var keys, used, memory, files float64
			for _, server := range servers {
				keys += parseNumber(t, server.Do("dbsize"))
				used += parseNumber(t, server.Info("used_memory"))
				memory += privateMemory(server.PID())
				files += folderSize(server.Client.ConfigGet(t.Context(), "dir").Val()["dir"])
			}
			shards := float64(len(servers))
			return []size{
				{"store's keys", keys, 500},
				{"store's used memory, KiB", used / 1024, 256 * shards},
				{"store's private memory, KiB", memory, 1024 * shards},
				{"store's files, KiB", files, 1024 * shards}, // a rewrite keeps the old file until it ends
			}
		},
	}
}

// soakCluster always has a slot on its way to another shard, even while a server is killed.
func soakCluster(t *testing.T) soakStore {
	cluster := redistest.StartCluster(t, rewriteSoon)
	var migration *redistest.Migration
	var turn, moved int
	var began time.Time
	moveNextSlot := func() {
		if migration != nil {
			migration.Finish()
			migration, moved = nil, moved+1
		}
		turn, began = turn+1, time.Now()
		from, to := cluster.Shards[turn%len(cluster.Shards)], cluster.Shards[(turn+1)%len(cluster.Shards)]
		key, err := from.Client.RandomKey(t.Context()).Result()
		if err != nil {
			return // the shard has no keys yet
		}
		slot, err := from.Client.ClusterKeySlot(t.Context(), key).Result()
		testkit.Must(t, err)
		migration = cluster.Migrate(int(slot), from, to)
	}
	store := soakRedis(t, cluster.Shards...)
	restartShard := store.kill
	store.kill = func() {
		restartShard()
		for _, shard := range cluster.Shards { // until then no key can move
			testkit.Eventually(t, "the cluster", func() error {
				info := shard.Do("cluster", "info")
				if !strings.Contains(info, "cluster_state:ok") {
					return errors.New(info)
				}
				return nil
			})
		}
	}
	store.pass = func(length time.Duration) {
		for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(pollTime) {
			if migration == nil || time.Since(began) > 2*time.Second {
				moveNextSlot()
			} else {
				migration.Move(5)
			}
		}
	}
	store.summary = func() string { return fmt.Sprint(moved, " slots moved") }
	return store
}

func soakPostgres(t *testing.T) soakStore {
	// The write-ahead log has this bound of its own, and is not measured.
	server := pgtest.Start(t, "max_wal_size=64MB", "min_wal_size=32MB")
	return soakStore{
		url: server.URL, instances: 2, pass: time.Sleep,
		stall: func(*consoleServer) {
			server.Freeze()
			time.Sleep(stallTime)
			server.Thaw()
		},
		kill: func() {
			killFamily(t, server.PID())
			server.Crash() // which waits for its end
			server.Resume()
		},
		measure: func() []size {
			memory := privateMemory(server.PID())
			for _, child := range childrenOf(server.PID()) {
				memory += privateMemory(child)
			}
			rows := server.SQL("SELECT (SELECT count(*) FROM rollcap_logs) + (SELECT count(*) FROM rollcap_parts)")
			files := server.SQL("SELECT pg_database_size(current_database()) / 1024")
			return []size{
				{"store's rows", parseNumber(t, rows), 500},
				{"store's private memory, KiB", memory, 8192}, // connections and vacuum workers come and go
				{"store's files, KiB", parseNumber(t, files), 0},
			}
		},
	}
}

// killFamily sends SIGKILL to a process and its children, which may be in other process groups.
func killFamily(t *testing.T, parent int) {
	// A stopped parent starts no child and reaps none, so their ids stay theirs.
	testkit.Must(t, syscall.Kill(parent, syscall.SIGSTOP))
	awaitState(t, parent, "T")
	children := childrenOf(parent)
	for _, child := range children {
		testkit.Must(t, syscall.Kill(child, syscall.SIGKILL))
	}
	for _, child := range children {
		awaitState(t, child, "Z")
	}
	testkit.Must(t, syscall.Kill(parent, syscall.SIGKILL))
}

func awaitState(t *testing.T, pid int, want string) {
	testkit.Eventually(t, "a process to be in the state "+want, func() error {
		state := processStatus(pid, "State")
		if state != want {
			return fmt.Errorf("it is in %q", state)
		}
		return nil
	})
}

func parseNumber(t *testing.T, text string) float64 {
	t.Helper()
	n, err := strconv.ParseFloat(text, 64)
	testkit.Must(t, err)
	return n
}
