//go:build unix

// Package redistest starts real Redis and Valkey servers on loopback, for tests
// and benchmarks. They are killed when the test ends. Begin with [Start] or [StartCluster].
package redistest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
)

// A Program is a server's executable.
type Program string

// The programs. Without one, a test is skipped, or fails where CI is set.
const (
	Redis  Program = "redis-server"
	Valkey Program = "valkey-server"
)

var howToInstall = map[Program]string{
	Redis:  "apt-get install redis-server",
	Valkey: "micromamba install -c conda-forge valkey-server",
}

// A Server is one process. Unless its settings say otherwise, it has an append-only
// file that it never syncs, which keeps every write through a kill.
type Server struct {
	*testproc.Process
	URL, Address string
	// Client is the default user's, for the test's own commands.
	Client *redis.Client

	t       testkit.T
	program Program
	port    int
	args    []string
}

// Start starts Redis. Each setting is a line of its configuration file.
func Start(t testkit.T, settings ...string) *Server { t.Helper(); return Redis.Start(t, settings...) }

// Start starts the program. Each setting is a line of its configuration file.
func (p Program) Start(t testkit.T, settings ...string) *Server {
	t.Helper()
	return p.start(t, settings)
}

func (p Program) start(t testkit.T, settings []string, flags ...string) *Server {
	t.Helper()
	dir, port := t.TempDir(), testproc.FreePort(t)
	lines := append([]string{
		"bind 127.0.0.1", fmt.Sprint("port ", port), "dir " + strconv.Quote(dir), `save ""`, "repl-diskless-sync-delay 0",
		"appendonly yes", "appendfsync no",
	}, settings...)
	file := filepath.Join(dir, "server.conf")
	testkit.Must(t, os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600))

	s := &Server{Address: testproc.Address(port), t: t, program: p, port: port, args: append([]string{file}, flags...)}
	s.URL = "redis://" + s.Address
	s.Client = redis.NewClient(&redis.Options{Addr: s.Address, MaxRetries: -1, ReadTimeout: time.Minute})
	t.Cleanup(func() { s.Client.Close() })
	s.Restart()
	return s
}

// Restart kills the server if it runs, and starts it on the same port and files.
func (s *Server) Restart() {
	s.t.Helper()
	if s.Process != nil {
		s.Kill()
	}
	path := testproc.Find(s.t, howToInstall[s.program], string(s.program))
	s.Process = testproc.Start(s.t, exec.CommandContext(context.Background(), path, s.args...))
	testkit.Eventually(s.t, string(s.program), func() error {
		if output := s.Output(); !strings.Contains(output, "Ready to accept") && !strings.Contains(output, "+monitor") {
			return errors.New(output)
		}
		return nil
	})
}

// Do runs a command that must succeed, and returns its reply as text.
func (s *Server) Do(args ...any) string {
	s.t.Helper()
	reply, err := s.Client.Do(context.Background(), args...).Result()
	if err != nil {
		s.t.Fatalf("%v: %v", args, err)
	}
	return fmt.Sprint(reply)
}

// Info returns a field of INFO, or "" if there is none.
func (s *Server) Info(field string) string {
	s.t.Helper()
	_, rest, _ := strings.Cut(s.Do("info", "all"), "\n"+field+":")
	value, _, _ := strings.Cut(rest, "\r")
	return value
}

// await waits until the reply to a command has some text.
func (s *Server) await(text string, args ...any) {
	s.t.Helper()
	testkit.Eventually(s.t, text, func() error {
		reply := s.Do(args...)
		if !strings.Contains(reply, text) {
			return errors.New(reply)
		}
		return nil
	})
}

// StartReplica returns a replica of s, once it takes writes.
func (s *Server) StartReplica() *Server {
	s.t.Helper()
	replica := s.AttachReplica()
	s.awaitReplica(replica)
	return replica
}

// AttachReplica returns a replica of s as soon as s lists it as online, when it may
// still be loading. It writes nothing to s.
func (s *Server) AttachReplica(settings ...string) *Server {
	s.t.Helper()
	replica := s.program.Start(s.t, append([]string{fmt.Sprint("replicaof 127.0.0.1 ", s.port)}, settings...)...)
	s.awaitOnline(replica)
	return replica
}

func (s *Server) awaitOnline(replica *Server) {
	s.t.Helper()
	s.await(fmt.Sprintf("port=%d,state=online", replica.port), "info", "replication")
}

func (s *Server) awaitReplica(replica *Server) {
	s.t.Helper()
	s.awaitOnline(replica)
	// A primary sends nothing more until the replica's first acknowledgement.
	s.Do("publish", "redistest", "hello")
	testkit.Eventually(s.t, "the replica", func() error {
		if got, want := replica.Info("slave_repl_offset"), s.Info("master_repl_offset"); got != want {
			return fmt.Errorf("it is at %s of %s", got, want)
		}
		return nil
	})
	// A sync starts a new append-only file, and a restart loses every write until that is ready.
	replica.await("aof_rewrite_in_progress:0\r\naof_rewrite_scheduled:0", "info", "persistence")
}

// StartSentinel starts a Sentinel for s, which it names "main". It is slow to suspect a
// server, so that a busy machine causes no failover. Its URL leads to the primary.
func (s *Server) StartSentinel() *Server {
	s.t.Helper()
	sentinel := s.program.start(s.t, []string{
		fmt.Sprintf("sentinel monitor main 127.0.0.1 %d 1", s.port),
		"sentinel down-after-milliseconds main 30000",
	}, "--sentinel")
	sentinel.await("master-link-status:ok", "sentinel", "replicas", "main")
	sentinel.URL += "?sentinel=main"
	return sentinel
}

// StartSentinels starts several Sentinels, and returns once they know each other.
func (s *Server) StartSentinels(n int) []*Server {
	s.t.Helper()
	sentinels := make([]*Server, n)
	for i := range sentinels {
		sentinels[i] = s.StartSentinel()
	}
	for _, sentinel := range sentinels {
		sentinel.await(fmt.Sprint("sentinels=", n), "info", "sentinel")
	}
	return sentinels
}
