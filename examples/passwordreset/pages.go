package main

import (
	"crypto/rand"
	"embed"
	"fmt"
	"html/template"
	"log"
	"net/http"
	"strconv"
	"time"
)

//go:embed web
var web embed.FS

var templates = template.Must(template.ParseFS(web, "web/pages.html"))

// A page has what the templates show. Each uses a few of the fields.
type page struct {
	Email string // as typed
	Token string
	// Password and Confirmation go back into a form that has a Problem.
	Password, Confirmation string
	Problem                string // with the form's input
	Wait                   wait
	InboxOnly              bool // another address would not be blocked
	Messages               []message
	HasInbox               bool
}

func (page) MinPasswordLength() int { return minPasswordLength }

func (page) NewFormID() string { return rand.Text() }

func (s *site) render(w http.ResponseWriter, status int, name string, p page) {
	p.HasInbox = s.inbox != nil
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	if err := templates.ExecuteTemplate(w, name, p); err != nil {
		log.Printf("page %s not sent", name) // The error may name the client.
	}
}

// show returns a handler for a page that is always the same.
func (s *site) show(status int, name string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { s.render(w, status, name, page{}) }
}

func serveStatic(w http.ResponseWriter, r *http.Request) {
	http.ServeFileFS(w, r, web, "web/static/"+r.PathValue("file"))
}

// A wait is a refusal as countdown.js needs it.
type wait struct {
	Sentence   string
	Now, Until int64 // readings of clock
}

// renderWait shows a page with a countdown.
func (s *site) renderWait(w http.ResponseWriter, name string, left time.Duration, p page) {
	seconds, now := int((left+time.Second-1)/time.Second), clock()
	// One millisecond more for each of the two values that were rounded down.
	p.Wait = wait{sentenceFor(seconds), now, now + left.Milliseconds() + 2}
	w.Header().Set("Retry-After", strconv.Itoa(seconds))
	s.render(w, http.StatusTooManyRequests, name, p)
}

func sentenceFor(seconds int) string {
	switch {
	case seconds == 1:
		return "Try again in 1 second."
	case seconds <= 90:
		return fmt.Sprintf("Try again in %d seconds.", seconds)
	}
	return fmt.Sprintf("Try again in %d minutes.", (seconds+59)/60)
}

var started = time.Now()

// clock counts Unix milliseconds, but like the limiter it ignores changes to the
// system's time.
func clock() int64 { return started.UnixMilli() + time.Since(started).Milliseconds() }

func serveClock(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, clock()) }
