package connbudget

import (
	"context"
	"net"
	"net/http"
	"time"
)

type connKey struct{}

// Attach has an HTTP server tell its connections when a request's headers end, when it is
// answered, and how large its reply is.
// The server must serve only listeners of a budget.
func Attach(server *http.Server) {
	server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		return context.WithValue(ctx, connKey{}, conn)
	}
	server.ConnState = func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateActive:
			conn.(*Conn).finishHeaders()
		case http.StateIdle:
			conn.(*Conn).finishRequest()
		}
	}
	next := server.Handler
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// An idle HTTP/1 connection would keep the first line of its last request.
		if r.ProtoMajor == 1 && len(r.Method)+len(r.RequestURI) > bufferBytes {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(&replyWriter{w, r}, r)
	})
}

// A replyWriter counts a large reply for as long as its client takes to read it.
type replyWriter struct {
	http.ResponseWriter
	request *http.Request
}

func (w *replyWriter) Write(p []byte) (int, error) {
	if len(p) > bufferBytes {
		release := CountExtra(w.request, 2*len(p)) // its buffer may have doubled
		defer release()
	}
	return w.ResponseWriter.Write(p)
}

// Unwrap is for http.ResponseController.
func (w *replyWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (c *Conn) finishHeaders() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.request.inBody = true
}

// skipsWatch reports whether a read of one byte should return at once, with nothing.
//
// net/http makes such a read to learn that an HTTP/1 client has left while its handler runs.
// The read costs a system call and a timer, and proves nothing, since a client that has closed
// its side may still want the reply. Only one read is skipped for each request, so any other
// reader just reads again.
func (c *Conn) skipsWatch() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	skips := c.streams == nil && c.request.inBody && !c.request.watchSkipped
	c.request.watchSkipped = c.request.watchSkipped || skips
	return skips
}

func (c *Conn) finishRequest() {
	c.change(func() {
		if c.streams == nil {
			c.request = request{cost: c.request.ahead}
			c.answered = true
			c.since = time.Now()
		}
	})
}

// CountExtra counts memory that a handler uses against the connection of its request.
func CountExtra(r *http.Request, bytes int) (release func()) {
	c, ok := r.Context().Value(connKey{}).(*Conn)
	if !ok {
		return func() {}
	}
	c.change(func() { c.extra += int64(bytes) })
	c.keepWithinBudget()
	return func() { c.change(func() { c.extra -= int64(bytes) }) }
}

// Protect keeps the connection of a request from being evicted for others, while the
// request waits for the server and not for its client.
func Protect(r *http.Request) (release func()) {
	c, ok := r.Context().Value(connKey{}).(*Conn)
	if !ok {
		return func() {}
	}
	c.change(func() { c.protections++ })
	return func() {
		c.change(func() {
			c.protections--
			c.since = time.Now()
		})
	}
}
