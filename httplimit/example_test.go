package httplimit_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/httplimit"
)

func Example() {
	limiter, err := rollcap.New(rollcap.Rule{Limit: 2, Window: time.Hour})
	if err != nil {
		panic(err)
	}
	defer limiter.Close()
	guard, err := httplimit.New(limiter, nil, httplimit.ClientAddr())
	if err != nil {
		panic(err)
	}
	handler := guard.Handler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") }))

	for range 3 {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		fmt.Println(w.Code, w.Header().Get("RateLimit-Policy"))
	}
	// Output:
	// 200 "default";q=2;w=3600
	// 200 "default";q=2;w=3600
	// 429 "default";q=2;w=3600
}

// Only failed logins count, for each account from each address.
func ExampleOptions_count() {
	limiter, err := rollcap.New(rollcap.Rule{Limit: 1, Window: 15 * time.Minute})
	if err != nil {
		panic(err)
	}
	defer limiter.Close()
	failures := &httplimit.Options{Count: func(status int) bool { return status >= http.StatusBadRequest }}
	guard, err := httplimit.New(limiter, failures, httplimit.Join(httplimit.Query("account"), httplimit.ClientAddr()))
	if err != nil {
		panic(err)
	}
	login := guard.Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "right" {
			http.Error(w, "wrong password", http.StatusUnauthorized)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	}))

	for _, password := range []string{"right", "right", "wrong", "right"} {
		w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/login?account=a1", nil)
		r.Header.Set("Authorization", password)
		login.ServeHTTP(w, r)
		fmt.Println(password, w.Code)
	}
	// Output:
	// right 204
	// right 204
	// wrong 401
	// right 429
}
