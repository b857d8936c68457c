package main

import (
	"bytes"
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"testing"
)

const (
	known       = "checking@mail.test"
	unknown     = "stranger@mail.test"
	newPassword = "four calm blue herons"
)

// A testSite is a site on a loopback port, with the local inbox.
type testSite struct {
	*site
	t *testing.T
}

type reply struct {
	status int
	header http.Header
	body   string
}

func startSite(t *testing.T, args ...string) testSite {
	t.Helper()
	cfg, err := parseConfig(args)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(nil)
	cfg.baseURL = urlOf(server.Listener)
	s, err := newSite(cfg)
	if err != nil {
		t.Fatal(err)
	}
	server.Config.Handler = s
	server.Start()
	t.Cleanup(func() {
		server.Close()
		if err := s.close(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return testSite{s, t}
}

// request posts the form, or gets the path if there is none. Headers come as
// names and values in turn.
func (s testSite) request(path string, form url.Values, headers ...string) reply {
	s.t.Helper()
	method := http.MethodPost
	if form == nil {
		method = http.MethodGet
	}
	r, _ := http.NewRequestWithContext(s.t.Context(), method, s.baseURL+path, strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		s.t.Error(err)
		return reply{}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		s.t.Error(err)
	}
	return reply{response.StatusCode, response.Header, string(body)}
}

func (s testSite) forgot(email string, headers ...string) reply {
	return s.request("/forgot", url.Values{"email": {email}}, headers...)
}

func (s testSite) reset(token, password, confirmation string) reply {
	return s.request("/reset", url.Values{"token": {token}, "password": {password}, "confirm": {confirmation}})
}

// mail returns everything sent so far, newest first.
func (s testSite) mail() []message {
	s.t.Helper()
	if err := s.outbox.drain(s.t.Context()); err != nil {
		s.t.Fatal(err)
	}
	return s.inbox.latest()
}

func (s testSite) newToken(email string) string {
	s.t.Helper()
	s.want(s.forgot(email), http.StatusOK, "Check your email")
	return strings.TrimPrefix(s.mail()[0].Link, s.baseURL+"/reset?token=")
}

func (s testSite) want(got reply, status int, text string) {
	s.t.Helper()
	if got.status != status || !strings.Contains(got.body, text) {
		s.t.Fatalf("got %d, want %d with %q:\n%s", got.status, status, text, got.body)
	}
}

func TestKnownAndUnknownAddressesLookAlike(t *testing.T) {
	times := regexp.MustCompile(`Try again in [^.]+|data-(now|until)="\d+"|name="form" value="\w+"|Retry-After: \d+`)
	repliesFor := func(email string) (replies []reply, mailed int) {
		s := startSite(t)
		for range emailsPerInbox + 1 {
			got := s.forgot(email)
			got.body = strings.ReplaceAll(got.body, email, "EMAIL")
			got.header.Del("Date")
			got.header.Del("Content-Length")
			got.body = times.ReplaceAllString(got.body, "TIME")
			for name, values := range got.header {
				got.header.Set(name, times.ReplaceAllString(name+": "+strings.Join(values, ", "), "TIME"))
			}
			replies = append(replies, got)
		}
		return replies, len(s.mail())
	}
	forKnown, mailedKnown := repliesFor(known)
	forUnknown, mailedUnknown := repliesFor(unknown)
	if !reflect.DeepEqual(forKnown, forUnknown) {
		t.Errorf("replies differ:\n%v\n%v", forKnown, forUnknown)
	}
	if last := forUnknown[emailsPerInbox].status; last != http.StatusTooManyRequests || mailedKnown != emailsPerInbox || mailedUnknown != 0 {
		t.Errorf("last status %d, mail to known %d, to unknown %d", last, mailedKnown, mailedUnknown)
	}
}

func TestRepliesDoNotWaitForMailOrAccounts(t *testing.T) {
	s := startSite(t)
	s.accounts.mu.Lock()
	defer s.accounts.mu.Unlock()
	s.want(s.forgot(known), http.StatusOK, "Check your email")
}

func TestMailGoesToTheStoredAddressWithTheConfiguredLink(t *testing.T) {
	s := startSite(t, "-account", "Joint@mail.test")
	s.want(s.forgot(" jOINT@MAIL.test", "Host", "elsewhere.test"), http.StatusOK, "")
	// Each spelling that spends the inbox's quota sends it a link.
	s.want(s.forgot("joint+2@mail.test"), http.StatusOK, "")
	s.want(s.forgot("joint@mail.test."), http.StatusOK, "")
	s.want(s.forgot("joint@maİl.test"), http.StatusOK, "") // another domain
	sent := s.mail()
	if len(sent) != emailsPerInbox {
		t.Errorf("sent %+v", sent)
	}
	for _, m := range sent {
		if m.To != "Joint@mail.test" || !strings.HasPrefix(m.Link, s.baseURL+"/") {
			t.Errorf("sent %+v", m)
		}
	}
}

func TestOtherSitesCannotSpendAVisitorsGuesses(t *testing.T) {
	s := startSite(t)
	for range guessesPerClient {
		s.want(s.request("/reset?token=x", nil, "Sec-Fetch-Dest", "image"), http.StatusForbidden, "")
	}
	s.want(s.request("/reset?token="+s.newToken(known), nil, "Sec-Fetch-Dest", "document"), http.StatusOK, "")
}

func TestRespellingsShareALimit(t *testing.T) {
	s := startSite(t)
	for _, email := range []string{"Checking@mail.test", "checking+2@mail.test", "checking@mail.test."} {
		s.want(s.forgot(email), http.StatusOK, "")
	}
	s.want(s.forgot(known), http.StatusTooManyRequests, "Correct the address")
	s.want(s.forgot("savings@mail.test"), http.StatusOK, "")
}

func TestOneClientIsLimitedAcrossAddresses(t *testing.T) {
	s := startSite(t)
	for i := range emailsPerClient {
		s.want(s.forgot(fmt.Sprintf("n%d@mail.test", i)), http.StatusOK, "")
	}
	s.want(s.forgot(known, "X-Forwarded-For", "192.0.2.1"), http.StatusTooManyRequests, "one network")
}

func TestBadRequestsSendNothing(t *testing.T) {
	s := startSite(t)
	s.want(s.forgot(""), http.StatusBadRequest, "Enter one email address")
	s.want(s.forgot(known+"\r\nBcc: "+unknown), http.StatusBadRequest, "Enter one email address")
	s.want(s.request("/forgot", url.Values{"email": {known, unknown}}), http.StatusBadRequest, "")
	s.want(s.forgot(strings.Repeat("a", maxBodyBytes)), http.StatusBadRequest, "too large")
	s.want(s.forgot(known, "Sec-Fetch-Site", "cross-site"), http.StatusForbidden, "")
	sent := s.mail()
	if len(sent) != 0 {
		t.Errorf("sent %+v", sent)
	}
}

func TestHostileTextStaysText(t *testing.T) {
	s := startSite(t)
	const hostile, escaped = `"><img src=x>`, "&#34;&gt;&lt;img src=x&gt;"
	s.want(s.forgot(hostile), http.StatusBadRequest, escaped)
	s.want(s.reset(hostile, "short", "short"), http.StatusBadRequest, escaped)
	s.want(s.forgot("a'&b@mail.test"), http.StatusOK, "<bdi>a&#39;&amp;b@mail.test</bdi>")
}

func TestALinkSetsThePasswordOnce(t *testing.T) {
	s := startSite(t)
	earlier, token, otherAccount := s.newToken(known), s.newToken(known), s.newToken("savings@mail.test")
	s.want(s.request("/reset?token="+earlier, nil), http.StatusOK, "Choose a new password")

	// Neither opening a live link nor mistyping spends it, or counts as a guess.
	for range guessesPerClient {
		s.want(s.request("/reset?token="+token, nil), http.StatusOK, "Choose a new password")
		s.want(s.reset(token, "short", "short"), http.StatusBadRequest, "at least 15")
		s.want(s.reset(token, newPassword, newPassword+"!"), http.StatusBadRequest, "do not match")
	}

	// A double click, and more, is told of the one change.
	var posts sync.WaitGroup
	for range guessesPerClient / 2 {
		posts.Go(func() {
			got := s.reset(token, newPassword, newPassword)
			if got.status != http.StatusOK || !strings.Contains(got.body, "Password changed") {
				t.Errorf("got %d:\n%s", got.status, got.body)
			}
		})
	}
	posts.Wait()
	s.want(s.reset(token, newPassword+"!", newPassword+"!"), http.StatusNotFound, "no longer works")
	sent := s.mail()
	if len(sent) != 4 || sent[0].To != known || sent[0].Subject != "Your password was changed" {
		t.Errorf("want three links and one notice, got %+v", sent)
	}
	stored := s.accounts.find(known).password
	key, _ := pbkdf2.Key(sha256.New, newPassword, []byte(stored.salt), kdfRounds, sha256.Size)
	if !bytes.Equal(key, stored.key) {
		t.Error("the stored hash is not the new password's")
	}
	s.want(s.request("/reset?token="+earlier, nil), http.StatusNotFound, "no longer works")
	s.want(s.request("/reset?token="+otherAccount, nil), http.StatusOK, "Choose a new password")
}

func TestARepeatDoesNotClaimAPasswordThatHasSinceBeenChanged(t *testing.T) {
	s := startSite(t)
	first := s.newToken(known)
	s.want(s.reset(first, newPassword, newPassword), http.StatusOK, "Password changed")
	s.want(s.reset(s.newToken(known), newPassword+"!", newPassword+"!"), http.StatusOK, "Password changed")
	s.want(s.reset(first, newPassword, newPassword), http.StatusNotFound, "no longer works")
}

func TestOneFormSendsOneMailToEachAddress(t *testing.T) {
	s := startSite(t)
	for _, email := range []string{known, known, "savings@mail.test", known, known} {
		s.want(s.request("/forgot", url.Values{"email": {email}, "form": {"one"}}), http.StatusOK, "Check your email")
	}
	if sent := s.mail(); len(sent) != 2 {
		t.Errorf("sent %+v", sent)
	}
}

func TestOnlyAPostLeadsToThePagesThatShowAnAddress(t *testing.T) {
	s := startSite(t)
	for _, path := range []string{"/sent", "/blocked", "/forgot"} {
		got := s.request(path+"?for="+base64.RawURLEncoding.EncodeToString([]byte(unknown)), nil)
		s.want(got, http.StatusOK, "Forgot your password?")
	}
}

func TestGuessesAreLimited(t *testing.T) {
	s := startSite(t)
	token := s.newToken(known)
	for range guessesPerClient / 2 {
		s.want(s.request("/reset?token=guess", nil), http.StatusNotFound, "")
		s.want(s.reset("", newPassword, newPassword), http.StatusNotFound, "")
	}
	s.want(s.request("/reset?token="+token, nil), http.StatusTooManyRequests, "Try again in")
	s.want(s.reset(token, newPassword, newPassword), http.StatusTooManyRequests, token)
}

func TestALinksPageKeepsItsTokenPrivate(t *testing.T) {
	s := startSite(t)
	header := s.request("/reset?token="+s.newToken(known), nil).header
	for name, want := range map[string]string{
		"Referrer-Policy":         "strict-origin",
		"Cache-Control":           "no-store",
		"Content-Security-Policy": "default-src 'none'",
	} {
		got := header.Get(name)
		if !strings.HasPrefix(got, want) {
			t.Errorf("%s: %q, want %q", name, got, want)
		}
	}
}

func TestTheInboxIsOnlyForThisMachine(t *testing.T) {
	s := startSite(t)
	token := s.newToken(known)
	s.want(s.request("/inbox", nil), http.StatusOK, token)
	s.want(s.request("/inbox", nil, "Host", "localhost:8080"), http.StatusOK, token)
	s.want(s.request("/inbox", nil, "Host", "localhost.elsewhere.test"), http.StatusForbidden, "")
	s.want(s.request("/inbox", nil, "X-Forwarded-For", "192.0.2.1"), http.StatusForbidden, "")
	s.want(s.request("/inbox", nil, "Forwarded", "for=192.0.2.1"), http.StatusForbidden, "")

	remote, recorder := httptest.NewRequest(http.MethodGet, "http://localhost/inbox", nil), httptest.NewRecorder()
	remote.RemoteAddr = "192.0.2.1:4000"
	s.ServeHTTP(recorder, remote)
	if recorder.Code != http.StatusForbidden {
		t.Errorf("a remote client got %d", recorder.Code)
	}
}
