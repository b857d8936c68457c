package redisstore

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/digest"
	"github.com/rollcap/rollcap/store/internal/remote"
)

var checkpointSource = readLua("checkpoint.lua")

const lossMessage = "Redis has lost data, so keys may have regained quota early"

// A checkpoint is a time that the store wrote after its other writes. A server that
// no longer has it has lost data. Each process of a server has a field of its own,
// so that other instances' later checkpoints cannot hide a loss.
type checkpoint struct {
	runID string
	// created is when the hash of checkpoints was made, and at is the time written.
	created, at int64
}

// An admission is what the store knows of an entry that it has acknowledged.
type admission struct {
	log digest.Digest
	// expires is the earliest that the entry can expire, by the server's clock.
	expires int64
}

// A history is what the store knows that a primary should have. It is safe for
// concurrent use.
type history struct {
	mu sync.Mutex
	// writes counts the batches that wrote, and covered is how many of those a
	// checkpoint has followed.
	writes, covered int64
	// newest is the last admission, or zero if a reset or checkpoint has followed it.
	newest admission
	// evicted is how many keys the process runID had evicted when last asked.
	runID   string
	evicted int64
}

// observeWrites takes in a call that has been answered. It ran no earlier than ranAfter,
// by the server's clock.
func (hist *history) observeWrites(c *scriptCall, ranAfter int64) {
	if !slices.ContainsFunc(c.steps, (*step).wrote) {
		return
	}
	hist.mu.Lock()
	defer hist.mu.Unlock()
	hist.writes++
	for _, s := range c.steps {
		log := &s.logs[0]
		if log.Mode == store.Once && len(s.logs) > 1 {
			log = &s.logs[1]
		}
		switch {
		case s.op == remote.Reset:
			hist.newest = admission{}
		case s.op == remote.Spend && s.wrote() && !s.hold && !s.refused && !s.repeated && !log.Shadow && log.Mode == store.Enforce:
			hist.newest = admission{log.Digest, ranAfter + log.Window}
		}
	}
}

// observeEvictions returns how many keys a server has evicted since it was last asked.
func (hist *history) observeEvictions(runID string, total int64) (more int64) {
	hist.mu.Lock()
	defer hist.mu.Unlock()
	if runID != "" && runID == hist.runID {
		more = total - hist.evicted
	}
	hist.runID, hist.evicted = runID, total
	return more
}

// countEvictions reports keys that the server has evicted. They may be another
// application's.
func (n *node) countEvictions(ctx context.Context, info map[string]string) {
	evicted := n.history.observeEvictions(info["run_id"], number(info["evicted_keys"]))
	if evicted > 0 {
		n.backend.evictionLog.Error(ctx, lossMessage, fmt.Errorf("it evicted %d keys", evicted), slog.String("server", n.name()))
		n.backend.losses.Add(1)
	}
}

// checkForLoss reports a loss if the server lacks what the store has written. It returns
// false if it could not find out.
func (n *node) checkForLoss(ctx context.Context, slot int, h *health) (checked bool) {
	known := n.backend.checkpoints[slot].Load()
	if known == nil {
		return true
	}
	stored, err := n.client.HGetAll(ctx, n.backend.layout.checkpoints(slot)).Result()
	switch {
	case err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE"):
		return false
	case number(stored["created"]) != known.created:
		n.reportLoss(ctx, slot, known, causeEmptied)
	case number(stored[known.runID]) < known.at:
		n.reportLoss(ctx, slot, known, causeRolledBack)
	case h.runID != known.runID:
		lost := n.lacksNewest(ctx, h)
		if lost {
			n.reportLoss(ctx, slot, known, causeRolledBack)
		}
	}
	return true
}

const (
	causeEmptied    = "it was flushed, or restarted or was replaced without its data"
	causeRolledBack = "it restarted from an older copy of its data, or a replica that was behind took its place"
)

// lacksNewest reports whether the server has lost the last admission, if no checkpoint
// has followed that.
func (n *node) lacksNewest(ctx context.Context, h *health) bool {
	n.history.mu.Lock()
	newest := n.history.newest
	n.history.mu.Unlock()
	if newest.expires == 0 {
		return false
	}
	expiry, err := n.client.Do(ctx, "pexpiretime", n.backend.layout.log(newest.log)).Int64()
	const neverExpires = -1
	isLive := newest.expires > h.serverTimeAt(time.Now().Add(n.backend.timeout))
	return err == nil && isLive && expiry != neverExpires && expiry < newest.expires/1000
}

// reportLoss counts a loss once, however many inspections find it.
func (n *node) reportLoss(ctx context.Context, slot int, lost *checkpoint, cause string) {
	isFirst := n.backend.checkpoints[slot].CompareAndSwap(lost, nil)
	if isFirst {
		n.backend.logger.ErrorContext(ctx, lossMessage, "server", n.name(), "error", cause)
		n.backend.losses.Add(1)
	}
}

// checkpointIsDue is false for an idle store, which then writes nothing.
func (n *node) checkpointIsDue(slot int, h *health) bool {
	known := n.backend.checkpoints[slot].Load()
	n.history.mu.Lock()
	defer n.history.mu.Unlock()
	return known == nil || known.runID != h.runID || n.history.writes > n.history.covered
}

// A checkpointWrite is a checkpoint on its way to the server.
type checkpointWrite struct {
	slot     int
	replaces *checkpoint
	// covers is the number of batches that wrote before it.
	covers int64
	// due is false if it is written only to test the replicas.
	due   bool
	reply *redis.Cmd
}

func (n *node) queueCheckpoint(ctx context.Context, pipe redis.Pipeliner, slot int, h *health) checkpointWrite {
	write := checkpointWrite{slot: slot, replaces: n.backend.checkpoints[slot].Load(), due: n.checkpointIsDue(slot, h)}
	n.history.mu.Lock()
	write.covers = n.history.writes
	n.history.mu.Unlock()
	write.reply = pipe.Eval(ctx, checkpointSource, []string{n.backend.layout.checkpoints(slot)}, h.runID)
	return write
}

// keepCheckpoint remembers a checkpoint that the replicas have taken, so that later
// inspections look for it. One on an unverified primary may rightly be lost. One after an
// inspection that could not look for a loss would hide that loss.
func (n *node) keepCheckpoint(ctx context.Context, write checkpointWrite, h *health) {
	times, _ := write.reply.Int64Slice()
	if len(times) != 2 || !write.due || !h.checkedForLoss || n.replication.unverified() != nil {
		return
	}
	next := &checkpoint{runID: h.runID, created: times[0], at: times[1]}
	if write.replaces != nil && write.replaces.created != next.created {
		n.reportLoss(ctx, write.slot, write.replaces, causeEmptied)
	}
	kept := n.backend.checkpoints[write.slot].CompareAndSwap(write.replaces, next)
	if !kept {
		return
	}
	n.history.mu.Lock()
	defer n.history.mu.Unlock()
	n.history.covered = write.covers
	if n.history.writes == write.covers {
		n.history.newest = admission{}
	}
}
