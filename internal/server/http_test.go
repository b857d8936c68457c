package server

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollcap/rollcap/internal/server/jsonapi"
)

func paddedBody(size int) string { return "{}" + strings.Repeat("\n", size-2) }

func TestStalledBodiesLeaveRoomForOthers(t *testing.T) {
	s := start(t, newConfig(t))
	s.expect(s.post("one/allow", `{}`), 200)
	var stalled []func(string) int
	for range 20 {
		finish := s.dial(fmt.Sprintf("Content-Length: %d\r\nExpect: 100-continue\r\n\r\n", jsonapi.MaxBodyBytes))
		if got := finish(""); got != http.StatusContinue {
			t.Fatalf("status %d with %d bodies stalled", got, len(stalled))
		}
		stalled = append(stalled, finish)
	}
	s.expect(s.post("one/allow", paddedBody(jsonapi.MaxBodyBytes)), 429)
	for _, finish := range stalled {
		if got := finish(paddedBody(jsonapi.MaxBodyBytes)); got != http.StatusTooManyRequests {
			t.Errorf("status %d, want the decision", got)
		}
	}
}

func TestChunkedBodiesAreTreatedAsThoseWithALength(t *testing.T) {
	s := start(t, newConfig(t))
	s.expect(s.post("one/allow", `{}`), 200)
	chunked := func(size int) string {
		return fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", size, paddedBody(size))
	}
	const lastChunk = "0\r\n\r\n"
	var underWay []func(string) int
	for range 40 {
		underWay = append(underWay, s.dial(chunked(17_000)))
	}
	for size, want := range map[int]int{17_000: 429, jsonapi.MaxBodyBytes: 429, jsonapi.MaxBodyBytes + 1: 413} {
		if got := s.dial(chunked(size))(lastChunk); got != want {
			t.Errorf("%d bytes in chunks: status %d, want %d", size, got, want)
		}
	}
	for _, finish := range underWay {
		if got := finish(lastChunk); got != http.StatusTooManyRequests {
			t.Fatalf("status %d, want the decision", got)
		}
	}
}

func TestPlainTextOnATLSPortIsToldSo(t *testing.T) {
	config, dir := newConfig(t), t.TempDir()
	config.TLSCert, config.TLSKey = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	writeCertificate(t, config)
	s := start(t, config)
	if got := s.dial("\r\n")(""); got != http.StatusBadRequest {
		t.Errorf("status %d, want 400", got)
	}
	eventually(t, "the log", func() bool { return strings.Contains(s.log.String(), "TLS handshake failed") })
}

func TestPipelinedRequestsAreAllAnswered(t *testing.T) {
	config := newConfig(t)
	config.Store.URL = disk
	s := start(t, config)
	const rest = "Content-Length: 2\r\n\r\n{}"
	const next = "POST /v1/policies/one/allow HTTP/1.1\r\nHost: localhost\r\n" + rest
	finish := s.dial("")
	for i, text := range []string{rest + next[:1], next[1:] + next, "", next} {
		want := http.StatusTooManyRequests
		if i == 0 {
			want = http.StatusOK
		}
		if got := finish(text); got != want {
			t.Fatalf("request %d: status %d, want %d", i+1, got, want)
		}
	}
}
