//go:build unix

package testproc

import (
	"context"
	"math/rand/v2"
	"net"
	"strconv"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

// FreePort returns a loopback port for a server that cannot choose its own. It
// lies below those that the system gives to clients, so none takes it while the
// server starts or restarts. The test holds the UDP port of that number, which keeps
// tests in this and other processes from choosing it.
func FreePort(t testkit.T) int {
	t.Helper()
	for range 1000 {
		port := 10_000 + rand.IntN(22_000)
		claim, err := new(net.ListenConfig).ListenPacket(context.Background(), "udp", Address(port))
		if err != nil {
			continue
		}
		t.Cleanup(func() { claim.Close() })
		listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", Address(port))
		if err == nil {
			listener.Close()
			return port
		}
	}
	t.Fatalf("no loopback port is free")
	return 0
}

// Listen listens on a free loopback port until the test ends.
func Listen(t testkit.T) net.Listener {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", Address(0))
	if err != nil {
		t.Fatalf("listening: %v", err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// Address returns a loopback port as HOST:PORT.
func Address(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
