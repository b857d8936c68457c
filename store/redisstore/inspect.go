package redisstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap"
)

const (
	formatVersion = "1"
	inspectEvery  = 500 * time.Millisecond
)

// health is what an inspection found.
type health struct {
	replicas
	err error
}

// errorWhileServing is err, but no longer ErrInvalid: the request is not at fault.
func (h *health) errorWhileServing() error {
	if errors.Is(h.err, rollcap.ErrInvalid) {
		return errors.New(strings.Replace(h.err.Error(), rollcap.ErrInvalid.Error(), "rollcap", 1))
	}
	return h.err
}

// inspect checks the server's settings and marker, and restores a lost marker.
// What it finds holds until the next inspection, unless that is a failure to ask.
func (n *node) inspect(ctx context.Context) *health {
	h := &health{}
	if h.replicas, h.err = n.checkSettings(ctx); h.err == nil {
		h.err = n.checkMarker(ctx, true)
	}
	if h.err == nil || errors.Is(h.err, rollcap.ErrInvalid) {
		n.health.Store(h)
	} else {
		n.doubt()
	}
	return h
}

// readInfo returns the fields of INFO, which unlike CONFIG every provider allows.
func readInfo(ctx context.Context, client *redis.Client) (map[string]string, error) {
	text, err := client.Info(ctx).Result()
	return parseInfo(text), explain(err)
}

func parseInfo(text string) map[string]string {
	info := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[name] = value
	}
	return info
}

func (n *node) checkSettings(ctx context.Context) (replicas, error) {
	stalled := n.stall.Load()
	info, err := readInfo(ctx, n.client)
	if err != nil {
		return replicas{}, err
	}
	version, _, _ := strings.Cut(info["redis_version"], ".")
	major, _ := strconv.Atoi(version)
	kind, fault := rollcap.ErrInvalid, ""
	switch clustered := info["cluster_enabled"] == "1"; {
	case info["redis_mode"] == "sentinel" || info["server_mode"] == "sentinel":
		fault = "is a Sentinel: add ?sentinel=PRIMARY_NAME to the URL, or use redis.NewFailoverClient"
	case major < 7 || info["arch_bits"] == "32":
		fault = fmt.Sprintf("is version %q, want a 64-bit Redis 7.0 or later, or Valkey", info["redis_version"])
	case clustered && n.backend.cluster == nil:
		fault = "is part of a cluster: use redis.NewClusterClient"
	case !clustered && n.backend.cluster != nil:
		fault = "is not part of a cluster: use redis.NewClient or redis.NewFailoverClient"
	case info["maxmemory_policy"] != "noeviction":
		fault = fmt.Sprintf("has maxmemory-policy %q, so it may evict live logs: set maxmemory-policy to noeviction", info["maxmemory_policy"])
	case info["role"] == "slave" && !clustered: // in a cluster it redirects
		kind, fault = rollcap.ErrUnavailable, "is a replica: connect to its primary"
	}
	if fault != "" {
		return replicas{}, fmt.Errorf("%w: Redis at %s %s", kind, n.client.Options().Addr, fault)
	}
	return n.countReplicas(info, stalled), nil
}

// checkMarker compares the marker in the node's first slot with the store's own.
// If there is none, claim writes it.
func (n *node) checkMarker(ctx context.Context, claim bool) error {
	b := n.backend
	for slot := range b.layout {
		if owner, _ := b.owner(ctx, slot); owner != n {
			continue
		}
		key, slots := b.layout.marker(slot), strconv.Itoa(len(b.layout))
		own := formatVersion + " " + slots + " " + b.secret.Fingerprint()
		stored, err := markerScript.Run(ctx, b.client, []string{key}, own, claim, b.waitForReplicas, b.cluster != nil).Text()
		if err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return explain(err)
		}
		switch parts := strings.Fields(stored); {
		case len(parts) != 3 || parts[0] != formatVersion:
			return fmt.Errorf("%w: the Redis key %s names a format other than %s: use the rollcap that wrote it, or an empty store",
				rollcap.ErrInvalid, key, formatVersion)
		case parts[1] != slots:
			return fmt.Errorf("%w: the store was made with %s cluster slots, not %s: give that number, or use an empty store",
				rollcap.ErrInvalid, parts[1], slots)
		default:
			return b.secret.Check(parts[2])
		}
	}
	return nil
}
