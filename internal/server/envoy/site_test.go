package envoy

import (
	"log/slog"
	"net"
	"strings"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/server/service"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store"
)

const (
	ok   = rls.RateLimitResponse_OK
	over = rls.RateLimitResponse_OVER_LIMIT
)

// A site is a server on loopback, and a client of Envoy's own types.
type site struct {
	*Server
	t       testing.TB
	service *service.Service
	address string
	domain  string // of ask
	conn    *grpc.ClientConn
	log     testkit.Buffer
}

// edge returns a file whose one policy, "edge", has these rules.
func edge(rules ...string) string {
	return "policies: {edge: {rules: [" + strings.Join(rules, ", ") + "]}}"
}

func memory(t testing.TB) *rollcap.MemoryStore {
	s := rollcap.NewMemoryStore(1 << 28)
	t.Cleanup(func() { s.Close() })
	return s
}

func start(t testing.TB, rules ...string) *site {
	return newSite(t, memory(t), edge(rules...), Config{}).serve()
}

func newSite(t testing.TB, on store.Store, policies string, config Config) *site {
	s := &site{t: t, domain: "edge"}
	file, err := policy.Parse("policies.yaml", []byte(policies))
	testkit.Must(t, err)
	s.service, err = service.New(t.Context(), service.Config{Storage: service.Storage{Store: on}, Policies: file.Policies, Logger: slog.New(slog.NewTextHandler(&s.log, nil))})
	testkit.Must(t, err)
	s.Server = NewServer(s.service, config)
	t.Cleanup(s.Stop)
	return s
}

func (s *site) serve() *site {
	s.address = listen(s.t, s.Serve)
	s.conn = dial(s.t, s.address)
	return s
}

func listen(t testing.TB, serve func(net.Listener) error) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	go func() { _ = serve(listener) }() // a failure shows in the calls
	return listener.Addr().String()
}

func dial(t testing.TB, address string) *grpc.ClientConn {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	testkit.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func (s *site) logged() string { return s.log.String() }

func (s *site) counts() *service.Counts { return s.service.Policies()[0].Counts }

// entries makes a descriptor of text such as "user=kai game=chess".
func entries(text string) *common.RateLimitDescriptor {
	d := new(common.RateLimitDescriptor)
	for entry := range strings.FieldsSeq(text) {
		key, value, _ := strings.Cut(entry, "=")
		d.Entries = append(d.Entries, &common.RateLimitDescriptor_Entry{Key: key, Value: value})
	}
	return d
}

func hits(n uint64, text string) *common.RateLimitDescriptor {
	d := entries(text)
	d.HitsAddend = wrapperspb.UInt64(n)
	return d
}

func request(descriptors ...*common.RateLimitDescriptor) *rls.RateLimitRequest {
	return &rls.RateLimitRequest{Domain: "edge", Descriptors: descriptors}
}

func (s *site) ask(want rls.RateLimitResponse_Code, descriptors ...*common.RateLimitDescriptor) *rls.RateLimitResponse {
	s.t.Helper()
	return s.send(want, &rls.RateLimitRequest{Domain: s.domain, Descriptors: descriptors})
}

func (s *site) send(want rls.RateLimitResponse_Code, r *rls.RateLimitRequest, options ...grpc.CallOption) *rls.RateLimitResponse {
	s.t.Helper()
	response, err := rls.NewRateLimitServiceClient(s.conn).ShouldRateLimit(s.t.Context(), r, options...)
	testkit.Must(s.t, err)
	testkit.Must(s.t, response.ValidateAll())
	if response.OverallCode != want {
		s.t.Fatalf("got %.500v, want %v", response, want)
	}
	return response
}

// left checks each descriptor's remaining room.
func left(t testing.TB, response *rls.RateLimitResponse, want ...uint32) {
	t.Helper()
	equal(t, len(response.Statuses), len(want))
	for i, status := range response.Statuses {
		equal(t, status.LimitRemaining, want[i])
	}
}

func header(response *rls.RateLimitResponse, name string) string {
	for _, h := range response.ResponseHeadersToAdd {
		if h.Key == name {
			return h.Value
		}
	}
	return ""
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("%q is not in %q", part, text)
	}
}
