package forwardauth

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/guard"
)

// A proxy describes its client's request in these.
const (
	methodHeader = "X-Forwarded-Method"
	targetHeader = "X-Forwarded-Uri"
	hostHeader   = "X-Forwarded-Host"
)

var (
	errRepeated = fmt.Errorf("%w: the header has several values, want one", rollcap.ErrInvalid)
	errNoHost   = fmt.Errorf("%w: the request names no host", rollcap.ErrInvalid)
)

// A source reads a field's value.
type source func(*http.Request) (string, error)

var (
	requestMethod = orIngress(methodHeader, proxyHeader(methodHeader), proxyHeader("X-Original-Method"))
	requestTarget = orIngress(targetHeader, proxyHeader(targetHeader), originalTarget)
	requestHost   = orIngress(hostHeader, forwardedHost, routedHost)
)

// sourceOf goes by a field's name alone, so nothing in a request can redirect it. It
// returns nil for a name that it does not know.
func sourceOf(field string, setByProxy bool) source {
	switch strings.ToLower(field) {
	case "ip":
		return lastHop
	case "method":
		return requestMethod
	case "path":
		return requestTarget
	case "host", guard.HeaderPrefix + "host":
		return requestHost
	}
	name, ok := guard.HeaderName(field)
	switch {
	case !ok || guard.SameHeader(name, tokenHeader): // the console shows keys, so the token must not be one
		return nil
	case setByProxy:
		return overwrittenHeader(name)
	}
	return clientHeader(name)
}

// forwardedHost takes a missing host for the client's error and not the operator's. An
// HTTP/1.0 client may send no host, and then the proxy has none to pass on.
func forwardedHost(r *http.Request) (string, error) {
	if host := lastLine(r.Header, hostHeader); host != "" {
		return host, nil
	}
	return "", errNoHost
}

// lastLine returns a header's last line, which is the proxy's own even if the proxy has
// kept its client's lines.
func lastLine(h http.Header, name string) string {
	if lines := h[name]; len(lines) > 0 {
		return lines[len(lines)-1]
	}
	return ""
}

// proxyHeader requires the header. Otherwise a rule with a condition on it would be skipped,
// and nobody would know.
func proxyHeader(name string) source {
	return func(r *http.Request) (string, error) {
		if value := lastLine(r.Header, name); value != "" {
			return value, nil
		}
		return "", setupError(name + " is missing: have the proxy set it")
	}
}

var forwardedFor = proxyHeader("X-Forwarded-For")

// lastHop is the address that the proxy saw. Anything before it may be forged.
func lastHop(r *http.Request) (string, error) {
	hops, err := forwardedFor(r)
	return strings.TrimSpace(hops[strings.LastIndexByte(hops, ',')+1:]), err
}

func clientHeader(name string) source {
	return func(r *http.Request) (string, error) { return oneValue(r.Header, name) }
}

// overwrittenHeader reads only the spelling that the proxy overwrites. Otherwise a client's
// X_Plan would stand in for an X-Plan that the proxy has removed.
func overwrittenHeader(name string) source {
	canonical := http.CanonicalHeaderKey(name)
	return func(r *http.Request) (string, error) {
		return oneValue(http.Header{name: r.Header[canonical]}, name)
	}
}

func oneValue(h http.Header, name string) (string, error) {
	value, ok := guard.HeaderValue(h, name)
	if !ok {
		return "", errRepeated
	}
	return value, nil
}
