package server

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// A lazyListener's connections keep their deadlines exactly, but seldom set a timer
// for them. net/http moves the deadlines seven times in a request, and doing so in
// earnest takes longer than the decision.
type lazyListener struct{ *net.TCPListener }

func (l lazyListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return newLazyConn(conn), nil
}

// A tcpConn leaves out ReadFrom and WriteTo, which would get round the deadlines.
type tcpConn interface {
	net.Conn
	CloseWrite() error
}

type lazyConn struct {
	tcpConn
	reads, writes lazyDeadline
}

func newLazyConn(conn tcpConn) *lazyConn {
	return &lazyConn{tcpConn: conn, reads: lazyDeadline{set: conn.SetReadDeadline}, writes: lazyDeadline{set: conn.SetWriteDeadline}}
}

func (c *lazyConn) Read(p []byte) (int, error) {
	for c.reads.begin() {
		if n, err := c.tcpConn.Read(p); !c.reads.end(err) {
			return n, err
		}
	}
	return 0, os.ErrDeadlineExceeded
}

func (c *lazyConn) Write(p []byte) (written int, _ error) {
	for c.writes.begin() {
		n, err := c.tcpConn.Write(p[written:])
		if written += n; !c.writes.end(err) {
			return written, err
		}
	}
	return written, os.ErrDeadlineExceeded
}

func (c *lazyConn) SetReadDeadline(t time.Time) error  { return c.reads.move(t) }
func (c *lazyConn) SetWriteDeadline(t time.Time) error { return c.writes.move(t) }
func (c *lazyConn) SetDeadline(t time.Time) error {
	return errors.Join(c.reads.move(t), c.writes.move(t))
}

// A lazyDeadline keeps the socket's deadline no later than the wanted one while a
// call is under way. If it then comes too early, the call is made again.
type lazyDeadline struct {
	set func(time.Time) error

	mu            sync.Mutex
	wanted, armed time.Time
	calls         int
}

// longAgo tells without the clock that a deadline has passed, as one has by which
// net/http stops a read.
var longAgo = time.Unix(1000, 0)

func (d *lazyDeadline) move(t time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.wanted = t; d.calls > 0 {
		d.tightenLocked()
	}
	return nil
}

// begin reports whether a call may be made. If so, end must follow it.
func (d *lazyDeadline) begin() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.wanted.IsZero() && d.wanted.Before(longAgo) {
		return false
	}
	d.calls++
	d.tightenLocked()
	return true
}

// end reports whether the call timed out early.
func (d *lazyDeadline) end(err error) (again bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calls--
	if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	if again = d.wanted.IsZero() || time.Until(d.wanted) > 0; again {
		d.armLocked(d.wanted)
	}
	return again
}

func (d *lazyDeadline) tightenLocked() {
	if !d.wanted.IsZero() && (d.armed.IsZero() || d.wanted.Before(d.armed)) {
		d.armLocked(d.wanted)
	}
}

func (d *lazyDeadline) armLocked(t time.Time) {
	d.armed = t
	_ = d.set(t) // it fails only once the connection is closed, and so will the call
}
