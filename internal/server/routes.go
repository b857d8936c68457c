package server

import (
	"context"
	"io"
	"net/http"
	"path"
	"strings"

	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/internal/server/connbudget"
	"github.com/rollcap/rollcap/internal/server/console"
	"github.com/rollcap/rollcap/internal/server/forwardauth"
	"github.com/rollcap/rollcap/internal/server/jsonapi"
	"github.com/rollcap/rollcap/internal/server/service"
)

// routes returns the handler of every HTTP path. ctx ends when the server begins to stop.
func (s *Server) routes(ctx context.Context) http.Handler {
	mux := http.NewServeMux()
	route := func(method, pattern string, who audience, handler http.HandlerFunc) {
		mux.Handle(pattern, s.restrictTo(who, requireMethod(method, handler)))
	}

	api := jsonapi.New(s.service, s.config.Memory.LargeBodies)
	route(http.MethodPost, "/v1/policies/{name}/allow", clients, api.Allow)
	route(http.MethodPost, "/v1/policies/{name}/peek", readers, api.Peek)
	route(http.MethodPost, "/v1/policies/{name}/batch", clients, api.Batch)
	route(http.MethodPost, "/v1/policies/{name}/reserve", clients, api.Reserve)
	route(http.MethodPost, "/v1/policies/{name}/refund", clients, api.Refund)
	route(http.MethodPost, "/v1/policies/{name}/settle", clients, api.Settle)
	route(http.MethodPost, "/v1/policies/{name}/charge", clients, api.Charge)
	route(http.MethodPost, "/v1/policies/{name}/reset", admins, api.Reset)
	route(http.MethodPost, "/v1/policies/{name}/override", admins, api.Override)
	route(http.MethodGet, "/v1/policies/{name}/overrides", admins, api.ListOverrides)
	route(http.MethodGet, "/v1/policies/{name}/refusals", admins, api.ListRefusals)
	route(http.MethodGet, "/v1/audit", admins, api.ListAudit)
	// A proxy passes on its client's method, Host and Origin, so this handler checks its own token.
	mux.Handle("/v1/policies/{name}/auth", forwardauth.Handler(s.service, &s.tokens.callers))

	route(http.MethodGet, "/metrics", readers, s.serveMetrics)
	route(http.MethodGet, "/healthz", anyone, sayOK)
	route(http.MethodGet, "/readyz", anyone, s.readinessHandler(ctx))
	route(http.MethodGet, "/openapi.yaml", anyone, jsonapi.ServeOpenAPI)

	route(http.MethodGet, "/{$}", anyone, http.RedirectHandler("console/", http.StatusFound).ServeHTTP)
	route(http.MethodGet, "/console/", anyone, console.ServePage)
	route(http.MethodPost, "/console/sign-in", anyone, s.link.Redeem)
	mux.Handle("/console/api/", s.restrictTo(admins, console.New(ctx, s.service).API()))

	mux.HandleFunc("/", notFound)
	return requireCleanPath(mux)
}

// requireCleanPath answers 404 where ServeMux would redirect to a cleaner path, because
// a client may take any 3xx for an admission.
func requireCleanPath(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		sent := strings.TrimSuffix(r.URL.Path, "/")
		if r.URL.Path == "//" || sent != "" && sent != path.Clean(sent) {
			notFound(w, r)
			return
		}
		next.ServeHTTP(w, r)
	}
}

// requireMethod is used in place of ServeMux's own check, whose reply is not JSON.
func requireMethod(method string, next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method == method || r.Method == http.MethodHead && method == http.MethodGet {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Allow", method)
		reply.WriteProblem(w, http.StatusMethodNotAllowed, "this path takes "+method)
	}
}

func notFound(w http.ResponseWriter, _ *http.Request) {
	reply.WriteProblem(w, http.StatusNotFound, "no such path: /openapi.yaml lists them, and none has // or a dot segment")
}

// serveMetrics counts the gathered metrics and their compressor against the connection,
// since they stay in memory until the client has read them.
func (s *Server) serveMetrics(w http.ResponseWriter, r *http.Request) {
	const compressorBytes, bytesPerPolicy = 1 << 20, 6 << 10
	release := connbudget.CountExtra(r, compressorBytes+bytesPerPolicy*len(s.service.Policies()))
	defer release()
	s.metrics.handler.ServeHTTP(w, r)
}

func (s *Server) readinessHandler(running context.Context) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if running.Err() != nil {
			reply.WriteProblem(w, http.StatusServiceUnavailable, "the server is stopping")
			return
		}
		if err := s.ready(service.CallContext(r)); err != nil {
			reply.WriteProblem(w, http.StatusServiceUnavailable, service.ExplainStoreError(err))
			return
		}
		sayOK(w, r)
	}
}

func sayOK(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	_, _ = io.WriteString(w, "ok\n") // an error means that the client has gone
}
