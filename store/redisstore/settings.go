package redisstore

import (
	"context"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

const acceptLosses = "or accept lost counts with volatile=true in the URL or Options.Volatile"

// checkSettings returns the server's INFO, and an error if the store cannot use it.
func (n *node) checkSettings(ctx context.Context) (map[string]string, error) {
	info, err := readInfo(ctx, n.client)
	if err != nil {
		return nil, err
	}
	fault := n.backend.kindFault(info)
	if fault != "" {
		return info, n.unusable(fault)
	}
	if info["role"] == "slave" && n.backend.cluster == nil { // in a cluster it redirects
		return info, fmt.Errorf("%w: Redis at %s %w", store.ErrUnavailable, n.name(), errReplica)
	}
	if info["loading"] == "1" { // it reports no append-only file until it has read that file
		return info, fmt.Errorf("%w: Redis at %s is loading its data", store.ErrUnavailable, n.name())
	}
	fault = n.backend.durabilityFault(info)
	if fault != "" {
		return info, n.unusable(fault)
	}
	return info, nil
}

func (n *node) unusable(fault string) error {
	return fmt.Errorf("%w: Redis at %s %s", store.ErrInvalid, n.name(), fault)
}

// kindFault says why the store cannot work on a server at all, or returns "".
func (b *backend) kindFault(info map[string]string) string {
	major, _, _ := strings.Cut(info["redis_version"], ".")
	clustered := info["cluster_enabled"] == "1"
	switch {
	case info["redis_mode"] == "sentinel" || info["server_mode"] == "sentinel":
		return "is a Sentinel: add ?sentinel=PRIMARY_NAME to the URL, or use redis.NewFailoverClient"
	case info["dragonfly_version"] != "":
		return "is Dragonfly, which does not run scripts with the flags of Redis 7: use Redis or Valkey"
	case number(major) < 7 || info["arch_bits"] == "32":
		return fmt.Sprintf("is version %q, want a 64-bit Redis 7.0 or later, or Valkey", info["redis_version"])
	case clustered && b.cluster == nil:
		return "is part of a cluster: use redis.NewClusterClient"
	case !clustered && b.cluster != nil:
		return "is not part of a cluster: use redis.NewClient or redis.NewFailoverClient"
	}
	return ""
}

// durabilityFault says all the ways in which a server may lose counts, or returns "".
func (b *backend) durabilityFault(info map[string]string) string {
	var faults, remedies []string
	if info["aof_enabled"] != "1" {
		faults = append(faults, "has no append-only file, so a crash would free blocked keys")
		remedies = append(remedies, "set appendonly to yes")
	}
	if policy := info["maxmemory_policy"]; policy != "noeviction" {
		setting := fmt.Sprintf("has maxmemory-policy %q", policy)
		if policy == "" {
			setting = "does not report its maxmemory-policy"
		}
		faults = append(faults, setting+", so it may evict live logs")
		remedies = append(remedies, "set maxmemory-policy to noeviction")
	}
	if b.volatile || faults == nil {
		return ""
	}
	return strings.Join(faults, ", and ") + ": " + strings.Join(remedies, " and ") + ", " + acceptLosses
}

// checkWait returns the replicas that writes can wait for. A server that lacks WAIT has
// none of those, and if it has any replica, only a volatile store accepts it.
func (n *node) checkWait(ctx context.Context, info map[string]string) (replicas, error) {
	if !n.backend.waitForReplicas || info["role"] == "slave" {
		return replicas{}, nil
	}
	listed := listReplicas(info)
	if len(listed.addresses) == 0 {
		return listed, nil
	}
	err := n.client.Do(ctx, "wait", 0, 1).Err()
	isMissing := redis.HasErrorPrefix(err, "unknown command") || redis.HasErrorPrefix(err, "unsupported command")
	switch {
	case !isMissing:
		return listed, storeError(err)
	case n.backend.volatile:
		return replicas{addresses: listed.addresses}, nil
	}
	return listed, n.unusable("has replicas but no WAIT command, so a failover would lose counts: enable WAIT, " + acceptLosses)
}

// checkReplicas fails if a failover could promote a server that the store would
// then refuse. It passes over a replica that it cannot ask.
func (n *node) checkReplicas(ctx context.Context, info map[string]string) error {
	if n.backend.volatile || !n.canFailOver() {
		return nil
	}
	addresses := listReplicas(info).addresses
	return inParallel(len(addresses), func(i int) error {
		theirs, _ := n.readInfoAt(ctx, addresses[i]) // without an answer it has no role
		fault := n.backend.durabilityFault(theirs)
		if theirs["role"] != "slave" || theirs["loading"] == "1" || fault == "" {
			return nil
		}
		return fmt.Errorf("%w: the Redis replica at %s, which a failover may promote, %s", store.ErrInvalid, addresses[i], fault)
	})
}

// checkSingleShard fails if an endpoint that is no cluster has several shards behind
// it. Such an endpoint would pass lone calls, and refuse batches.
func (n *node) checkSingleShard(ctx context.Context) error {
	peek := &step{op: remote.Peek, logs: make([]remote.Log, 16)}
	for i := range peek.logs {
		peek.logs[i] = remote.Log{Window: 1, Retain: 1, Check: &store.Check{Cost: 1, Limit: 1}}
		peek.logs[i].Digest[0] = byte(i)
	}
	c := &scriptCall{steps: []*step{peek}, serverIsFull: true, sendSource: true} // so that any server runs it
	err := n.client.Process(ctx, c.command(ctx, n.backend, nil))
	if redis.HasErrorPrefix(err, "CROSSSLOT") {
		return n.unusable("has several shards behind one endpoint, and answers CROSSSLOT to a batch: turn on its cluster API, or use a database with one shard")
	}
	return storeError(err)
}
