package main

import (
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/url"
	"unicode/utf8"

	"github.com/rollcap/rollcap/httplimit"
)

// minPasswordLength is NIST SP 800-63B's minimum for a password used alone.
const minPasswordLength = 15

// askForPassword leaves the token unspent, because mail scanners open links.
func (s *site) askForPassword(w http.ResponseWriter, r *http.Request) {
	token := r.URL.Query().Get("token")
	if !s.accounts.isLive(token) {
		s.render(w, http.StatusNotFound, "expired", page{})
		return
	}
	s.render(w, http.StatusOK, "reset", page{Token: token})
}

// setPassword counts a guess unless the token proves good. It does so before the token is
// tried, so that a burst of guesses cannot all pass.
func (s *site) setPassword(w http.ResponseWriter, r *http.Request) {
	token, password, confirmation := r.PostFormValue("token"), r.PostFormValue("password"), r.PostFormValue("confirm")
	problem := passwordProblem(password, confirmation)
	if problem != "" {
		s.render(w, http.StatusBadRequest, "reset", page{Token: token, Password: password, Confirmation: confirmation, Problem: problem})
		return
	}
	guess, admitted := s.guessGuard.Reserve(w, r)
	if !admitted {
		return
	}
	stored, repeated, err := s.accounts.resetPassword(token, password)
	if errors.Is(err, errDeadToken) {
		http.Redirect(w, r, "/expired", http.StatusSeeOther)
		return
	}
	if err := guess.Refund(r.Context()); err != nil {
		log.Printf("guess not refunded: %v", err)
	}
	if err != nil {
		log.Printf("password not changed: %v", err)
		http.Error(w, "Your password was not changed. Please ask for a new link.", http.StatusInternalServerError)
		return
	}
	s.outbox.post(func() (message, bool) {
		return message{
			To:      stored,
			Subject: "Your password was changed",
			Text:    "The password for your account was just changed. If this was not you, call the number on your card now.",
		}, !repeated
	})
	http.Redirect(w, r, "/changed", http.StatusSeeOther)
}

func passwordProblem(password, confirmation string) string {
	switch {
	case utf8.RuneCountInString(password) < minPasswordLength:
		return fmt.Sprintf("Use at least %d characters.", minPasswordLength)
	case password != confirmation:
		return "The two passwords do not match."
	}
	return ""
}

func (s *site) refuseGuess(w http.ResponseWriter, r *http.Request, refusal httplimit.Refusal) {
	token := r.FormValue("token")
	switch {
	case refusal.Status != http.StatusTooManyRequests:
		refusal.Write(w, r)
	case r.Method == http.MethodPost:
		w.Header().Del("Retry-After")
		http.Redirect(w, r, "/reset?token="+url.QueryEscape(token), http.StatusSeeOther)
	default:
		s.renderWait(w, "guessing", refusal.RetryAfter, page{Token: token})
	}
}
