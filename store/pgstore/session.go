package pgstore

import (
	"bytes"
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"
)

// A session is a connection taken from the pool.
type session struct {
	db   *database
	conn *pgxpool.Conn
	// direct is set if a transaction has found the connection to be direct.
	direct *directConn
	// serverPID is the id of the server's process, which a pooler hides from the
	// connection. It had started by the server's time startedBy, which tells it from a
	// later one with the same id. Both are 0 in a session that takes no locks.
	serverPID, startedBy int64
	// broken is set if the connection must not be used again.
	broken bool
}

// send runs a simple query, and returns the rows of all its statements.
func (s *session) send(ctx context.Context, sql string) (rows []row, err error) {
	s.conn.Conn().PgConn().Frontend().SendQuery(&pgproto3.Query{String: sql})
	err = s.exchange(ctx, func(_ int, r row) {
		kept := make(row, len(r))
		for i, value := range r {
			kept[i] = bytes.Clone(value)
		}
		rows = append(rows, kept)
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// exchange sends what has been written to the connection, and passes each row of the
// reply to read, with the index of its statement.
//
// It does not pass ctx to pgx, which would follow an interrupted query with a cancel
// request. Those can crash PgBouncer 1.18 and 1.19.
func (s *session) exchange(ctx context.Context, read func(statement int, r row)) error {
	conn := s.conn.Conn().PgConn()
	socket := conn.Conn()
	stop := context.AfterFunc(ctx, func() { _ = socket.SetDeadline(time.Now()) }) // it may be closed by then
	err := roundTrip(conn, read)
	interrupted := !stop()
	if interrupted || err != nil && !isConflict(err) {
		s.broken = true
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return storeError(ctx.Err())
	default:
		return storeError(err)
	}
}

// roundTrip leaves the connection ready for another, unless it fails with something other
// than a conflict.
func roundTrip(conn *pgconn.PgConn, read func(statement int, r row)) error {
	if err := conn.Frontend().Flush(); err != nil {
		return err
	}
	var conflict error
	statement, committed := 0, false
	for {
		message, err := conn.ReceiveMessage(context.Background())
		if err != nil {
			return err
		}
		switch message := message.(type) {
		case *pgproto3.DataRow:
			read(statement, message.Values)
		case *pgproto3.CommandComplete:
			statement++
			committed = string(message.CommandTag) == "COMMIT"
		case *pgproto3.ErrorResponse:
			err := pgconn.ErrorResponseToPgError(message)
			if !isConflict(err) {
				return err
			}
			// A server that logs a slow commit reports any cancellation then, with nothing rolled back.
			if !committed {
				conflict = err
			}
		case *pgproto3.NoticeResponse:
			// The server reports such a commit as a success, with a warning.
			if message.Routine == "SyncRepWaitForLSN" {
				return errUnconfirmed
			}
		case *pgproto3.ReadyForQuery:
			return conflict
		}
	}
}

// end rolls back any transaction that is still open, and gives the connection back.
func (s *session) end(ctx context.Context) {
	if !s.broken && s.inTransaction() {
		_, _ = s.send(ctx, "ROLLBACK") // if it fails, closing the connection does the same
	}
	if s.broken || s.inTransaction() {
		s.discard()
		return
	}
	s.conn.Release()
}

func (s *session) inTransaction() bool {
	const idle = 'I'
	return s.conn.Conn().PgConn().TxStatus() != idle
}

// discard frees the connection's place in the pool at once, even if the server is
// frozen. The next connection may reach a new primary.
func (s *session) discard() {
	conn := s.conn.Hijack().PgConn()
	s.db.inBackground(func(ctx context.Context) {
		conn.Close(ctx)
		if s.serverPID != 0 {
			_ = s.db.cancelStandbyWait(ctx, s.serverPID, s.startedBy) // if it fails, the server is probably gone
		}
	})
}
