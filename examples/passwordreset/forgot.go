package main

import (
	"log"
	"net/http"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/keys"
)

// Every post is answered with a redirect, so that reload and Back post nothing again.

// askForEmail shows the form, and what is wrong with an address that was typed into it.
func (s *site) askForEmail(w http.ResponseWriter, r *http.Request) {
	typed, wasPosted := s.addresses.from(r)
	if !wasPosted {
		s.render(w, http.StatusOK, "forgot", page{})
		return
	}
	s.render(w, http.StatusBadRequest, "forgot", page{Email: typed, Problem: "Enter one email address, like name@example.com."})
}

// sendLink replies without looking the account up, so neither the reply nor its
// timing can tell whether there is one.
func (s *site) sendLink(w http.ResponseWriter, r *http.Request) {
	if err := r.ParseForm(); err != nil {
		http.Error(w, "The form is too large or damaged.", http.StatusBadRequest)
		return
	}
	typed, formID := r.PostFormValue("email"), r.PostFormValue("form")
	inbox, err := keys.Email(typed)
	if err != nil || len(r.PostForm["email"]) > 1 || len(formID) > rollcap.MaxIDBytes {
		s.addresses.redirect(w, r, "/forgot", typed)
		return
	}
	// The form's id makes a double click one request. A visitor can choose the id, but gains
	// nothing by it, because a repeat sends no mail.
	result, err := s.judge(r, s.emails.WithID(formID), rollcap.Request{}, inbox)
	switch {
	case err != nil:
		unavailable(w, r, err)
	case !result.Allowed:
		s.addresses.redirect(w, r, "/blocked", typed)
	case result.Repeated:
		s.addresses.redirect(w, r, "/sent", typed)
	default:
		s.outbox.post(func() (message, bool) { return s.linkMessage(typed) })
		s.addresses.redirect(w, r, "/sent", typed)
	}
}

// judge asks about one email from a request's client to an inbox. The client's status comes first.
func (s *site) judge(r *http.Request, limiter *rollcap.Limiter, request rollcap.Request, inbox string) (result rollcap.Result, err error) {
	client, err := s.client.Key(r.RemoteAddr, r.Header.Values("X-Forwarded-For"))
	if err != nil {
		return result, err
	}
	request.Checks = []rollcap.Check{{Rule: clientRule, Key: client, Cost: 1}, {Rule: inboxRule, Key: inbox, Cost: 1}}
	err = limiter.Do(r.Context(), request, &result)
	return result, err
}

func (s *site) linkMessage(typed string) (m message, known bool) {
	stored, token, known := s.accounts.issueToken(typed)
	return message{
		To:      stored,
		Subject: "Reset your password",
		Text: "Use this link to choose a new password. It works once, for one hour. " +
			"If you did not ask for it, ignore this email and your password will stay the same.",
		Link: s.baseURL + "/reset?token=" + token,
	}, known
}

func (s *site) showSent(w http.ResponseWriter, r *http.Request) {
	typed, wasPosted := s.addresses.from(r)
	if !wasPosted {
		http.Redirect(w, r, "/forgot", http.StatusSeeOther)
		return
	}
	s.render(w, http.StatusOK, "sent", page{Email: typed})
}

// showBlocked peeks, so that a reload shows the wait as it now is and spends nothing.
func (s *site) showBlocked(w http.ResponseWriter, r *http.Request) {
	typed, _ := s.addresses.from(r)
	inbox, err := keys.Email(typed)
	if err != nil {
		http.Redirect(w, r, "/forgot", http.StatusSeeOther)
		return
	}
	result, err := s.judge(r, s.emails, rollcap.Request{Peek: true}, inbox)
	switch {
	case err != nil:
		unavailable(w, r, err)
	case result.Allowed:
		s.render(w, http.StatusOK, "forgot", page{Email: typed})
	default:
		s.renderWait(w, "blocked", result.RetryAfter, page{Email: typed, InboxOnly: !result.Checks[0].Refused})
	}
}

func unavailable(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() == nil {
		log.Printf("request not judged: %v", err)
	}
	http.Error(w, "We cannot send a link just now. Please try again later.", http.StatusServiceUnavailable)
}
