package integration_test

import (
	"crypto/tls"
	"errors"
	"io"
	"mime/quotedprintable"
	"net"
	"net/http"
	"net/mail"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

const smtpUsername, smtpPassword = "bank", "relay password"

// A mailServer is an SMTP server that wants a login and keeps what it accepts.
type mailServer struct {
	address string
	onRcpt  func(to string) error

	mu       sync.Mutex
	received []receivedMail
}

type receivedMail struct {
	recipients []string
	body       string
}

// startMailServer starts a server, and puts its credentials in the environment.
func startMailServer(t *testing.T, onRcpt func(to string) error) *mailServer {
	t.Helper()
	return startSecureMailServer(t, "", onRcpt)
}

// startSecureMailServer takes a login only over TLS, if security is "starttls" or "tls".
// The environment then also trusts its certificate.
func startSecureMailServer(t *testing.T, security string, onRcpt func(to string) error) *mailServer {
	t.Helper()
	t.Setenv("SMTP_USERNAME", smtpUsername)
	t.Setenv("SMTP_PASSWORD", smtpPassword)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	m := &mailServer{address: listener.Addr().String(), onRcpt: onRcpt}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
		return &mailSession{server: m}, nil
	}))
	server.AllowInsecureAuth = security == ""
	if security != "" {
		server.TLSConfig = trustedTLS(t)
	}
	if security == "tls" {
		listener = tls.NewListener(listener, server.TLSConfig)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return m
}

func trustedTLS(t *testing.T) *tls.Config {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux takes its authorities from SSL_CERT_FILE")
	}
	both, _ := testkit.Certificate(t)
	certificate, err := tls.X509KeyPair(both, both)
	testkit.Must(t, err)
	path := filepath.Join(t.TempDir(), "authority.pem")
	testkit.Must(t, os.WriteFile(path, both, 0o600))
	t.Setenv("SSL_CERT_FILE", path)
	return &tls.Config{Certificates: []tls.Certificate{certificate}}
}

func (m *mailServer) messages() []receivedMail {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.received)
}

type mailSession struct {
	server     *mailServer
	loggedIn   bool
	recipients []string
}

func (s *mailSession) AuthMechanisms() []string { return []string{sasl.Plain} }
func (s *mailSession) Reset()                   { s.recipients = nil }
func (s *mailSession) Logout() error            { return nil }

func (s *mailSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, username, password string) error {
		s.loggedIn = username == smtpUsername && password == smtpPassword
		if !s.loggedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *mailSession) Mail(string, *smtp.MailOptions) error {
	if !s.loggedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.recipients = append(s.recipients, to)
	return s.server.onRcpt(to)
}

func (s *mailSession) Data(r io.Reader) error {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(quotedprintable.NewReader(message.Body))
	if err != nil {
		return err
	}
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.received = append(s.server.received, receivedMail{s.recipients, string(body)})
	return nil
}

func TestPasswordResetSMTP(t *testing.T) {
	program := buildResetExample(t)

	t.Run("200 concurrent requests deliver 3 messages", func(t *testing.T) {
		server := startMailServer(t, func(string) error { return nil })
		example := startResetExample(t, program, "-smtp", server.address)
		spellings := []string{resetAccount, "Checking@mail.test", "CHECKING@MAIL.TEST", " checking@Mail.test "}

		var allowed, refused atomic.Int32
		var requests sync.WaitGroup
		start := make(chan struct{})
		for i := range 200 {
			requests.Go(func() {
				<-start
				status := example.forgot(spellings[i%len(spellings)])
				switch status {
				case http.StatusOK:
					allowed.Add(1)
				case http.StatusTooManyRequests:
					refused.Add(1)
				}
			})
		}
		close(start)
		requests.Wait()
		example.interrupt()
		example.awaitExit()

		tokens := map[string]bool{}
		messages := server.messages()
		for _, m := range messages {
			_, token, found := strings.Cut(m.body, example.url+"/reset?token=")
			if !found || !slices.Equal(m.recipients, []string{resetAccount}) {
				t.Errorf("received %+v", m)
			}
			tokens[token] = true
		}
		if allowed.Load() != 3 || refused.Load() != 197 || len(messages) != 3 || len(tokens) != 3 {
			t.Errorf("%d allowed, %d refused, %d messages, %d tokens", allowed.Load(), refused.Load(), len(messages), len(tokens))
		}
	})

	t.Run("replies do not wait for mail, and shutdown does", func(t *testing.T) {
		released := make(chan struct{})
		release := sync.OnceFunc(func() { close(released) })
		defer release()
		server := startMailServer(t, func(string) error {
			<-released
			return nil
		})
		example := startResetExample(t, program, "-smtp", server.address)
		for range 3 {
			example.forgot(resetAccount)
		}
		example.interrupt()
		for { // until it stops listening
			response, err := http.Get(example.url + "/forgot")
			if err != nil {
				break
			}
			response.Body.Close()
			time.Sleep(10 * time.Millisecond)
		}
		release()
		example.awaitExit()
		if got := len(server.messages()); got != 3 {
			t.Errorf("%d messages, want 3\n%s", got, &example.log)
		}
	})

	for _, security := range []string{"starttls", "tls"} {
		t.Run("a login over "+security+", and a retry after 451", func(t *testing.T) {
			var tries atomic.Int32
			server := startSecureMailServer(t, security, func(string) error {
				if tries.Add(1) == 1 {
					return &smtp.SMTPError{Code: 451, Message: "try later"}
				}
				return nil
			})
			example := startResetExample(t, program, "-smtp", server.address, "-smtp-security", security)
			example.forgot(resetAccount)
			testkit.Eventually(t, "the mail arrives", func() error {
				if len(server.messages()) == 0 {
					return errors.New("there is none")
				}
				return nil
			})
			example.interrupt()
			example.awaitExit()
			if len(server.messages()) != 1 || tries.Load() != 2 {
				t.Errorf("%d messages in %d tries, want 1 in 2\n%s", len(server.messages()), tries.Load(), &example.log)
			}
		})
	}

	t.Run("a server that is not trusted gets no login", func(t *testing.T) {
		server := startSecureMailServer(t, "starttls", func(string) error { return nil })
		t.Setenv("SSL_CERT_FILE", os.DevNull)
		example := startResetExample(t, program, "-smtp", server.address, "-smtp-security", "starttls")
		example.forgot(resetAccount)
		example.interrupt()
		example.awaitExit()
		if len(server.messages()) != 0 || !strings.Contains(example.log.String(), "certificate") {
			t.Errorf("%d messages\n%s", len(server.messages()), &example.log)
		}
	})

	t.Run("neither the log nor an inbox page shows mail", func(t *testing.T) {
		server := startMailServer(t, func(to string) error {
			return &smtp.SMTPError{Code: 550, Message: "no mailbox " + to}
		})
		example := startResetExample(t, program, "-smtp", server.address)
		status := example.forgot(resetAccount)
		if status != http.StatusOK {
			t.Errorf("status %d", status)
		}
		response, err := http.Get(example.url + "/inbox")
		if err != nil {
			t.Fatal(err)
		}
		response.Body.Close()
		if response.StatusCode != http.StatusNotFound {
			t.Errorf("/inbox gave %d", response.StatusCode)
		}
		example.interrupt()
		example.awaitExit()
		log := example.log.String()
		if !strings.Contains(log, "SMTP code 550") || strings.Contains(log, "@") || strings.Contains(log, "token") {
			t.Errorf("log:\n%s", log)
		}
	})
}
