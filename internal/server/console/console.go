// Package console is the operator's page of the server, and the JSON behind it.
// That JSON is private to the page, and web/api.js has its types.
//
// [ServePage] serves the files in web/, and [Console.API] lists the calls that they make.
package console

import (
	"context"
	"net/http"
	"os"
	"time"

	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/internal/server/service"
)

// A Console is safe for concurrent use.
type Console struct {
	service *service.Service
	host    string
	history history
}

// New samples the service's counts for the charts until ctx ends.
func New(ctx context.Context, svc *service.Service) *Console {
	c := &Console{service: svc}
	c.host, _ = os.Hostname() // without one, the port alone names the instance
	go func() {
		ticker := time.NewTicker(step)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
				c.history.sample(svc.Policies())
			}
		}
	}()
	return c
}

// API serves /console/api/. It gives out key text and changes keys, so the caller must put the
// check of the admin token in front of it, and say with [service.WithOperator] whose that is.
func (c *Console) API() http.Handler {
	const prefix = "POST /console/api/policies/{policy}/"
	mux := http.NewServeMux()
	mux.Handle("GET /console/api/overview", answer(c.overview))
	mux.Handle(prefix+"lookup", onPolicy(c, lookUp))
	mux.Handle(prefix+"refusals", onPolicy(c, c.listRefusals))
	mux.Handle(prefix+"overrides", onPolicy(c, listOverrides))
	mux.Handle(prefix+"audit", onPolicy(c, c.listAudit))
	mux.Handle(prefix+"unblock", onPolicy(c, unblock))
	mux.Handle(prefix+"override", onPolicy(c, setOverride))
	mux.Handle(prefix+"lift", onPolicy(c, liftOverride))
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		reply.WriteProblem(w, http.StatusNotFound, "the console has no such call")
	})
	return http.MaxBytesHandler(mux, maxBodyBytes)
}
