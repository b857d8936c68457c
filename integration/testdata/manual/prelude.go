// This file declares the variables that the manual's Go snippets use, and the checks
// that run around them. TestManualSnippets appends the snippets to it as a map named
// snippets, and runs each in a process of its own.
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"google.golang.org/grpc"
	channelzpb "google.golang.org/grpc/channelz/grpc_channelz_v1"
	channelz "google.golang.org/grpc/channelz/service"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/grpclimit"
	"github.com/rollcap/rollcap/httplimit"
	"github.com/rollcap/rollcap/keys"
	"github.com/rollcap/rollcap/policy"
	"github.com/rollcap/rollcap/store/diskstore"
	"github.com/rollcap/rollcap/store/pgstore"
	"github.com/rollcap/rollcap/store/redisstore"
)

var (
	redisURL    = os.Getenv("SNIPPET_REDIS")
	postgresURL = os.Getenv("SNIPPET_POSTGRES")
	folder      = os.Getenv("SNIPPET_FOLDER")

	ctx               = context.Background()
	secret            = []byte("sixteen bytes or more")
	rules             = []rollcap.Rule{{Limit: 3, Window: time.Hour}}
	userID, gameID    = "kai", "chess"
	account, password = "kai", "right"

	limiter, resets, logins = newLimiter(), newLimiter(), newLimiter()
	guard                   = must(httplimit.New(logins, nil, httplimit.ClientAddr()))
	openings, messages      = newCallGuard(), newCallGuard()

	w, r        = httptest.NewRecorder(), newRequest("/forgot")
	mux, router = http.NewServeMux(), gin.New()
	api, forgot = http.HandlerFunc(noContent), http.HandlerFunc(noContent)

	passwordChecked bool
)

func main() {
	if err := snippets[os.Args[1]](); err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func want(ok bool, what string) {
	if !ok {
		log.Panic("want ", what)
	}
}

func newLimiter() *rollcap.Limiter { return must(rollcap.New(rules...)) }

func newCallGuard() *grpclimit.Guard {
	return must(grpclimit.New(newLimiter(), nil, grpclimit.Method()))
}

func newRequest(path string) *http.Request {
	request := httptest.NewRequest(http.MethodPost, path, strings.NewReader("email=mira@mail.test"))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

func noContent(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }

func accountOf(*http.Request) (string, error) { return account, nil }

func planOf(*http.Request) (string, error) { return "free", nil }

func callModel(w http.ResponseWriter, r *http.Request) (tokens int) {
	noContent(w, r)
	return 30_000
}

func withGinRoute(router *gin.Engine) http.Handler {
	router.POST("/forgot", gin.WrapF(noContent))
	return router
}

func checkPassword(account, _ string) bool {
	want(len(must(logins.Entries(ctx, account, ""))) == 1, "a charge before the password is checked")
	passwordChecked = true
	return true
}

func wantRefunded() {
	want(passwordChecked && len(must(logins.Entries(ctx, account, ""))) == 0, "a refund for the right password")
}

// wantExact spends the first rule's whole limit, and expects a refusal after it.
func wantExact(l *rollcap.Limiter) {
	unused := slices.Repeat([]string{"unused"}, len(l.Rules()))
	whole := must(l.WithCost(l.Rules()[0].Limit).Allow(ctx, unused...))
	want(whole.Allowed, "the limit to fit")
	extra := must(l.Allow(ctx, unused...))
	want(!extra.Allowed, "a refusal past the limit")
}

// wantExhausted expects admissions and then a refusal.
func wantExhausted[Status comparable](admitted, refused Status, call func() Status) {
	got := call()
	want(got == admitted, fmt.Sprint(admitted, " at first, got ", got))
	for i := 0; got == admitted && i < 1000; i++ {
		got = call()
	}
	want(got == refused, fmt.Sprint(refused, " in the end, got ", got))
}

func wantLimited(handler http.Handler) {
	path := "/forgot"
	_, pattern := mux.Handler(newRequest("/api/"))
	if pattern != "" {
		path = "/api/"
	}
	wantExhausted(http.StatusNoContent, http.StatusTooManyRequests, func() int {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, newRequest(path))
		return reply.Code
	})
}

// wantLimitedCalls calls the channelz service, which any gRPC server can offer.
func wantLimitedCalls(server *grpc.Server) {
	channelz.RegisterChannelzServiceToServer(server)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go server.Serve(listener)
	defer server.Stop()
	client := must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
	defer client.Close()
	wantExhausted(codes.OK, codes.ResourceExhausted, func() codes.Code {
		_, err := channelzpb.NewChannelzClient(client).GetServers(ctx, new(channelzpb.GetServersRequest))
		return status.Code(err)
	})
}
