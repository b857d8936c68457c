// Package storetest is the conformance suite for stores. A store's test passes a
// [Subject] to [Run].
//
// The suite drives the store through a rollcap.Limiter. It runs worked examples and
// scenarios, compares seeded random operations with a naive model, and checks that
// concurrent calls are linearizable. It needs only the standard library.
package storetest

import (
	"testing"
	"time"

	"github.com/rollcap/rollcap/store"
)

// A Subject is a kind of store to test.
type Subject struct {
	// New returns an empty store, and registers its clean-up with t. The store
	// must take its time from clock alone, for decisions and for expiry.
	New func(t *testing.T, clock func() time.Time) store.Store
	// ExplicitTimes has every call bring its time, in place of the clock.
	ExplicitTimes bool
	// Sharded is for a store that, like a Redis cluster, cannot always take a
	// call's logs in one step. Only calls on one log must then be linearizable.
	Sharded bool
	// Quick runs every kind of test, but with fewer and shorter random and concurrent
	// rounds. It suits everyday runs. A store conforms only if it passes without it.
	Quick bool
}

// size chooses how much a test does.
func (s Subject) size(quick, full int) int {
	if s.Quick {
		return quick
	}
	return full
}

// Run runs the whole suite.
func Run(t *testing.T, s Subject) {
	t.Run("cases", s.testCases)
	t.Run("boundaries", s.testBoundaries)
	t.Run("reservations", s.testReservations)
	t.Run("marshalled reservation", s.testMarshalledReservation)
	t.Run("refund report", s.testRefundReport)
	t.Run("long list", s.testLongList)
	t.Run("identity", s.testIdentity)
	t.Run("changed rules", s.testChangedRules)
	t.Run("ids", s.testIDs)
	t.Run("true costs", s.testTrueCosts)
	t.Run("bans", s.testBans)
	t.Run("records", s.testRecords)
	t.Run("random", s.testRandom)
	t.Run("race", s.testRace)
	t.Run("impatient callers", s.testImpatientCallers)
	t.Run("linearizable", s.testLinearizable)
}
