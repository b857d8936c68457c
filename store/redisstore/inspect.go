package redisstore

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/rollcap/rollcap/store"
)

// health is what an inspection found.
type health struct {
	// runID names the server's process.
	runID string
	// serverTime is the server's clock, in microseconds, shortly before asOf.
	serverTime int64
	asOf       time.Time
	// checkedForLoss is set if the inspection was able to look for lost data.
	checkedForLoss bool
	// err is why the store cannot use the server, or nil.
	err error
}

// serverTimeAt returns the earliest that the server's clock can read at a moment.
func (h *health) serverTimeAt(t time.Time) int64 { return h.serverTime + t.Sub(h.asOf).Microseconds() }

// errorWhileServing returns h.err for a call to fail with. It does not match ErrInvalid,
// which would say that the request is at fault.
func (h *health) errorWhileServing() error {
	if errors.Is(h.err, store.ErrInvalid) {
		return errors.New(strings.Replace(h.err.Error(), store.ErrInvalid.Error(), "rollcap", 1))
	}
	return h.err
}

// inspect checks the server's settings and marker, restores a lost marker, and looks for
// lost data and lost replicas. Calls rely on the result until the next inspection, unless
// the server could not be asked.
func (n *node) inspect(ctx context.Context) *health {
	h := &health{}
	h.err = n.fillHealth(ctx, h)
	if h.err == nil || errors.Is(h.err, store.ErrInvalid) {
		n.health.Store(h)
	} else {
		n.forgetHealth()
	}
	return h
}

func (n *node) fillHealth(ctx context.Context, h *health) error {
	info, err := n.checkSettings(ctx)
	if err != nil {
		return err
	}
	h.runID = info["run_id"]
	h.serverTime, h.asOf = number(info["server_time_usec"]), time.Now()

	listed, err := n.checkWait(ctx, info)
	if err != nil {
		return err
	}
	n.replication.observeInfo(h.runID, listed, n.backend.waitForReplicas && n.canFailOver())
	// A new server is usually verified at once, so calls need not fail meanwhile. Another
	// inspection may have met it first, and still be waiting for its answer.
	failover := n.replication.unverified()
	if failover != nil && failover.isNewServer && !failover.asked {
		_ = n.verifyPrimary(ctx, n.backend.timeout/2) // calls report it, and the next refresh asks again
	}

	n.countEvictions(ctx, info)
	slot, owned := n.firstSlot(ctx)
	if owned {
		h.checkedForLoss = n.checkForLoss(ctx, slot, h)
		n.checkCrossing(ctx, slot, info)
	}
	return n.checkMarker(ctx, true)
}

// forgetHealth follows a failure. It has the node inspected before its next batch, and
// the cluster's map read again.
func (n *node) forgetHealth() {
	n.health.Store(nil)
	n.backend.reloadMap()
}
