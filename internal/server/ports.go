package server

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/rollcap/rollcap/internal/server/token"
)

// ErrExposed reports an address that others could reach without a token.
var ErrExposed = errors.New("not a loopback address, so others could spend anyone's quota")

func (s *Server) bindPorts(ctx context.Context) (err error) {
	s.listener, err = listen(ctx, "--listen", s.config.Listen, s.config.httpExposure())
	if err != nil || s.config.GRPCListen == "" {
		return err
	}
	s.grpcListener, err = listen(ctx, "--grpc-listen", s.config.GRPCListen, s.config.grpcExposure())
	return err
}

// httpExposure returns the error for serving HTTP beyond loopback, or nil if that is allowed.
func (c *Config) httpExposure() error {
	if c.HasToken() || c.NoToken {
		return nil
	}
	return fmt.Errorf("%w: give --token-file, or --no-token if the network admits only your own services", ErrExposed)
}

// listen checks the address before it binds it, so that nothing is exposed even for a moment.
// If exposure is an error, the address must be on loopback.
func listen(ctx context.Context, flag, address string, exposure error) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; want HOST:PORT, such as %s", flag, err, DefaultAddress)
	}
	if !resolved.IP.IsLoopback() && exposure != nil {
		return nil, fmt.Errorf("%s %s: %w", flag, address, exposure)
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", resolved.String())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return listener, nil
}

// URL returns where this machine reaches the HTTP interface.
func (s *Server) URL() string {
	address := *s.listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if s.tls != nil {
		return "https://" + address.String()
	}
	return "http://" + address.String()
}

// ConsoleLink returns a link that signs one browser in, unless each token is a named
// person's. It must not be logged.
func (s *Server) ConsoleLink() string {
	own, err := token.Own(s.tokens.admins.Holders())
	if err != nil {
		return s.URL() + "/console/"
	}
	return s.URL() + "/console/" + s.link.Offer(string(own))
}
