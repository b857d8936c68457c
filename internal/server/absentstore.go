package server

import (
	"context"
	"fmt"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/store"
)

var errNotConnected = fmt.Errorf("%w: the server has yet to reach it", rollcap.ErrUnavailable)

// An absentStore stands in for a store that has yet to be reached. It is its own ledger.
type absentStore struct{}

func (absentStore) Open(context.Context, string, []store.Rule) (store.Ledger, error) {
	return absentStore{}, nil
}

// SupportsMode answers for the shared stores, which have every mode.
func (absentStore) SupportsMode(store.Mode) bool { return true }

func (absentStore) Decide(context.Context, *store.Call) error               { return errNotConnected }
func (absentStore) Refund(context.Context, store.Ticket, []store.Log) error { return errNotConnected }
func (absentStore) Reset(context.Context, []store.Log) error                { return errNotConnected }
func (absentStore) Close() error                                            { return nil }
func (absentStore) Entries(context.Context, store.Log) ([]store.Entry, error) {
	return nil, errNotConnected
}
