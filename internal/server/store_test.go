package server

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/rollcap/rollcap"
)

func TestAFolderFilledUnderALargerCapIsKeptAndWarnedOf(t *testing.T) {
	config := newConfig(t)
	config.Store.URL = disk
	write(t, config.PolicyFiles[0], "policies: {p: {rules: [{key: user, limit: 1, window: 1h}]}}")
	users := make([]string, 1000)
	for i := range users {
		users[i] = fmt.Sprintf(`{"fields": {"user": "u%d"}}`, i)
	}
	const warning = "raise --max-memory"
	s := start(t, config)
	s.expect(s.post("p/batch", `{"requests": [`+strings.Join(users, ",")+"]}"), 200)
	s.stop()
	if !strings.Contains(s.log.String(), `max_memory="1.0 GiB"`) || strings.Contains(s.log.String(), warning) {
		t.Errorf("want the cap and no warning:\n%s", s.log.String())
	}

	config.Memory.StoreCap = 16 << 10
	s = start(t, config)
	s.expect(s.post("p/allow", users[999]), 429)
	s.stop()
	if !strings.Contains(s.log.String(), warning) {
		t.Errorf("want a warning:\n%s", s.log.String())
	}
}

func TestReadinessSaysThatTheStoreIsFull(t *testing.T) {
	ping := func(context.Context) error {
		return fmt.Errorf("%w: the disk at /private is full", rollcap.ErrMemoryCap)
	}
	// No choice for an outage covers a full store.
	for _, choice := range []string{"refuse", "allow", "local"} {
		config := newConfig(t)
		write(t, config.PolicyFiles[0], "policies: {p: {on_store_failure: "+choice+", rules: [{limit: 1, window: 1h}]}}")
		s := &Server{service: start(t, config).service, readiness: newReadiness(ping, slog.New(slog.DiscardHandler), func(error) {})}
		s.readiness.report(t.Context(), ping(t.Context()))
		w := httptest.NewRecorder()
		s.readinessHandler(t.Context())(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/readyz", nil))
		if w.Code != http.StatusServiceUnavailable || !strings.Contains(w.Body.String(), `"detail":"the store is full"`) {
			t.Errorf("with %s, got %d %s", choice, w.Code, w.Body)
		}
	}
}
