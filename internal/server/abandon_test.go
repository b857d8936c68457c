//go:build unix

package server

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"syscall"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"

	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// judging returns how many calls are waiting for the store, in the whole process. So a
// test that uses it must not be parallel.
func judging() int {
	var stacks strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&stacks, 2) // a Builder does not fail
	return strings.Count(stacks.String(), "rollcap.(*Limiter).Do(")
}

// abandon makes a call, gives up once it waits for the store, and waits for the server to follow.
func abandon(t *testing.T, call func(context.Context)) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go call(ctx)
	eventually(t, "the call to reach the store's queue", func() bool { return judging() == 1 })
	cancel()
	eventually(t, "the server to give the call up", func() bool { return judging() == 0 })
}

func TestACallWhoseClientGaveUpInTheQueueIsNotCharged(t *testing.T) {
	store, config, dir := redistest.Start(t), newConfig(t), t.TempDir()
	config.Store.URL, config.Token, config.GRPCListen = store.URL, clientToken, "127.0.0.1:0"
	config.TLSCert, config.TLSKey = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	trust := &tls.Config{RootCAs: writeCertificate(t, config)}
	write(t, config.PolicyFiles[0], `policies:
  first: &p {on_store_failure: allow, rules: [{limit: 1000, window: 1h}]}
  allow: *p
  batch: *p
  auth: *p
  envoy: *p`)
	s := start(t, config)
	s.client.Transport = &http.Transport{TLSClientConfig: trust.Clone(), ForceAttemptHTTP2: true}
	conn, err := grpc.NewClient(s.grpcListener.Addr().String(), grpc.WithTransportCredentials(credentials.NewTLS(trust)))
	testkit.Must(t, err)
	defer conn.Close()

	post := func(path, body string) func(context.Context) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.URL()+"/v1/policies/"+path, strings.NewReader(body))
		testkit.Must(t, err)
		request.Header = http.Header{"Authorization": {"Bearer " + clientToken}, "X-Rollcap-Token": {clientToken}}
		return func(ctx context.Context) {
			response, err := s.client.Do(request.WithContext(ctx))
			if err == nil {
				response.Body.Close()
			}
		}
	}
	askAsEnvoy := func(ctx context.Context) {
		descriptor := &common.RateLimitDescriptor{Entries: []*common.RateLimitDescriptor_Entry{{Key: "any", Value: "1"}}}
		_, _ = rls.NewRateLimitServiceClient(conn).ShouldRateLimit(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+clientToken),
			&rls.RateLimitRequest{Domain: "envoy", Descriptors: []*common.RateLimitDescriptor{descriptor}}) // it is cancelled
	}
	// Each way of asking has a policy of its own.
	calls := map[string]func(context.Context){
		"allow": post("allow/allow", "{}"),
		"batch": post("batch/batch", `{"requests": [{}]}`),
		"auth":  post("auth/auth", ""),
		"envoy": askAsEnvoy,
	}

	// The first few calls are sent to the frozen store. Later ones wait in the queue.
	store.Signal(syscall.SIGSTOP)
	for range 8 {
		abandon(t, post("first/allow", "{}"))
	}
	for _, call := range calls {
		abandon(t, call)
	}
	store.Signal(syscall.SIGCONT)

	for policy := range calls {
		// This call is queued behind the abandoned one, and must be the only one recorded.
		s.expect(s.post(policy+"/allow", "{}", bearer(clientToken)), 200, `"remaining":999,`)
		metrics := s.get("/metrics", bearer(clientToken))
		for counter, want := range map[string]int{"abandoned": 1, "allowed": 1, "failed": 0, "degraded": 0, "invalid": 0} {
			s.expect(metrics, 200, fmt.Sprintf("rollcap_%s_total{policy=%q} %d\n", counter, policy, want))
		}
	}
}
