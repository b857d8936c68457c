package redisstore

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	refreshEvery = 500 * time.Millisecond
	// longLogRefreshes is for how many refreshes a node that has met a long log expects more.
	longLogRefreshes = int64(time.Hour / refreshEvery)
)

// watch refreshes the primaries until ctx ends. One that hangs does not delay the others.
func (b *backend) watch(ctx context.Context) {
	ticker := time.NewTicker(refreshEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		nodes, _ := b.primaries(ctx) // calls report a slot that has no owner
		b.mu.Lock()
		maps.DeleteFunc(b.nodes, func(_ *redis.Client, n *node) bool { return !slices.Contains(nodes, n) })
		b.mu.Unlock()
		for _, n := range nodes {
			n.expectsLongLogsFor.Add(-1)
			stillRefreshing := n.refreshing.Swap(true)
			if stillRefreshing {
				continue
			}
			go func() {
				defer n.refreshing.Store(false)
				_ = n.refresh(ctx) // calls report what it finds
				n.warnOfSilentReplicas(ctx)
			}()
		}
	}
}

// refresh brings all that the store knows of a primary up to date. It inspects the server,
// probes its replicas, and verifies that it is still the primary. An outage in the last
// two is not returned: it stops admissions, and those report it.
func (n *node) refresh(ctx context.Context) error {
	b := n.backend
	var h *health
	err := b.withTimeout(ctx, func(ctx context.Context) error {
		h = n.inspect(ctx)
		return h.err
	})
	if err != nil {
		return err
	}
	probeErr := b.withTimeout(ctx, func(ctx context.Context) error { return n.probe(ctx, h) })
	// Verifying asks other servers in up to three rounds, and one that hangs delays its round.
	verifyErr := n.verifyPrimary(ctx, 4*b.timeout)
	err = worseError(probeErr, verifyErr)
	if isOutage(err) {
		return nil
	}
	return err
}

// ping returns why the primary could not acknowledge an admission now, or nil.
func (n *node) ping(ctx context.Context) error {
	h := n.inspect(ctx)
	if h.err != nil {
		return h.errorWhileServing()
	}
	replicas, err := n.replication.required()
	if err != nil || replicas == 0 {
		return err
	}
	return n.probe(ctx, h)
}

// warnOfSilentReplicas logs once if a replica stays silent for longer than it usually
// does after a sync.
func (n *node) warnOfSilentReplicas(ctx context.Context) {
	const usualRefreshes = 4
	silent := n.replication.silent()
	if silent == 0 {
		n.silentRefreshes = 0
		return
	}
	n.silentRefreshes++
	if n.silentRefreshes == usualRefreshes {
		n.backend.logger.WarnContext(ctx, "Redis lists replicas that have acknowledged nothing, so writes do not wait for them yet",
			"server", n.name(), "replicas", silent)
	}
}
