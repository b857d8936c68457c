// Package rollcapheaders is a plugin for Traefik, whose forwardAuth gives an admission's
// headers only to the application. The plugin moves rollcap's RateLimit headers from the
// request to the reply.
//
// It must follow a forwardAuth that lists them in authResponseHeaders, or it would show a
// client its own.
package rollcapheaders

import (
	"context"
	"net/http"
)

// Config is empty, but Traefik needs one.
type Config struct{}

// CreateConfig is called by Traefik.
func CreateConfig() *Config { return &Config{} }

// New returns the middleware.
func New(_ context.Context, next http.Handler, _ *Config, _ string) (http.Handler, error) {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for _, name := range []string{"RateLimit", "RateLimit-Policy"} {
			value := r.Header.Get(name)
			if value != "" {
				w.Header().Set(name, value)
			}
			r.Header.Del(name)
		}
		next.ServeHTTP(w, r)
	}), nil
}
