package redisstore

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// A cluster lets a script call declare the keys of only one slot, but a script with the
// flag allow-cross-slot-keys can reach all those of its node. So a batch is usually one
// call. The script reads every key before it writes any, so a call that cannot reach one of
// them does nothing. The node then goes slot by slot until its next inspection.

var crossSlotsScript = redis.NewScript(readLua("crossslots.lua"))

// checkCrossing finds out whether the node's script calls may cross slots. It takes a slot
// that the node owns, and the node's INFO.
func (n *node) checkCrossing(ctx context.Context, slot int, info map[string]string) {
	// These versions put keys in the wrong slot when they load such a call's writes from the
	// append-only file.
	version := info["valkey_version"]
	allowed := len(n.backend.layout) > 1 && version != "9.0.0" && version != "9.0.1"
	if allowed {
		keys := []string{n.backend.layout.marker(slot)}
		allowed, _ = crossSlotsScript.Run(ctx, n.client, keys).Bool() // it is false after an error
	}
	n.crossesSlots.Store(allowed)
}

// fitOneCall reports whether one script call can probably reach all the logs. A request with
// an id has a receipt in each of its slots, and a step can have only one.
func (b *backend) fitOneCall(ctx context.Context, logs []remote.Log) bool {
	if b.layout.inOneSlot(logs) {
		return true
	}
	if logs[0].Mode == store.Once {
		return false
	}
	first, err := b.owner(ctx, b.layout.slot(logs[0].Digest))
	if err != nil || !first.crossesSlots.Load() {
		return false
	}
	return !slices.ContainsFunc(logs[1:], func(log remote.Log) bool {
		n, _ := b.owner(ctx, b.layout.slot(log.Digest))
		return n != first
	})
}

// divideCalls returns calls that each keep to one slot. A step that cannot do so fails with
// errMustSplit.
func (b *backend) divideCalls(calls []*scriptCall) (divided []*scriptCall) {
	for _, whole := range calls {
		bySlot := map[int]*scriptCall{}
		for _, s := range whole.steps {
			if !b.layout.inOneSlot(s.logs) {
				s.err = errMustSplit
				continue
			}
			slot := b.slotOf(s)
			c := bySlot[slot]
			if c == nil {
				c = &scriptCall{serverIsFull: whole.serverIsFull, sendSource: whole.sendSource}
				bySlot[slot] = c
				divided = append(divided, c)
			}
			c.steps = append(c.steps, s)
		}
	}
	return divided
}
