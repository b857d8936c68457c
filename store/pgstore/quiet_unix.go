//go:build unix

package pgstore

import (
	"crypto/tls"
	"errors"
	"net"
	"syscall"
)

// isQuiet reports whether a connection is known to have nothing to read, not even its end.
func isQuiet(conn net.Conn) (quiet bool) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK) // Go's sockets never block
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return quiet && err == nil
}
