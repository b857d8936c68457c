package redisstore

import "github.com/rollcap/rollcap/store"

var _ store.ModeSupporter = (*Store)(nil)

// SupportsMode implements [store.ModeSupporter].
func (*Store) SupportsMode(mode store.Mode) bool { return mode <= store.Ban }

// hasLimit reports whether a check counts its log against a limit.
func hasLimit(c *store.Check) bool { return c.Mode <= store.RecordOnly }

// addsEntry reports whether a check that fits has its cost recorded.
func addsEntry(c *store.Check) bool { return c.Mode != store.CheckOnly && c.Mode != store.Ban }
