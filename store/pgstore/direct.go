package pgstore

import (
	"context"
	"fmt"
)

// A directConn is what the store knows of a direct connection: one of its own pool that
// reaches a server with no pooler between. Only such a connection can keep settings and
// prepared statements, which halve the server's work for a lone caller.
type directConn struct {
	prepared map[*statement]bool
}

// directSettings applies only if the server's process is the one that the connection was
// told of, since a pooler makes up a process id. The timeouts are the usual ones of a
// transaction. The planner's settings are those of the routines, and schema.sql explains them.
const directSettings = `SELECT set_config(name, value, false) FROM (VALUES
		('lock_timeout', %s), ('idle_in_transaction_session_timeout', %s),
		('plan_cache_mode', 'force_generic_plan'), ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('jit', 'off')
	) settings (name, value) WHERE pg_backend_pid() = %d`

// findDirect sets s.direct if the connection is direct. It asks once for each connection.
func (s *session) findDirect(ctx context.Context) error {
	if !s.db.mayPrepare.Load() {
		return nil
	}
	const key = "rollcap"
	conn := s.conn.Conn().PgConn()
	direct, asked := conn.CustomData()[key].(*directConn)
	if !asked {
		rows, err := s.send(ctx, fmt.Sprintf(directSettings, timeoutLiteral(s.db.shortLockWait()), timeoutLiteral(s.db.timeout), conn.PID()))
		if err != nil {
			return err
		}
		if len(rows) > 0 {
			direct = &directConn{prepared: map[*statement]bool{}}
		}
		conn.CustomData()[key] = direct
	}
	s.direct = direct
	return nil
}
