package pgstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/rollcap/rollcap/internal/faultlog"
	"github.com/rollcap/rollcap/store"
)

const (
	sweepEvery = time.Second
	// sweepStep bounds the rows of each table that one transaction locks.
	sweepStep = 500
)

// runSweeper ends stalled transactions and removes expired rows, until ctx ends. Instances
// that sweep at the same time skip each other's rows.
func (db *database) runSweeper(ctx context.Context, logger *slog.Logger) {
	faults := faultlog.Log{Logger: logger}
	report := func(message string, err error) {
		// An outage is not logged here, since the calls report it.
		if err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrUnavailable) {
			faults.Error(ctx, message, err)
		}
	}
	mayEndStalled := true
	for {
		select {
		case <-time.After(sweepEvery):
		case <-ctx.Done():
			return
		}
		report("rollcap: expired rows were not removed", db.sweepAll(ctx))
		if !mayEndStalled {
			continue
		}
		err := db.endStalled(ctx)
		if sqlState(err) == codeNoPrivilege {
			mayEndStalled = false // each try would cost a connection, and a line in the server's log
			warnOfStalls(ctx, logger)
			continue
		}
		report("rollcap: stalled transactions were not ended", err)
	}
}

// sweepAll takes steps at the server's time until no more rows are due.
func (db *database) sweepAll(ctx context.Context) error {
	for {
		more, err := db.sweep(ctx, "rollcap_now()")
		if err != nil || !more {
			return err
		}
	}
}

// sweep takes one step at the time that an SQL expression gives.
func (db *database) sweep(ctx context.Context, now string) (more bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, maintenanceTimeout)
	defer cancel()
	rows, err := db.execRepeatable(ctx, fmt.Sprintf("SELECT rollcap_sweep(%s, %d)::integer", now, sweepStep))
	if err != nil {
		return false, err
	}
	return rows[0].number(0) == 1, nil
}
