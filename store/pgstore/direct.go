package pgstore

import (
	"context"
	"fmt"
	"time"
)

// A directConn is what the store knows of a direct connection: one of its own pool that
// reaches a server with no pooler between. Only such a connection can keep settings and
// prepared statements, which halve the server's work for a lone caller.
type directConn struct {
	prepared map[*statement]bool
	// serverTime is the time that the last transaction read, and askedAt is when it was sent.
	serverTime int64
	askedAt    time.Time
}

// directKey is where a connection's custom data has its *directConn, which is nil if it is not direct.
const directKey = "rollcap"

// directSettings applies only if the server's process is the one that the connection was
// told of, since a pooler makes up a process id. The first three are the usual ones of a
// transaction. The planner's settings are those of the routines, and schema.sql explains them.
const directSettings = `SELECT set_config(name, value, false) FROM (VALUES
		('lock_timeout', %s), ('idle_in_transaction_session_timeout', %s),
		('default_transaction_isolation', 'read committed'),
		('plan_cache_mode', 'force_generic_plan'), ('enable_seqscan', 'off'), ('enable_bitmapscan', 'off'), ('jit', 'off')
	) settings (name, value) WHERE pg_backend_pid() = %d`

// findDirect sets s.direct if the connection is direct. It asks once for each connection.
func (s *session) findDirect(ctx context.Context) error {
	if !s.db.mayPrepare.Load() {
		return nil
	}
	conn := s.conn.Conn().PgConn()
	direct, asked := conn.CustomData()[directKey].(*directConn)
	if !asked {
		rows, err := s.send(ctx, fmt.Sprintf(directSettings, timeoutLiteral(s.db.shortLockWait()), timeoutLiteral(s.db.timeout), conn.PID()))
		if err != nil {
			return err
		}
		if len(rows) > 0 {
			direct = &directConn{prepared: map[*statement]bool{}}
		}
		conn.CustomData()[directKey] = direct
	}
	s.direct = direct
	return nil
}

// trustedFor is how long a connection can be idle with little risk that a firewall has dropped it.
const trustedFor = time.Minute

// liveDirect returns nil unless the connection is direct, has lately done a transaction, and
// has not been closed since. Only then is it fit for a first message that cannot be repeated.
func (s *session) liveDirect() *directConn {
	conn := s.conn.Conn().PgConn()
	direct, _ := conn.CustomData()[directKey].(*directConn)
	if direct == nil || time.Since(direct.askedAt) > trustedFor || !isQuiet(conn.Conn()) {
		return nil
	}
	return direct
}

// identifyServer lets discard find the process of a direct connection.
func (s *session) identifyServer() {
	s.serverPID, s.startedBy = int64(s.conn.Conn().PgConn().PID()), s.direct.serverTime
}
