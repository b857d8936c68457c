package redisstore

import "github.com/rollcap/rollcap/store"

var _ store.ModeSupporter = (*Store)(nil)

// SupportsMode implements [store.ModeSupporter].
func (*Store) SupportsMode(mode store.Mode) bool { return mode <= store.Ban }
