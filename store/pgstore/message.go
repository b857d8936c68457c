package pgstore

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

// A message is statements that go to the server together, and take one round trip.
// Their arguments and results are binary. Once it has a statement, it must be sent.
type message struct {
	session *session
	// readers has what takes the rows of each statement, or nil.
	readers []func(row)
	// preparing has the statements that the connection keeps if the message succeeds.
	preparing []*statement
}

var allBinary = []int16{pgproto3.BinaryFormat}

// add appends a statement. If read is not nil it gets each row, and must not keep it.
func (m *message) add(st *statement, read func(row), arguments ...[]byte) {
	if st.forOne != nil && column(arguments[0]).count() == 1 {
		st = st.forOne
		for i, argument := range arguments {
			arguments[i] = column(argument).only()
		}
	}
	out := m.session.conn.Conn().PgConn().Frontend()
	name := m.parse(out, st)
	out.SendBind(&pgproto3.Bind{PreparedStatement: name, ParameterFormatCodes: allBinary, Parameters: arguments, ResultFormatCodes: allBinary})
	out.SendExecute(&pgproto3.Execute{})
	m.readers = append(m.readers, read)
}

// parse sends a statement's text unless the connection has it, and returns the name to run it by.
func (m *message) parse(out *pgproto3.Frontend, st *statement) (name string) {
	direct := m.session.direct
	if direct != nil {
		if direct.prepared[st] {
			return st.name
		}
		name = st.name
		out.SendClose(&pgproto3.Close{ObjectType: 'S', Name: name}) // a message that failed may have prepared it
		m.preparing = append(m.preparing, st)
	}
	out.SendParse(&pgproto3.Parse{Name: name, Query: stallMark(m.session.db.timeout) + st.sql})
	return name
}

// limitLockWait bounds each wait for a lock in the rest of the transaction.
func (m *message) limitLockWait(wait time.Duration) {
	m.add(setLockWait, nil, []byte(milliseconds(wait)))
}

func (m *message) send(ctx context.Context) error {
	m.session.conn.Conn().PgConn().Frontend().SendSync(&pgproto3.Sync{})
	err := m.session.exchange(ctx, func(statement int, r row) {
		if read := m.readers[statement]; read != nil {
			read(r)
		}
	})
	if sqlState(err) == codeNoStatement {
		m.session.db.mayPrepare.Store(false) // a pooler has passed for a server
	}
	if err != nil {
		return err
	}
	for _, st := range m.preparing {
		m.session.direct.prepared[st] = true
	}
	return nil
}
