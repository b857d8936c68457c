package server

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// A lazyListener's connections keep their deadlines exactly, but seldom set a timer
// for them. net/http moves the deadlines seven times in a request, and setting the
// timer each time would cost about 7% of HTTP throughput.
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
	for {
		c.reads.begin()
		n, err := c.tcpConn.Read(p)
		tooEarly := c.reads.end(err)
		if !tooEarly {
			return n, err
		}
	}
}

func (c *lazyConn) Write(p []byte) (written int, _ error) {
	for {
		c.writes.begin()
		n, err := c.tcpConn.Write(p[written:])
		written += n
		tooEarly := c.writes.end(err)
		if !tooEarly {
			return written, err
		}
	}
}

func (c *lazyConn) SetReadDeadline(t time.Time) error  { return c.reads.move(t) }
func (c *lazyConn) SetWriteDeadline(t time.Time) error { return c.writes.move(t) }
func (c *lazyConn) SetDeadline(t time.Time) error {
	return errors.Join(c.reads.move(t), c.writes.move(t))
}

// A lazyDeadline keeps the socket's deadline no later than the wanted one while a
// read or write is under way. If that times out too early, it is made again.
type lazyDeadline struct {
	set func(time.Time) error

	mu sync.Mutex
	// wanted is the deadline that was last asked for, and armed the one that the socket has.
	wanted, armed time.Time
	underWay      int
}

func (d *lazyDeadline) move(t time.Time) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.wanted = t
	if d.underWay > 0 {
		d.tightenLocked()
	}
	return nil
}

// begin comes before a read or write, and end after it.
func (d *lazyDeadline) begin() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.underWay++
	d.tightenLocked()
}

// end reports whether the read or write timed out before the wanted deadline.
func (d *lazyDeadline) end(err error) (tooEarly bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.underWay--
	if err == nil || !errors.Is(err, os.ErrDeadlineExceeded) {
		return false
	}
	tooEarly = d.wanted.IsZero() || time.Until(d.wanted) > 0
	if tooEarly {
		d.armLocked(d.wanted)
	}
	return tooEarly
}

func (d *lazyDeadline) tightenLocked() {
	if !d.wanted.IsZero() && (d.armed.IsZero() || d.wanted.Before(d.armed)) {
		d.armLocked(d.wanted)
	}
}

func (d *lazyDeadline) armLocked(t time.Time) {
	d.armed = t
	_ = d.set(t) // it fails only once the connection is closed, and then the read or write fails too
}
