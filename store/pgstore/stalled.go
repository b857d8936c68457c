package pgstore

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"
)

// stallMark begins each statement of a transaction on logs, so that any instance can tell
// whose transaction it is and how long that may stall.
func stallMark(timeout time.Duration) string {
	return "/* rollcap timeout=" + milliseconds(timeout) + "ms */ "
}

// asLoginSQL undoes any SET ROLE for the rest of a transaction. A server process belongs to
// the role that logged in, and another role can neither watch it nor signal it.
const asLoginSQL = "SET LOCAL ROLE NONE;"

// endStalledSQL ends this role's transactions whose clients have stopped in the middle of a
// message or its reply. The server's own timeout runs only between messages.
//
// An idle connection still shows its last query, even when someone else has started a
// transaction on it by describing a statement.
const endStalledSQL = asLoginSQL + `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE usename = current_user AND datname = current_database() AND xact_start IS NOT NULL
	AND state <> 'idle' AND wait_event_type = 'Client'
	AND state_change < now() - substring(query FROM '^/[*] rollcap timeout=([0-9]{1,10}ms) ')::interval`

// endStalled frees the locks of any instance that was cut off in the middle of a message.
func (db *database) endStalled(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maintenanceTimeout)
	defer cancel()
	_, err := db.execRepeatable(ctx, endStalledSQL)
	return err
}

func warnOfStalls(ctx context.Context, logger *slog.Logger) {
	cmp.Or(logger, slog.Default()).WarnContext(ctx, "rollcap: the PostgreSQL role may not end stalled transactions, so an instance that is cut off can leave keys locked: "+
		"grant it SELECT ON pg_stat_activity and EXECUTE ON FUNCTION pg_terminate_backend, and restart")
}

// cancelStandbyWait ends a server process's wait for a synchronous standby, during which it
// does not notice that its client has left. The process had started by the server's time startedBy.
func (db *database) cancelStandbyWait(ctx context.Context, pid, startedBy int64) error {
	_, err := db.execRepeatable(ctx, asLoginSQL+fmt.Sprintf(`SELECT pg_cancel_backend(pid) FROM pg_stat_activity
		WHERE pid = %d AND wait_event = 'SyncRep' AND backend_start < to_timestamp(%d / 1e6)`, pid, startedBy))
	return err
}
