package rollcap

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/store"
)

const (
	// MaxIDBytes bounds a request's id.
	MaxIDBytes = 128
	// DefaultRepeatWindow is Config.RepeatWindow unless that is set.
	DefaultRepeatWindow = 5 * time.Minute
)

// WithID returns a view of the limiter for one request and its retries:
//
//	d, err := limiter.WithID(requestID).Allow(ctx, key)
//
// Once the request has been admitted, the same call with the same id, keys and costs is
// admitted again without a charge, marked Repeated, until Config.RepeatWindow has passed
// or the request is refunded. An id is therefore a free pass for whoever chooses it:
// never take one from a client. The id "" is none.
func (l *Limiter) WithID(id string) *Limiter { return &Limiter{l.policy, l.cost, id} }

func (l *Limiter) validateID() error {
	if len(l.id) > MaxIDBytes {
		return fmt.Errorf("%w: the id has %d bytes, want at most %d", ErrInvalid, len(l.id), MaxIDBytes)
	}
	if l.id != "" && l.plan.IDRule == decision.None {
		return lacksFeature("request ids")
	}
	return nil
}

// Each kind of call has its own ids, so that one id can serve for a request's admission
// and for its charge. These bytes are part of what is stored.
const (
	allowID   = 'a'
	reserveID = 'r'
	chargeID  = 'c'
	settleID  = 's'
	probeID   = 'p'
	// hashedID starts the key of any kind that was too long.
	hashedID = '#'
)

func idKind(request *Request) byte {
	switch {
	case request.Reserve:
		return reserveID
	case request.Charge:
		return chargeID
	}
	return allowID
}

// appendIDKey appends the key under which a request with an id is remembered. It covers the
// rule, key and cost of each enforced check, in an order that reordering the rules keeps.
// If none is enforced it covers the shadows, so that a sharded store can keep it beside them.
func (p *policy) appendIDKey(dst []byte, kind byte, id string, checks []store.Check) []byte {
	onlyShadows := true
	for i := range checks {
		onlyShadows = onlyShadows && checks[i].Shadow
	}
	covered := make([]int, 0, manyChecks)
	for i := range checks {
		if checks[i].Shadow == onlyShadows && checks[i].Mode != store.Ban {
			covered = append(covered, i)
		}
	}
	slices.SortFunc(covered, func(i, j int) int {
		a, b := &checks[i], &checks[j]
		return cmp.Or(cmp.Compare(p.rules[a.Rule].Name, p.rules[b.Rule].Name), cmp.Compare(a.Key, b.Key))
	})
	start := len(dst)
	dst = appendText(append(dst, kind), id)
	for _, i := range covered {
		c := &checks[i]
		cost := c.Cost
		if c.Mode == store.CheckOnly {
			cost = 0 // its Cost is only the room that it needs
		}
		dst = appendText(appendText(dst, p.rules[c.Rule].Name), c.Key)
		dst = binary.AppendUvarint(dst, uint64(cost))
	}
	if len(dst)-start <= maxPlainIDKey {
		return dst
	}
	sum := sha256.Sum256(dst[start:])
	return append(append(dst[:start], hashedID), sum[:]...)
}

// maxPlainIDKey is the longest key that is not hashed to keep a reservation short. The
// store hashes every key in any case.
const maxPlainIDKey = 128

// settleKey returns the key under which a reservation is remembered as settled.
func settleKey(ticket store.Ticket) string {
	return string(binary.BigEndian.AppendUint64([]byte{settleID}, uint64(ticket)))
}
