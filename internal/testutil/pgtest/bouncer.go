//go:build unix

package pgtest

import (
	"fmt"
	"strings"

	"github.com/rollcap/rollcap/internal/testutil/testproc"
)

// Bouncer starts PgBouncer in front of the server, and returns the superuser's URL through
// it. It is in transaction mode, except for settings such as "pool_mode=session".
func (s *Server) Bouncer(settings ...string) string {
	s.t.Helper()
	program := testproc.Find(s.t, "install PgBouncer (Debian: pgbouncer)", "pgbouncer", "/usr/sbin/pgbouncer")
	port := testproc.FreePort(s.t)
	home := newHome(s.t)
	users := home.write("users", fmt.Sprintf("%q %q\n", User, Password))
	config := home.write("pgbouncer.ini", fmt.Sprintf(bouncerConfig, s.port, port, users)+strings.Join(settings, "\n"))
	url := URL(testproc.Address(port))
	awaitService(s.t, testproc.Start(s.t, home.command(program, config)), url)
	return url
}

// Round robin gives a client another server connection for each transaction.
const bouncerConfig = `[databases]
postgres = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = %s
pool_mode = transaction
default_pool_size = 4
server_round_robin = 1
server_login_retry = 1
log_connections = 0
log_disconnections = 0
`
