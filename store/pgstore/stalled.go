package pgstore

import (
	"context"
	"time"
)

// stallMark begins each statement of a message, so that any instance can tell whose
// transaction it is and how long that may stall.
func stallMark(timeout time.Duration) string {
	return "/* rollcap timeout=" + milliseconds(timeout) + "ms */ "
}

// endStalledSQL ends this role's transactions whose clients have stopped in the middle of a
// message or its reply. The server's own timeout runs only between messages.
const endStalledSQL = `SELECT pg_terminate_backend(pid) FROM pg_stat_activity
	WHERE usename = current_user AND datname = current_database() AND xact_start IS NOT NULL AND wait_event_type = 'Client'
	AND state_change < now() - substring(query FROM '^/[*] rollcap timeout=([0-9]{1,10}ms) ')::interval`

// endStalled frees the locks of any instance that was cut off in the middle of a message.
func (db *database) endStalled(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, maintenanceTimeout)
	defer cancel()
	_, err := db.execRepeatable(ctx, endStalledSQL)
	return err
}
