package main

import (
	"net/http"
	"slices"

	"github.com/rollcap/rollcap/httplimit"
)

func (s *site) askForEmail(w http.ResponseWriter, _ *http.Request) {
	s.render(w, http.StatusOK, "forgot", page{})
}

// sendLink replies without looking the account up, so neither the reply nor its
// timing can tell whether there is one.
func (s *site) sendLink(w http.ResponseWriter, r *http.Request) {
	typed := r.PostFormValue("email")
	s.outbox.post(func() (message, bool) {
		stored, token, known := s.accounts.issueToken(typed)
		return message{
			To:      stored,
			Subject: "Reset your password",
			Text: "Use this link to choose a new password. It works once, for one hour. " +
				"If you did not ask for it, ignore this email and your password will stay the same.",
			Link: s.baseURL + "/reset?token=" + token,
		}, known
	})
	s.render(w, http.StatusOK, "sent", page{Email: typed})
}

func (s *site) refuseEmail(w http.ResponseWriter, r *http.Request, refusal httplimit.Refusal) {
	switch refusal.Status {
	case http.StatusTooManyRequests:
		s.render(w, refusal.Status, "blocked", page{
			Email:     r.PostFormValue("email"),
			Wait:      waitFor(refusal),
			InboxOnly: slices.Equal(refusal.Rules, []string{inboxRule}),
		})
	case http.StatusBadRequest:
		s.render(w, refusal.Status, "forgot", page{
			Email:   r.PostFormValue("email"),
			Problem: "Enter one email address, like name@example.com.",
		})
	default:
		refusal.Write(w, r)
	}
}
