//go:build unix

package redistest

import (
	"context"
	"fmt"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
)

const slots = 16384

// A Cluster is shards that each begin with an equal range of slots.
type Cluster struct {
	// URL names the first shard.
	URL    string
	Shards []*Server

	// nodes has replicas too.
	nodes    []*Server
	settings []string
}

// StartCluster starts a three-shard Redis cluster.
func StartCluster(t testkit.T, settings ...string) *Cluster {
	t.Helper()
	return Redis.StartCluster(t, settings...)
}

// StartCluster starts a three-shard cluster, each server with the settings.
func (p Program) StartCluster(t testkit.T, settings ...string) *Cluster {
	t.Helper()
	return p.StartShards(t, 3, settings...)
}

// StartShards starts a cluster of so many shards, each server with the settings.
func (p Program) StartShards(t testkit.T, shards int, settings ...string) *Cluster {
	t.Helper()
	c := &Cluster{settings: settings}
	for i := range shards {
		s := c.startNode(t, p)
		s.Do("cluster", "set-config-epoch", i+1)
		s.Do("cluster", "addslotsrange", i*slots/shards, (i+1)*slots/shards-1)
		c.Shards = append(c.Shards, s)
	}
	c.meet()
	c.URL = c.Shards[0].URL
	return c
}

func (c *Cluster) startNode(t testkit.T, p Program) *Server {
	t.Helper()
	s := p.Start(t, append([]string{
		"cluster-enabled yes", fmt.Sprint("cluster-port ", testproc.FreePort(t)), "cluster-allow-replica-migration no",
	}, c.settings...)...)
	c.nodes = append(c.nodes, s)
	return s
}

// meet introduces every pair, which is quicker than gossip.
func (c *Cluster) meet() {
	for i, s := range c.nodes {
		bus := s.Client.ConfigGet(context.Background(), "cluster-port").Val()["cluster-port"]
		for _, other := range c.nodes[:i] {
			other.Do("cluster", "meet", "127.0.0.1", s.port, bus)
		}
	}
	for _, s := range c.nodes {
		for _, other := range c.nodes {
			s.await(other.id(), "cluster", "nodes")
		}
		s.await("cluster_state:ok", "cluster", "info")
	}
}

func (s *Server) id() string { return s.Do("cluster", "myid") }

// AddShard adds a primary that has no slots.
func (c *Cluster) AddShard() *Server {
	s := c.startNode(c.Shards[0].t, c.Shards[0].program)
	c.meet()
	c.Shards = append(c.Shards, s)
	return s
}

// AddReplica returns a replica of a shard, once it takes writes.
func (c *Cluster) AddReplica(primary *Server) *Server {
	replica := c.startNode(primary.t, primary.program)
	c.meet()
	replica.Do("cluster", "replicate", primary.id())
	primary.awaitReplica(replica)
	return replica
}

// FailOver promotes a replica with CLUSTER FAILOVER and any option. It first waits
// until every node knows the replica as one, since the others refuse it their votes.
func (c *Cluster) FailOver(primary, replica *Server, option ...any) {
	for _, s := range c.nodes {
		s.await("slave "+primary.id(), "cluster", "nodes")
	}
	replica.Do(append([]any{"cluster", "failover"}, option...)...)
	replica.await("role:master", "info", "replication")
	primary.await("role:slave", "info", "replication")
}

// A Migration is a slot on its way between two shards.
type Migration struct {
	cluster  *Cluster
	slot     int
	from, to *Server
}

// Migrate begins to move a slot, as redis-cli --cluster reshard does.
func (c *Cluster) Migrate(slot int, from, to *Server) *Migration {
	to.Do("cluster", "setslot", slot, "importing", from.id())
	from.Do("cluster", "setslot", slot, "migrating", to.id())
	return &Migration{c, slot, from, to}
}

// Move moves up to so many keys, and reports whether there were any.
func (m *Migration) Move(most int) bool {
	keys, err := m.from.Client.ClusterGetKeysInSlot(context.Background(), m.slot, most).Result()
	testkit.Must(m.from.t, err)
	for _, key := range keys {
		m.MoveKey(key)
	}
	return len(keys) > 0
}

// MoveKey moves one key of the slot.
func (m *Migration) MoveKey(key string) {
	m.from.Do("migrate", "127.0.0.1", m.to.port, key, 0, 60_000)
}

// Finish moves the keys that are left, and gives the slot to its new shard.
func (m *Migration) Finish() {
	for more := true; more; {
		more = m.Move(100)
	}
	for _, s := range append([]*Server{m.to, m.from}, m.cluster.Shards...) {
		s.Do("cluster", "setslot", m.slot, "node", m.to.id())
	}
}
