package main

import (
	"context"
	"net/http"
	"sync"
)

const inboxCapacity = 50

// An inbox keeps the latest mail for /inbox, in place of a mail server.
type inbox struct {
	mu       sync.Mutex
	messages []message // newest first; replaced, never changed in place
}

func (b *inbox) deliver(_ context.Context, m message) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.messages = append([]message{m}, b.messages[:min(len(b.messages), inboxCapacity-1)]...)
	return nil
}

func (b *inbox) latest() []message {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.messages
}

// showInbox reveals live links, so it answers only this machine. The check on
// Host stops a web page from reaching it by DNS rebinding.
func (s *site) showInbox(w http.ResponseWriter, r *http.Request) {
	proxied := r.Header.Get("X-Forwarded-For") != "" || r.Header.Get("Forwarded") != ""
	if proxied || !isLoopback(r.RemoteAddr) || !isLoopback(r.Host) {
		http.Error(w, "The inbox opens only at localhost, on the machine that runs the example.", http.StatusForbidden)
		return
	}
	if err := s.outbox.drain(r.Context()); err != nil {
		return // The client has gone.
	}
	s.render(w, http.StatusOK, "inbox", page{Messages: s.inbox.latest()})
}
