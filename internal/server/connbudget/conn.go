package connbudget

import (
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/http2"
)

// Estimates of the bytes of memory that each thing takes in the server.
const (
	connCost   = 18 << 10 // a goroutine and its buffers
	tlsCost    = 32 << 10
	http2Cost  = 24 << 10
	streamCost = 20 << 10 // a goroutine, its request and a small reply
	frameCost  = 64
	headerCost = 160 // an entry in a map
	byteCost   = 3   // a buffer that doubles, and a copy of it
)

// idleCost is the most that the requests of an idle connection cost. It is enough for
// a health watch, which never ends.
const idleCost = 32 << 10

// A Conn is a connection that counts against a budget.
type Conn struct {
	net.Conn // the plain text
	socket   net.Conn
	budget   *Budget
	closed   atomic.Bool
	// evictedCost is guarded by the budget's lock.
	evictedCost int64

	mu sync.Mutex
	// cost is what the budget has counted.
	cost int64
	// fixed lasts as long as the connection, and extra is from [CountExtra].
	fixed, extra int64
	// preface is what the client has yet to send to start HTTP/2, or "" once that is decided.
	preface string
	// request is for HTTP/1, and streams is nil unless the client speaks HTTP/2.
	request request
	streams *streams
	// A connection is idle if it has been answered and costs little. Otherwise it is busy.
	answered, idle bool
	// since is when its wait began: when it last began or finished a request, or
	// changed between idle and busy.
	since time.Time
	// protections counts the calls of [Protect] that have not been released.
	protections int
}

func newConn(b *Budget, socket net.Conn, config *tls.Config) *Conn {
	c := &Conn{Conn: socket, socket: socket, budget: b, preface: http2.ClientPreface, since: time.Now()}
	if config != nil {
		c.Conn = newTLSConn(c, config)
		c.fixed += tlsCost
	}
	return c
}

// Read makes room for what it has read before the server gets it.
func (c *Conn) Read(p []byte) (int, error) {
	if len(p) == 1 && c.skipsWatch() {
		return 0, nil
	}
	n, err := c.Conn.Read(p)
	if n == 0 {
		return 0, err
	}
	var malformed error
	c.change(func() { malformed = c.receivedLocked(p[:n]) })
	if malformed != nil {
		return 0, malformed
	}
	c.keepWithinBudget()
	if c.closed.Load() {
		return 0, &net.OpError{Op: "read", Net: "tcp", Err: net.ErrClosed}
	}
	return n, err
}

func (c *Conn) receivedLocked(data []byte) error {
	if c.idle {
		c.since = time.Now()
	}
	if c.preface != "" {
		n := min(len(data), len(c.preface))
		switch {
		case string(data[:n]) != c.preface[:n]:
			c.preface = ""
		case n < len(c.preface):
			c.preface = c.preface[n:]
			return nil
		default:
			data = data[n:]
			c.preface = ""
			c.streams = newStreams()
			c.fixed += http2Cost
		}
	}
	if c.streams != nil {
		return c.streams.received(data)
	}
	c.request.received(data)
	return nil
}

// Write gives back the cost of the HTTP/2 streams that it ends.
func (c *Conn) Write(p []byte) (int, error) {
	c.mu.Lock()
	isHTTP2 := c.streams != nil
	c.mu.Unlock()
	n, err := c.Conn.Write(p)
	if isHTTP2 {
		c.change(func() { c.sentLocked(p[:n]) })
	}
	return n, err
}

// sentLocked shortens the connection's wait by the share of its streams that data
// ends. So a busy connection is never taken for stalled, and one quick call does not
// excuse a thousand stalled ones.
func (c *Conn) sentLocked(data []byte) {
	before := c.streams.cost
	answered := c.streams.sent(data)
	c.answered = c.answered || answered
	ended := before - c.streams.cost
	if ended > 0 {
		share := float64(ended) / float64(before)
		c.since = c.since.Add(time.Duration(share * float64(time.Since(c.since))))
	}
}

// CloseWrite lets net/http get its last reply to a client that is still sending.
// It then waits a while before it closes, but no longer keeps the request.
func (c *Conn) CloseWrite() error {
	c.change(func() { c.request = request{} })
	if c.closed.Load() {
		c.budget.forget(c)
	}
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

// Close gives the connection's cost back to the budget.
func (c *Conn) Close() error {
	defer c.budget.forget(c)
	return c.Conn.Close()
}

// change runs an edit under the lock, and brings the budget up to date with it.
func (c *Conn) change(edit func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	edit()
	if c.closed.Load() {
		return
	}
	fixed := c.fixed
	requests := c.extra + c.request.cost + c.request.ahead
	if c.streams != nil {
		fixed += c.streams.longestBlock * byteCost
		requests += c.streams.cost + c.streams.queued
	}
	idle := c.answered && requests <= idleCost
	if idle != c.idle {
		c.idle, c.since = idle, time.Now()
	}
	cost := max(fixed, c.budget.leastCost) + requests
	c.budget.used.Add(cost - c.cost)
	c.cost = cost
}

// keepWithinBudget follows each change that adds to the cost. It may evict c itself.
func (c *Conn) keepWithinBudget() {
	b := c.budget
	if b.used.Load() > b.limit {
		b.makeRoom(c)
	}
	if b.closingLags() && !c.isIdle() {
		b.awaitClosing(c)
	}
}

func (c *Conn) isIdle() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.idle
}
