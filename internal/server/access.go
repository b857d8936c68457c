package server

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/internal/server/service"
)

// An audience is who may use a path.
type audience uint8

const (
	anyone audience = iota
	// clients have the token, if the server has one, or an admin token that is not read-only.
	clients
	// readers are clients, or have a read-only admin token.
	readers
	// admins have an admin token. The service refuses a change if that is read-only.
	admins
)

var (
	errToken      = errors.New("this needs the server's token, as Authorization: Bearer TOKEN")
	errAdminToken = errors.New("this needs an admin token, as Authorization: Bearer TOKEN; by default it is in the file admin-token in the data folder")
)

// restrictTo keeps out callers without the audience's token. Where no token is needed,
// it keeps out the web pages that a browser on this network happens to show.
func (s *Server) restrictTo(who audience, next http.Handler) http.HandlerFunc {
	// Under TLS, the certificate already stops a page from using a name of its own.
	checksHost := s.tls == nil && !s.config.HasToken()
	return func(w http.ResponseWriter, r *http.Request) {
		bearer := r.Header.Get("Authorization")
		if who != admins && s.tokens.callers.MatchesBearer(bearer) {
			next.ServeHTTP(w, r)
			return
		}
		admin := s.tokens.admins.Bearer(bearer)
		switch {
		case admin != nil && who == admins:
			next.ServeHTTP(w, service.WithOperator(r, service.Operator{Name: admin.Name, Address: r.RemoteAddr, ReadOnly: admin.ReadOnly}))
		case admin != nil && admin.ReadOnly && who == clients:
			service.WriteError(w, service.ErrReadOnly)
		case admin != nil:
			next.ServeHTTP(w, r)
		case who == admins:
			s.demandToken(w, r, errAdminToken)
		case who != anyone && s.config.HasToken():
			s.demandToken(w, r, errToken)
		case who != anyone && fromWebPage(r):
			reply.WriteProblem(w, http.StatusForbidden, "a web page may call this only with a token")
		case checksHost && !s.knowsHost(r.Host):
			reply.WriteProblem(w, http.StatusForbidden, "the server does not know that Host: start it with --allow-host NAME, or with a token")
		default:
			next.ServeHTTP(w, r)
		}
	}
}

func (s *Server) demandToken(w http.ResponseWriter, r *http.Request, err error) {
	s.service.CountUnauthenticated(r.Context(), err)
	w.Header().Set("WWW-Authenticate", `Bearer realm="rollcap"`)
	reply.WriteProblem(w, http.StatusUnauthorized, err.Error())
}

// fromWebPage is stricter than http.CrossOriginProtection, which passes a GET, and
// a page whose name has been rebound to this address. Browsers send Origin with
// every POST, and Sec-Fetch-Site "none" only for what the user typed.
func fromWebPage(r *http.Request) bool {
	site := r.Header["Sec-Fetch-Site"]
	return r.Header["Origin"] != nil || len(site) > 0 && site[0] != "none"
}

// knowsHost reports whether a Host header is an address, a local name or one of the
// server's own. The owner of any other name could have pointed it at this server.
func (s *Server) knowsHost(host string) bool {
	name := hostName(host)
	if _, err := netip.ParseAddr(name); err == nil {
		return true
	}
	if !strings.Contains(name, ".") || strings.HasSuffix(name, ".localhost") {
		return true
	}
	matches := func(own string) bool { return hostName(own) == name }
	return matches(s.config.Listen) || slices.ContainsFunc(s.config.Hosts, matches)
}

func hostName(host string) string {
	withoutPort := (&url.URL{Host: host}).Hostname()
	return strings.TrimSuffix(strings.ToLower(withoutPort), ".")
}
