//go:build unix

package redisstore_test

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store/redisstore"
)

// neighbouring returns a key whose user log and game log lie on the first shard, the game's
// in a later slot.
func neighbouring(c *redistest.Cluster, s *redisstore.Store) string {
	for i := 0; ; i++ {
		key := fmt.Sprint(i)
		user, game := slotOf(c, s.Key("p", "user", key)), slotOf(c, s.Key("p", "game", key))
		if user < game && game*3 < 16384 {
			return key
		}
	}
}

func TestSlotsOfOneShardTakeOneStep(t *testing.T) {
	t.Parallel()
	for _, program := range []redistest.Program{redistest.Redis, redistest.Valkey} {
		t.Run(string(program), func(t *testing.T) {
			t.Parallel()
			cluster := program.StartCluster(t, loggingCommands...)
			primary := cluster.Shards[0]
			replica := cluster.AddReplica(primary)
			s := open(t, cluster.URL, patient)
			l, key := play(t, s, "p", 5, 2), neighbouring(cluster, s)
			before := scriptCalls(cluster)
			expect(t, l, true, 1, key, key)
			expect(t, l, true, 0, key, key)
			expect(t, l, false, 0, key, key)
			s.AwaitBackground()
			if n := scriptCalls(cluster) - before; n != 3 {
				t.Errorf("3 requests took %d script calls", n)
			}

			// A replica takes those writes, and so does a restart from its append-only file.
			cluster.FailOver(primary, replica)
			replica.Restart()
			testkit.Eventually(t, "the new primary", func() error { _, err := l.Peek(t.Context(), key, key); return err })
			expectUnits(t, l, key, "user", 2)
			expectUnits(t, l, key, "game", 2)
		})
	}
}

// The server routes a call by its first key, so only the script can find that another has left.
func TestLaterSlotOfACallMoves(t *testing.T) {
	t.Parallel()
	for _, program := range []redistest.Program{redistest.Redis, redistest.Valkey} {
		for _, hasLongLog := range []bool{false, true} { // which changes how the script reads
			t.Run(fmt.Sprint(program, " long log ", hasLongLog), func(t *testing.T) {
				t.Parallel()
				cluster := program.StartCluster(t, "cluster-node-timeout 600000")
				s := open(t, cluster.URL, patient)
				if hasLongLog {
					fillLongLog(t, faulttest.Open(t, s, "p", hourly(200)), keyOn(cluster, s, "", 0))
				}
				const limit = 5
				l, key := play(t, s, "p", limit+1, limit), neighbouring(cluster, s)
				expect(t, l, true, limit-1, key, key)
				game := s.Key("p", "game", key)
				migration := cluster.Migrate(slotOf(cluster, game), cluster.Shards[0], cluster.Shards[1])
				for i, move := range []func(){func() {}, func() { migration.MoveKey(game) }, migration.Finish} {
					testkit.Must(t, s.Ping(t.Context())) // which has the store try to cross slots again
					move()
					expect(t, l, true, limit-2-i, key, key)
					s.AwaitBackground()
				}
				expectUnits(t, l, key, "user", 4)
			})
		}
	}
}

// Redis 7.4 lets a script read the first slot of a call while that moves, and then refuses it
// that slot's keys once it has used another. The call would fail with some logs written.
func TestFirstSlotOfACallMoves(t *testing.T) {
	t.Parallel()
	for _, program := range []redistest.Program{redistest.Redis, redistest.Valkey} {
		t.Run(string(program), func(t *testing.T) {
			t.Parallel()
			cluster := program.StartCluster(t, "cluster-node-timeout 600000", redistest.User("app", "secret"))
			s := open(t, redistest.As(cluster.URL, "app", "secret"), patient)
			l, key := play(t, s, "p", 5, 5), neighbouring(cluster, s)
			expect(t, l, true, 4, key, key)
			cluster.Migrate(slotOf(cluster, s.Key("p", "user", key)), cluster.Shards[0], cluster.Shards[1])
			before := calls(cluster.Shards[0], "set")
			expect(t, l, true, 3, key, key)
			s.AwaitBackground()
			expectUnits(t, l, key, "user", 2)
			expectUnits(t, l, key, "game", 2)
			if n := calls(cluster.Shards[0], "set") - before; n < 4 {
				t.Errorf("the request made %d writes, want a hold and a confirmation in each slot", n)
			}
		})
	}
}

// These versions put keys in the wrong slot when they load a transaction that crosses slots.
func TestValkeyThatCannotReloadGetsOnlyDeclaredKeys(t *testing.T) {
	t.Parallel()
	cluster := redistest.Valkey.StartCluster(t)
	for _, version := range []string{"9.0.0", "9.0.1", "9.0.2"} {
		client := clusterClient(t, cluster)
		editor := infoEditor{pattern: regexp.MustCompile(`valkey_version:\S+`), replacement: "valkey_version:" + version}
		client.OnNewNode(func(node *redis.Client) { node.AddHook(editor) })
		s := keep(t)(redisstore.New(t.Context(), client, patient))
		key := neighbouring(cluster, s)
		_, err := play(t, s, "p", 5, 5).Allow(t.Context(), key, key)
		testkit.Must(t, err)
		crossed := cluster.Shards[0].Do("script", "exists", s.CrossingScript()) == "[1]"
		if crossed != (version == "9.0.2") {
			t.Errorf("on Valkey %s, whether a call crossed slots is %v", version, crossed)
		}
	}
}

func TestShardBehindAProxyGetsOnlyDeclaredKeys(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	client := wrappingScripts(t, cluster, func(cmd redis.Cmder, send func() error) error {
		// Such a shard is no node of a cluster, whatever its proxy says.
		if source, ok := cmd.Args()[1].(string); ok {
			cmd.Args()[1] = strings.Replace(source, "redis.call('INFO', 'cluster')", "'cluster_enabled:0'", 1)
		}
		return send()
	})
	s := keep(t)(redisstore.New(t.Context(), client, patient))
	l, key := play(t, s, "p", 20, 10), neighbouring(cluster, s)
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() {
			if _, err := l.Allow(t.Context(), key, key); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	expectUnits(t, l, key, "user", 10)
	for _, shard := range cluster.Shards {
		if shard.Do("script", "exists", s.CrossingScript()) != "[0]" {
			t.Error("a script call has crossed slots")
		}
	}
}

// fillLongLog fills a log whose limit is 200.
func fillLongLog(t *testing.T, l *rollcap.Limiter, key string) {
	for i := range 200 {
		expect(t, l, true, 199-i, key)
	}
}

// Operators watch a server's count of errors.
func TestLongLogCountsAsOneError(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := open(t, server.URL, patient)
	l := faulttest.Open(t, s, "p", hourly(200))
	fillLongLog(t, l, "kai")
	testkit.Must(t, l.Reset(t.Context(), "kai"))
	if errors := server.Info("errorstat_WRONGTYPE"); errors != "count=1" {
		t.Errorf("the server's errors are %q", errors)
	}
}

func TestSlotsOfAFullShard(t *testing.T) {
	t.Parallel()
	cluster := redistest.StartCluster(t)
	s := open(t, cluster.URL, patient)
	l, key := play(t, s, "p", 5, 1), neighbouring(cluster, s)
	roomy := play(t, s, "p", 5, 2)
	expect(t, l, true, 0, key, key)
	cluster.Shards[0].Do("config", "set", "maxmemory", 1)
	expect(t, l, false, 0, key, key)
	_, err := roomy.Allow(t.Context(), key, key)
	expectError(t, err, rollcap.ErrMemoryCap, "maxmemory")
	expectUnits(t, l, key, "user", 1)
}
