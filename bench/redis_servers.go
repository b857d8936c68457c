package main

import (
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/store/redisstore"
)

// redisServers is one server or a cluster, and a client with a connection to each
// for every caller.
type redisServers struct {
	shards []*redistest.Server
	client redis.UniversalClient
}

// durable is what the store asks of a server, with the sync that Redis then makes by
// default. The peers' servers have it too.
var durable = []string{"appendonly yes", "appendfsync everysec"}

func oneServer(program redistest.Program) func(*testbed) redisServers {
	return func(s *testbed) redisServers {
		server := program.Start(s, durable...)
		client := redis.NewClient(&redis.Options{Addr: server.Address, PoolSize: manyCallers, ContextTimeoutEnabled: true})
		s.Cleanup(func() { client.Close() })
		return redisServers{[]*redistest.Server{server}, client}
	}
}

var startRedis = oneServer(redistest.Redis)

func startCluster(s *testbed) redisServers {
	shards := redistest.StartCluster(s, durable...).Shards
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{shards[0].Address}, PoolSize: manyCallers, ContextTimeoutEnabled: true})
	s.Cleanup(func() { client.Close() })
	return redisServers{shards, client}
}

func (r redisServers) cpu() (sum time.Duration) {
	for _, shard := range r.shards {
		sum += processCPU(shard.PID())
	}
	return sum
}

func (r redisServers) backend(s *testbed) backend {
	store := must(redisstore.New(ctx, r.client, redisstore.Options{Timeout: time.Minute}))
	s.Cleanup(func() { store.Close() })
	return backend{store: store, flag: r.shards[0].URL, cpu: r.cpu}
}
