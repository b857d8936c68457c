package httplimit

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/reply"
)

func posted(query, contentType, body string) *request {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	r.URL.RawQuery = query
	r.Header.Set("Content-Type", contentType)
	return &request{Request: r, writer: httptest.NewRecorder(), maxBody: 1 << 20}
}

// agreed returns the value that a request is charged under, if it has just one.
func agreed(values []string, err error) (string, bool) {
	if err != nil || len(slices.Compact(values)) != 1 || values[0] == "" {
		return "", false
	}
	return values[0], true
}

// FuzzJSON checks that the key is what a handler gets from encoding/json.
func FuzzJSON(f *testing.F) {
	for _, seed := range []string{
		`{"user": {"id": "k\u0061i"}}`, `{"user": {"id": -12}}`, `{"user": {"id": 1.0}}`, `{"user": {"id": "a", "ID": "b"}}`,
		`{"user": {"id": "a"}, "uſer": {"id": "b"}}`, `{"user": {"id": "a"}} x`, `{"n": 1e999, "user": {"id": "\ud800"}}`, `[{"user": 1}]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, body string) {
		r := posted("", "application/json", body)
		key, ok := agreed(r.jsonValues([]string{"user", "id"}, "field"))
		if !ok {
			return
		}
		var bound struct{ User struct{ ID json.RawMessage } }
		err := json.NewDecoder(r.Body).Decode(&bound)
		want := string(bound.User.ID)
		_ = json.Unmarshal(bound.User.ID, &want)
		if err != nil || key != want {
			t.Errorf("the key is %q, but a handler gets %q, error %v", key, want, err)
		}
	})
}

// FuzzForm checks that the key is every value that a handler gets from net/http,
// and that the handler still has the whole body.
func FuzzForm(f *testing.F) {
	f.Add("", "user=k%61i&x=1", false)
	f.Add("user=ana", "user=kai", false)
	f.Add("x=1;user=ana&user=%zz", "user=kai&User=kai", false)
	f.Add("user=kai", "--b\r\nContent-Disposition: form-data; name=\"user\"\r\n\r\nkai\r\n--b--\r\n", true)
	f.Fuzz(func(t *testing.T, query, body string, parts bool) {
		contentType := urlEncoded
		if parts {
			contentType = multipart + "; boundary=b"
		}
		r := posted(query, contentType, body)
		key, ok := agreed(r.formValues("user"))
		if !ok {
			return
		}
		left, err := io.ReadAll(r.Body)
		if err != nil || string(left) != body {
			t.Fatalf("the handler's body is %q, error %v", left, err)
		}
		r.rewind()
		first := r.FormValue("user")
		inQuery, _ := url.ParseQuery(query)
		for _, value := range slices.Concat(r.Form["user"], r.PostForm["user"], inQuery["user"], []string{cmp.Or(first, key)}) {
			if value != key {
				t.Errorf("the key is %q, but a handler can get %q", key, value)
			}
		}
	})
}

// FuzzAccept checks that only the weights of HTML and JSON decide, whatever else a
// header lists and however it is split into lines.
func FuzzAccept(f *testing.F) {
	f.Add("application/xhtml+xml,*/*;q=0.8", uint16(1000), uint16(900))
	f.Add("image/png;q=,;", uint16(0), uint16(0))
	f.Add("TEXT/HTML;q=NaN", uint16(5), uint16(5))
	f.Fuzz(func(t *testing.T, other string, forHTML, forJSON uint16) {
		if prefersHTML([]string{other}) != prefersHTML(strings.Split(other, ",")) {
			t.Error("lines and commas differ")
		}
		lower := strings.ToLower(other)
		if strings.Contains(lower, "html;") || strings.Contains(lower, "json") || prefersHTML([]string{other}) {
			return
		}
		forHTML, forJSON = forHTML%1001, forJSON%1001
		accept := fmt.Sprintf("%s, text/html;q=%.3f,application/json; q=%.3f", other, float64(forHTML)/1000, float64(forJSON)/1000)
		got := prefersHTML([]string{accept})
		if got != (forHTML > forJSON) {
			t.Errorf("%q prefers HTML: %t", accept, got)
		}
	})
}

// FuzzOuterItems checks that an inner guard keeps an outer one's item and reads its
// wait, and lists its own rule once, whatever else is in the header.
func FuzzOuterItems(f *testing.F) {
	f.Add(`"ip";a=3;w=60, "USER";a=1;w=5`, uint16(30))
	f.Add(`,;"`, uint16(0))
	f.Fuzz(func(t *testing.T, other string, seconds uint16) {
		const own = `"user";a=9;w=1`
		spent := fmt.Sprintf(`"outer";a=0;w=%d`, seconds)
		h := http.Header{reply.RateLimitHeader: {own}}
		keepOuterItems(h, reply.RateLimitHeader, []string{other, spent}, []string{`"user";q=10`}, true)
		list := h.Get(reply.RateLimitHeader)
		if !strings.HasSuffix(list, spent+", "+own) || strings.Count(", "+strings.ToLower(list), `, "user";`) != 1 {
			t.Errorf("the list is %q", list)
		}
		wait, want := outerWait(h), time.Duration(seconds)*time.Second
		if wait < want || wait > want && !strings.Contains(other, ";a=0") {
			t.Errorf("%q has a wait of %v", list, wait)
		}
	})
}
