package policy

import (
	"context"
	"errors"
	"reflect"
	"sync"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/store"
)

// A follower keeps a copy of the overrides and resets in a shared store. All the limiters on
// that store use the same one, so it is polled once however many policies a program opens.
type follower struct {
	desk *operator.Desk
	logs store.Store
	// users counts the open limiters, and stop ends the polling.
	users int
	stop  func()
}

var followers = struct {
	sync.Mutex
	byStore map[store.Store]*follower
}{byStore: map[store.Store]*follower{}}

// follow returns a store's follower once that is up to date, or nil if no server can share the
// store. In an outage, the follower catches up later.
func follow(ctx context.Context, logs store.Store) (*follower, error) {
	keeper, isShared := logs.(store.SharedRecordKeeper)
	if !isShared {
		return nil, nil
	}
	f := useFollower(logs, keeper.RecordSecret())
	err := f.desk.Connect(ctx, keeper)
	if err != nil && !errors.Is(err, rollcap.ErrUnavailable) {
		f.release()
		return nil, err
	}
	return f, nil
}

func useFollower(logs store.Store, secret []byte) *follower {
	if !reflect.ValueOf(logs).Comparable() { // it cannot be a map's key
		logs = &struct{ store.Store }{logs}
	}
	followers.Lock()
	defer followers.Unlock()
	f := followers.byStore[logs]
	if f == nil {
		f = &follower{desk: operator.New(operator.Config{Secret: secret}), logs: logs}
		ctx, cancel := context.WithCancel(context.Background())
		var polling sync.WaitGroup
		polling.Go(func() { f.desk.Run(ctx) })
		f.stop = func() { cancel(); polling.Wait() }
		followers.byStore[logs] = f
	}
	f.users++
	return f
}

// release does nothing to a nil follower.
func (f *follower) release() {
	if f == nil {
		return
	}
	followers.Lock()
	f.users--
	unused := f.users == 0
	if unused {
		delete(followers.byStore, f.logs)
	}
	followers.Unlock()
	if unused {
		f.stop()
	}
}
