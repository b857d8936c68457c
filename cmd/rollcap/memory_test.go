//go:build linux && !race

package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/server/jsonapi"
	"github.com/rollcap/rollcap/internal/testutil/frozen"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
	"github.com/rollcap/rollcap/store/diskstore"
)

// repeat joins so many copies of a format, each with its number.
func repeat(format, separator string, from, count int) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, from+i)
	}
	return strings.Join(items, separator)
}

// exchange returns the reply even if the server does not read the whole request.
func (s *served) exchange(path, header, body string) string {
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", strings.TrimPrefix(s.url, "http://"))
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	go fmt.Fprintf(conn, "POST /v1/policies/%s HTTP/1.1\r\nHost: localhost\r\n%sContent-Length: %d\r\n\r\n%s", path, header, len(body), body)
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // a cut reply lacks what is looked for
	return response.Status + " " + string(text)
}

func in256MiB(t *testing.T) *exec.Cmd {
	// Threads that cgo starts have stacks of ulimit -s, which count as data.
	t.Setenv("GOMAXPROCS", "2")
	return exec.CommandContext(t.Context(), "sh", "-c", `ulimit -d 262144 && ulimit -s 1024 && exec "$@"`, "sh", os.Args[0])
}

func serveIn256MiB(t *testing.T, args ...string) *served {
	return serveBy(t, in256MiB(t), t.TempDir(), args...)
}

func batchOfUsers(from int) string {
	return `{"requests": [` + repeat(`{"fields": {"user": %d}}`, ",", from, jsonapi.MaxBatch) + "]}"
}

func TestManyBatchesKeepWithinAMemoryCap(t *testing.T) {
	s := serveIn256MiB(t, "--rule", "user=1/1h")
	var callers sync.WaitGroup
	for caller := range 50 {
		callers.Go(func() {
			reply := s.exchange("default/batch", "", batchOfUsers(caller*jsonapi.MaxBatch))
			if strings.Count(reply, `"allowed":true`) != jsonapi.MaxBatch {
				t.Errorf("got %.300s; the log is:\n%.300s", reply, s.Output())
			}
		})
	}
	callers.Wait()
}

func TestTheCollectorLeavesRoomForTheTable(t *testing.T) {
	t.Setenv("GOMEMLIMIT", "")
	for maxMemory, wantMiB := range map[string]int{"24MiB": 64, "72MiB": 84, "1GiB": 86} {
		limit := serveIn256MiB(t, "--rule", "1/1s", "--max-memory", maxMemory).metric("go_gc_gomemlimit_bytes")
		if int(limit)>>20 != wantMiB {
			t.Errorf("with --max-memory %s the limit is %v, want %d MiB", maxMemory, limit, wantMiB)
		}
	}
}

// metric returns the value of a metric that has no labels.
func (s *served) metric(name string) (value float64) {
	s.t.Helper()
	_, metrics := s.get("/metrics")
	_, line, _ := strings.Cut(metrics, "\n"+name+" ")
	_, err := fmt.Sscan(line, &value)
	testkit.Must(s.t, err)
	return value
}

func TestAReloadGivesItsGarbageBack(t *testing.T) {
	file := writeTemporary(t, "policies:\n"+repeat("  p%d: {rules: [{key: user, limit: 1, window: 1h}]}\n", "", 0, 3000))
	s := serve(t, t.TempDir(), "--config", file, "--store", "memory")
	before := s.residentMiB("VmRSS")
	s.Signal(syscall.SIGHUP)
	s.awaitLog("policies reloaded")
	// The replaced policies stay for a minute, and take a few MiB.
	after := s.residentMiB("VmRSS")
	t.Logf("the server took %d MiB before the reload, and %d MiB after it", before, after)
	if after > before+12 {
		t.Error("want at most 12 MiB more")
	}
}

func TestTheServerKeepsWithinAMemoryCap(t *testing.T) {
	// Sixteen rules make a flood that fills the table short.
	flooded := "policies:\n  p: {on_store_failure: allow, rules: [" + repeat("{name: r%d, key: user, limit: 1, window: 1h}", ", ", 0, 16) + "]}\n"
	file := writeTemporary(t, flooded)
	s := serveIn256MiB(t, "--config", file, "--store", "memory")
	expect := func(part, path, header, body string) {
		reply := s.exchange(path, header, body)
		if !strings.Contains(reply, part) {
			t.Errorf("got %.300s, want %s; the log is:\n%.2000s", reply, part, s.Output())
		}
	}
	const blocked = `{"fields": {"user": "blocked"}}`
	s.expect(200, "p/allow", blocked)

	for users, full := 0, false; !full; users += jsonapi.MaxBatch {
		reply := s.exchange("p/batch", "", batchOfUsers(users))
		full = strings.Contains(reply, "the store is full")
		if !strings.HasPrefix(reply, "200") || strings.Contains(reply, "degraded") {
			t.Fatalf("after %d users, got %.300s; the log is:\n%.2000s", users, reply, s.Output())
		}
	}

	var callers sync.WaitGroup
	for _, c := range []struct{ part, path, header, body string }{
		{"the body is over 1 MiB", "p/allow", "", blocked + strings.Repeat(" ", 8*jsonapi.MaxBodyBytes)},
		{"over 1000 requests", "p/batch", "", `{"requests": [{}` + strings.Repeat(",{}", 300_000) + "]}"},
		{"over 64 fields", "p/allow", "", `{"fields": {` + repeat(`"%d":1`, ",", 0, 80_000) + "}}"},
		{"want at most 4096", "p/allow", "", `{"fields": {"user": "` + strings.Repeat("k", 1_000_000) + `"}}`},
		{"431", "p/allow", repeat("H%d: 1\r\n", "", 0, 100_000), blocked},
	} {
		for range 4 {
			callers.Go(func() { expect(c.part, c.path, c.header, c.body) })
		}
	}
	callers.Wait()

	for _, c := range []struct{ logged, text string }{
		{"the file is over 1 MiB", strings.Repeat("#", 2<<20)},
		{"has 500002 colons, commas", "{" + strings.Repeat("a,", 500_000) + "}"},
		{"want .*at the top", "[" + strings.Repeat("a: b,", 24_990) + "]"},
		{":1000001: not valid YAML", strings.Repeat("\n", 1_000_000) + "{"},
		{"aliases expand", flooded + "  q: &q {rules: [{limit: 1, window: 1h, when: {a: [1" + strings.Repeat(",1", 1000) + "]}}]}\n" + repeat("  q%d: *q\n", "", 0, 1000)},
		{"over 5000 rules", strings.Replace(flooded, "p:", "p: &p", 1) + repeat("  p%d: *p\n", "", 0, 1000)},
		{"reloaded.* many]", flooded + "  many:\n   rules:\n   - key: user\n     limit: 1\n     window: 1h\n     overrides:\n" + repeat("      u%d: 2\n", "", 0, 49_000)},
		{"reloaded.* p3499]", flooded + repeat("  p%d: {rules: [{key: user, limit: 1, window: 1h}]}\n", "", 0, 3500)},
	} {
		testkit.Must(t, os.Rename(writeTemporary(t, c.text), file))
		s.Signal(syscall.SIGHUP)
		if match := s.awaitLog(c.logged + "|(?s:(fatal error|runtime/cgo).{0,1000})"); match[1] != "" {
			t.Fatalf("want %s, got %s", c.logged, match[0])
		}
	}
	s.expect(429, "p/allow", blocked)
}

func TestAFolderTooLargeToLoadGivesAMessage(t *testing.T) {
	data := t.TempDir()
	folder := filepath.Join(data, "store")
	disk, err := diskstore.Open(folder, diskstore.Options{NoSync: true, Timeout: time.Minute})
	testkit.Must(t, err)
	defer disk.Close()
	l, err := rollcap.Open(t.Context(), rollcap.Config{Name: "p", Rules: []rollcap.Rule{{Limit: 1, Window: time.Hour}}, Store: disk})
	testkit.Must(t, err)
	request := rollcap.Request{Reserve: true, Checks: make([]rollcap.Check, rollcap.MaxChecks)}
	// The smaller folder would load, but leave the server too little to run in.
	folderMiB := testkit.Size(40, 128)
	for key := 0; disk.Bytes() < int64(folderMiB)<<20; {
		for i := range request.Checks {
			key++
			request.Checks[i] = rollcap.Check{Key: strconv.Itoa(key), Cost: 1}
		}
		testkit.Must(t, l.Do(t.Context(), request, new(rollcap.Result)))
	}
	testkit.Must(t, disk.Close())
	before := frozen.Read(t, folder)

	cmd := in256MiB(t)
	cmd.Args = append(cmd.Args, "serve", "--listen", "127.0.0.1:0", "--data", data, "--rule", "1/1s")
	cmd.Env = append(os.Environ(), asProgram+"=1")
	server := testproc.Start(t, cmd)
	status := server.Wait().ExitCode()
	if status != 1 || !strings.Contains(server.Output(), "give it more memory") {
		t.Errorf("exit status %d, want 1 and a message; the log is:\n%.1000s", status, server.Output())
	}
	if !maps.EqualFunc(before, frozen.Read(t, folder), bytes.Equal) {
		t.Error("the folder changed")
	}
}
