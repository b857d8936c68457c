package httplimit

import (
	"bufio"
	"net"
	"net/http"

	"github.com/rollcap/rollcap"
)

// A statusWatcher serves Options.Count. It keeps or refunds a reservation as soon as the
// status is known, which is before the client can see it.
//
// Only a status that the handler writes can earn a refund. One that writes nothing may have
// left an error for some outer layer to report, as in echo, so silence is not taken for a 200.
type statusWatcher struct {
	http.ResponseWriter
	guard       *Guard
	request     *http.Request
	reservation rollcap.Reservation
	done        bool // the reservation has been kept or refunded
}

func (w *statusWatcher) refundUnlessCounted(status int) {
	if w.done {
		return
	}
	w.done = true
	if !w.guard.options.Count(status) {
		w.guard.core.Refund(w.request.Context(), w.reservation)
	}
}

func (w *statusWatcher) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols { // Other 1xx statuses are not final.
		w.refundUnlessCounted(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *statusWatcher) Write(data []byte) (int, error) {
	w.refundUnlessCounted(http.StatusOK)
	return w.ResponseWriter.Write(data)
}

func (w *statusWatcher) FlushError() error {
	w.refundUnlessCounted(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

func (w *statusWatcher) Flush() { _ = w.FlushError() }

func (w *statusWatcher) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffers, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err == nil {
		w.done = true // No status will be seen, so the request stays charged.
	}
	return conn, buffers, err
}

// Unwrap serves [http.ResponseController].
func (w *statusWatcher) Unwrap() http.ResponseWriter { return w.ResponseWriter }
