package server

import (
	"errors"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

const envoyToken = "envoy-token-0123456789"

// askAsEnvoy reports whether a new user's request is admitted with a token, or "" for none.
func (s *site) askAsEnvoy(token string) bool {
	s.t.Helper()
	conn, err := grpc.NewClient("passthrough:///"+s.grpcListener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	testkit.Must(s.t, err)
	defer conn.Close()
	ctx := s.t.Context()
	if token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	user := &common.RateLimitDescriptor{Entries: []*common.RateLimitDescriptor_Entry{{Key: "user", Value: "with " + token}}}
	response, err := rls.NewRateLimitServiceClient(conn).ShouldRateLimit(ctx, &rls.RateLimitRequest{Domain: "game", Descriptors: []*common.RateLimitDescriptor{user}})
	testkit.Must(s.t, err)
	return response.OverallCode == rls.RateLimitResponse_OK
}

func TestEnvoysPortHasItsOwnAccess(t *testing.T) {
	for name, c := range map[string]struct {
		set    func(*Config)
		admits map[string]bool
	}{
		"the same token": {func(*Config) {}, map[string]bool{"": false, clientToken: true, envoyToken: false}},
		"its own token":  {func(c *Config) { c.GRPCToken = envoyToken }, map[string]bool{"": false, clientToken: false, envoyToken: true}},
		"no token":       {func(c *Config) { c.GRPCNoToken = true }, map[string]bool{"": true}},
	} {
		t.Run(name, func(t *testing.T) {
			config := newConfig(t)
			config.Token, config.GRPCListen = clientToken, "127.0.0.1:0"
			c.set(&config)
			s := start(t, config)
			for token, want := range c.admits {
				if got := s.askAsEnvoy(token); got != want {
					t.Errorf("with token %q, admitted is %t", token, got)
				}
			}
			s.expect(s.post("reset/allow", kai), 401)
			s.expect(s.post("reset/allow", kai, bearer(envoyToken)), 401)
			s.expect(s.get("/v1/policies/one/auth", "X-Rollcap-Token: "+clientToken), 204)
		})
	}
}

func TestOpeningEnvoysPortLeavesHTTPClosed(t *testing.T) {
	config := newConfig(t)
	config.GRPCNoToken = true
	testkit.Must(t, config.grpcExposure())
	if err := config.httpExposure(); !errors.Is(err, ErrExposed) {
		t.Errorf("error %v, want ErrExposed", err)
	}
}
