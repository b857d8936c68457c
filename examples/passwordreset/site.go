package main

import (
	"context"
	"errors"
	"net/http"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/httplimit"
	"github.com/rollcap/rollcap/keys"
)

// The limits, each for one rolling window.
const (
	emailsPerInbox   = 3
	emailsPerClient  = 20
	guessesPerClient = 10
)

const (
	clientRule   = "client"
	inboxRule    = "inbox"
	maxBodyBytes = 16 << 10
)

// A site is the bank's pages and what they share.
type site struct {
	http.Handler
	baseURL   string
	accounts  *accounts
	outbox    *outbox
	inbox     *inbox // nil when mail goes through SMTP
	client    keys.Client
	addresses addressSealer

	emails     *rollcap.Limiter
	guesses    *rollcap.Limiter
	guessGuard *httplimit.Guard
}

func newSite(cfg config) (*site, error) {
	s := &site{baseURL: cfg.baseURL, accounts: newAccounts(cfg.accounts), client: cfg.client, addresses: newAddressSealer()}

	var err error
	s.emails, err = rollcap.New(
		rollcap.Rule{Name: clientRule, Limit: emailsPerClient, Window: cfg.window},
		rollcap.Rule{Name: inboxRule, Limit: emailsPerInbox, Window: cfg.window},
	)
	if err != nil {
		return nil, err
	}

	s.guesses, err = rollcap.New(rollcap.Rule{Name: "guesses", Limit: guessesPerClient, Window: cfg.window})
	if err != nil {
		return nil, err
	}
	s.guessGuard, err = httplimit.New(s.guesses, &httplimit.Options{
		Reply: s.refuseGuess,
		Count: func(status int) bool { return status == http.StatusNotFound }, // a dead token
	}, httplimit.ClientAddrBehind(cfg.client))
	if err != nil {
		return nil, err
	}

	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.RedirectHandler("/forgot", http.StatusSeeOther))
	mux.HandleFunc("GET /forgot", s.askForEmail)
	mux.HandleFunc("POST /forgot", s.sendLink)
	mux.HandleFunc("GET /sent", s.showSent)
	mux.HandleFunc("GET /blocked", s.showBlocked)
	mux.Handle("GET /reset", onlyAsAPage(s.guessGuard.Handler(http.HandlerFunc(s.askForPassword))))
	mux.HandleFunc("POST /reset", s.setPassword)
	mux.Handle("GET /changed", s.show(http.StatusOK, "changed"))
	mux.Handle("GET /expired", s.show(http.StatusNotFound, "expired"))
	mux.HandleFunc("GET /clock", serveClock)
	mux.HandleFunc("GET /static/{file}", serveStatic)

	var deliver deliverFunc
	if cfg.smtp.server == "" {
		s.inbox = &inbox{}
		deliver = s.inbox.deliver
		mux.HandleFunc("GET /inbox", s.showInbox)
	} else {
		relay, err := newRelay(cfg.smtp)
		if err != nil {
			return nil, err
		}
		deliver = relay.deliver
	}
	s.outbox = newOutbox(deliver)
	s.Handler = withSecurityHeaders(http.NewCrossOriginProtection().Handler(http.MaxBytesHandler(mux, maxBodyBytes)))
	return s, nil
}

// close sends the mail that is still queued, for as long as ctx allows.
func (s *site) close(ctx context.Context) error {
	return errors.Join(s.outbox.finish(ctx), s.emails.Close(), s.guesses.Close())
}

// onlyAsAPage turns away images and frames, through which another site could spend
// its visitors' guesses.
func onlyAsAPage(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if dest := r.Header.Get("Sec-Fetch-Dest"); dest != "" && dest != "document" {
			http.Error(w, "Open this link as a page.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func withSecurityHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "+
			"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		// This keeps a link's token out of Referer. no-referrer would also blank
		// Origin, which cross-origin protection relies on over plain HTTP.
		header.Set("Referrer-Policy", "strict-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
