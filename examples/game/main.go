// Command game is an API whose moves are limited for each player and for each
// game, all or nothing.
//
//	go run ./examples/game [-listen HOST:PORT]
package main

import (
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/rollcap/rollcap"
)

var rules = []rollcap.Rule{
	{Name: "user", Limit: 3, Window: time.Minute},
	{Name: "game", Limit: 5, Window: time.Minute},
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the `HOST:PORT` to serve on")
	flag.Parse()
	log.SetFlags(0)
	log.Fatal(run(*listen))
}

func run(address string) error {
	limiter, err := rollcap.New(rules...)
	if err != nil {
		return err
	}
	defer limiter.Close()
	first, second := rand.Text(), rand.Text()
	api, err := newAPI(limiter, accounts{first: "player-1", second: "player-2"})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}

	for _, rule := range rules {
		fmt.Printf("Each %s gets %d moves in any %g seconds.\n", rule.Name, rule.Limit, rule.Window.Seconds())
	}
	fmt.Printf("Repeat these, one for each player. The games are %q.\n\n", games)
	for _, token := range []string{first, second} {
		fmt.Printf("  curl -i -X POST -H 'Authorization: Bearer %s' http://%s/games/%s/moves\n", token, listener.Addr(), games[0])
	}
	server := &http.Server{Handler: api, ReadTimeout: 10 * time.Second}
	return server.Serve(listener)
}
