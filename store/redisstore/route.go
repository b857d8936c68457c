package redisstore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/store"
)

// A redirect is a cluster's answer that it ran nothing, because a slot has moved or is
// moving. It is MOVED or ASK if it has an address, and otherwise TRYAGAIN.
type redirect struct {
	address string
	ask     bool
}

func (*redirect) Error() string { return "the slot is moving" }

// redirectOf returns nil if the error is no redirect.
func redirectOf(err error) *redirect {
	if address, ok := redis.IsMovedError(err); ok {
		return &redirect{address: address}
	}
	if address, ok := redis.IsAskError(err); ok {
		return &redirect{address: address, ask: true}
	}
	if redis.IsTryAgainError(err) {
		return &redirect{}
	}
	return nil
}

// errMustSplit says that no one script call can reach all the logs. They lie on several
// shards, or in a slot that is moving. While a slot moves, a cluster runs a script on several
// keys only if they all exist on one server.
var errMustSplit = errors.New("the logs lie apart")

func (b *backend) slotOf(s *step) int { return b.layout.slot(s.logs[0].Digest) }

// run performs a step on the primary of its slot.
func (b *backend) run(d *deadline, s *step) error {
	n, err := b.owner(d.ctx, b.slotOf(s))
	if err != nil {
		return err
	}
	err = n.do(d.ctx, s.asJob()...)
	return b.followRedirects(d, n, s, err)
}

// runAll performs steps in parallel, and returns the error of each. d must be enforced.
func (b *backend) runAll(d *deadline, steps []*step) []error {
	// Neighbouring slots mostly have one primary, and their steps then make one job.
	type group struct {
		node     *node
		from, to int
	}
	var groups []group
	errs := make([]error, len(steps))
	for i, s := range steps {
		n, err := b.owner(d.ctx, b.slotOf(s))
		previous := len(groups) - 1
		switch {
		case err != nil:
			errs[i] = err
		case previous >= 0 && groups[previous].node == n && groups[previous].to == i:
			groups[previous].to++
		default:
			groups = append(groups, group{n, i, i + 1})
		}
	}
	_ = inParallel(len(groups), func(k int) error {
		g := groups[k]
		jobErr := g.node.do(d.ctx, steps[g.from:g.to]...)
		for i := g.from; i < g.to; i++ {
			errs[i] = b.followRedirects(d, g.node, steps[i], jobErr)
		}
		return nil
	})
	return errs
}

// followRedirects takes the error of a step's job on a node, and sends the step on until
// it is no longer redirected. go-redis could do that, but would send WAIT on another
// connection than the write.
func (b *backend) followRedirects(d *deadline, n *node, s *step, jobErr error) error {
	for hops := 0; ; hops++ {
		err := s.ownError(jobErr)
		if err == nil {
			return nil
		}
		r, isRedirect := errors.AsType[*redirect](err)
		if !isRedirect {
			return n.diagnose(d.ctx, b.slotOf(s), err)
		}
		d.enforce()
		if r.address == "" && s.alone && len(s.logs) > 1 {
			return errMustSplit
		}
		if hops > 2 { // the servers disagree for now
			if err := d.pause(hops); err != nil {
				return err
			}
		}

		if r.address == "" {
			s.alone = true
		} else {
			s.asking = r.ask
			if r.ask {
				s.alone = true
			} else {
				b.reloadMap()
			}
			n, err = b.nodeAt(d.ctx, r.address, n)
			if err != nil {
				return err
			}
		}
		jobErr = n.do(d.ctx, s.asJob()...)
	}
}

// owner returns the primary of a slot, as far as the client knows.
func (b *backend) owner(ctx context.Context, slot int) (*node, error) {
	if b.cluster == nil {
		return b.single, nil
	}
	client, err := b.cluster.MasterForKey(ctx, b.layout[slot])
	if err != nil {
		b.reloadMap()
		return nil, storeError(err)
	}
	return b.nodeFor(client)
}

// primaries returns the owners of the store's slots, in the order of the slots. It also
// returns an error if some slot has none.
func (b *backend) primaries(ctx context.Context) (nodes []*node, lastErr error) {
	for slot := range b.layout {
		n, err := b.owner(ctx, slot)
		if err != nil {
			lastErr = err
		} else if !slices.Contains(nodes, n) {
			nodes = append(nodes, n)
		}
	}
	return nodes, lastErr
}

// firstSlot returns the index of the first of the store's slots that the node owns.
func (n *node) firstSlot(ctx context.Context) (slot int, owned bool) {
	for slot := range n.backend.layout {
		owner, _ := n.backend.owner(ctx, slot)
		if owner == n {
			return slot, true
		}
	}
	return 0, false
}

func (b *backend) nodeFor(client *redis.Client) (*node, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.nodes == nil {
		return nil, store.ErrClosed
	}
	if b.nodes[client] == nil {
		b.nodes[client] = newNode(b, client)
	}
	return b.nodes[client], nil
}

// nodeAt returns the primary that a redirect names. If the cluster does not list it yet,
// it returns the node that gave the redirect, to be asked again.
func (b *backend) nodeAt(ctx context.Context, address string, asked *node) (*node, error) {
	if b.cluster == nil {
		return nil, fmt.Errorf("rollcap: Redis at %s has become a cluster: open the store again", asked.client.Options().Addr)
	}
	isNamed := func(client *redis.Client) bool {
		return client.Options().Addr == address || client.NodeAddress() == address
	}
	b.mu.Lock()
	clients := slices.Collect(maps.Keys(b.nodes))
	b.mu.Unlock()
	if !slices.ContainsFunc(clients, isNamed) {
		var err error
		clients, err = b.clusterPrimaries(ctx)
		if err != nil {
			return nil, err
		}
	}
	i := slices.IndexFunc(clients, isNamed)
	if i < 0 {
		return asked, nil
	}
	return b.nodeFor(clients[i])
}

// clusterPrimaries rereads the cluster's map, and returns all its primaries.
func (b *backend) clusterPrimaries(ctx context.Context) ([]*redis.Client, error) {
	var mu sync.Mutex
	var clients []*redis.Client
	err := b.withTimeout(ctx, func(ctx context.Context) error {
		return storeError(b.cluster.ForEachMaster(ctx, func(_ context.Context, client *redis.Client) error {
			mu.Lock()
			defer mu.Unlock()
			clients = append(clients, client)
			return nil
		}))
	})
	if err != nil {
		return nil, err
	}
	return clients, nil
}

// reloadMap has the client reread the cluster's map in the background.
func (b *backend) reloadMap() {
	if b.cluster != nil {
		b.cluster.ReloadState(context.Background())
	}
}
