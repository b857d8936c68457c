package httplimit

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

// sendAndWaitToResend sends a request that has been admitted, and calls wait before base
// sends it again.
//
// An [http.Transport] does that by itself if a reused HTTP/1 connection closes without a
// reply, though the server may have counted the request. Over HTTP/2 it resends only what
// the server says that it has not processed.
func sendAndWaitToResend(base http.RoundTripper, r *http.Request, wait func() error) (*http.Response, error) {
	ctx, cancel := context.WithCancel(r.Context())
	var sent atomic.Bool
	var noRoom atomic.Pointer[error]
	trace := &httptrace.ClientTrace{
		WroteHeaderField: func(name string, _ []string) {
			if name == "Host" { // HTTP/2 has :authority.
				sent.Store(true)
			}
		},
		GetConn: func(string) {
			isResend := sent.Swap(false)
			if !isResend {
				return
			}
			if err := wait(); err != nil {
				err = waitError(r, "the connection closed without a reply, and the request was not sent again", err)
				noRoom.Store(&err)
				cancel()
			}
		},
		GotConn: func(info httptrace.GotConnInfo) {
			if noRoom.Load() != nil {
				// The cancellation will close it too, but perhaps only after the request is written.
				info.Conn.Close()
			}
		},
	}
	response, err := base.RoundTrip(r.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil {
		cancel()
		return nil, *cmp.Or(noRoom.Load(), &err)
	}
	response.Request = r
	response.Body = cancelOnClose(response.Body, cancel)
	return response, nil
}

// cancelOnClose returns a body that releases its request's context.
func cancelOnClose(body io.ReadCloser, cancel context.CancelFunc) io.ReadCloser {
	_, upgraded := body.(io.Writer)
	if body == nil || body == http.NoBody || upgraded {
		cancel() // The transport has finished with the context.
		return body
	}
	return cancellingBody{body, cancel}
}

type cancellingBody struct {
	io.ReadCloser
	cancel context.CancelFunc
}

func (b cancellingBody) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}
