package main

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/httplimit"
)

var games = []string{"chess", "go"}

// newAPI takes a limiter with a rule for users and then one for games.
func newAPI(limiter *rollcap.Limiter, users accounts) (http.Handler, error) {
	// The user is authenticated: with a typed name, anyone could take a fresh
	// quota or spend another's. That also makes the remaining count safe to show.
	user := httplimit.Func(func(r *http.Request) (string, error) { return userOf(r), nil }).Disclosed()
	guard, err := httplimit.New(limiter, nil, user, httplimit.PathValue("game").Disclosed())
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /games/{game}/moves", users.authenticate(requireGame(guard.Handler(http.HandlerFunc(move)))))
	return mux, nil
}

// requireGame goes before the guard, so that a mistyped game costs no move.
func requireGame(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !slices.Contains(games, r.PathValue("game")) {
			http.Error(w, "There is no such game.", http.StatusNotFound)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func move(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	// An error here means that the client has gone.
	_ = json.NewEncoder(w).Encode(map[string]string{"moved": userOf(r), "game": r.PathValue("game")})
}
