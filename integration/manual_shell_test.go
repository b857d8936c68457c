//go:build unix

package integration_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/testproc"
)

// Each command in the manual must match one of these two, or commandsNotRun.
var (
	// A server runs until its page ends, or the page starts another.
	serverCommand = regexp.MustCompile(`^(rollcap serve|go run \./cmd/rollcap serve|go run \./examples/passwordreset) `)
	plainCommand  = regexp.MustCompile(`^(rollcap (audit|check|override|peek|replay|reset|version)\b|go install \./|python3 examples/|\(umask 077; openssl |` +
		`(for i in [0-9 ]+; do )?curl (-s )?localhost:8470/)`)
)

var commandsNotRun = []struct{ pattern, reason string }{
	{`^(ROLLCAP_LONG_TESTS=1 )?go test `, "it is the test suite itself, or a benchmark"},
	{`^npm ci && npm run typecheck`, ".ci/run runs it"},
	{`^\(?cd bench\b|^go (run -C|-C) bench\b|^go run \.( |$)`, "it runs the benchmarks, which take many minutes"},
	{`^go mod (edit|tidy)\b`, "TestManualFromAnotherModule runs it, in a module of its own"},
	{`^goreleaser `, "it builds for six targets, which takes minutes"},
	{`^git config --global |^GOPRIVATE=`, "it needs the reader's own git server"},
	{`^sudo `, "it needs systemd, and changes the machine"},
	{`^docker |^export ROLLCAP_\w+=\$\(openssl `, "it needs a Docker engine, or prepares for a command that does"},
	{`^node examples/gateway/`, "TestTheTokenGateway runs it, with a model to call"},
	{`^kubectl |^export METRICS_TOKEN=`, "it needs a Kubernetes cluster"},
	{`^envoy `, "Envoy is not among the programs that .ci/run installs"},
}

// A shownCommand is a command in the manual, with the output shown for it, if any.
type shownCommand struct{ place, text, output string }

// commands returns the commands of the page's sh and console blocks.
func (p manualPage) commands() (commands []shownCommand) {
	for _, block := range p.blocks {
		if block.language == "sh" || block.language == "console" {
			commands = append(commands, block.commands()...)
		}
	}
	return commands
}

// commands returns each line of an sh block as a command. In a console block a
// command follows a prompt, and the lines below it are its output.
func (b codeBlock) commands() (commands []shownCommand) {
	joined := strings.ReplaceAll(b.text, "\\\n", "")
	for line := range strings.Lines(joined) {
		text, prompt := strings.CutPrefix(line, "$ ")
		if b.language == "console" && !prompt && len(commands) > 0 {
			commands[len(commands)-1].output += line
			continue
		}
		text, _, _ = strings.Cut(" "+text, " # ")
		text = strings.TrimSpace(text)
		if text != "" {
			commands = append(commands, shownCommand{place: b.String(), text: text})
		}
	}
	return commands
}

func (c shownCommand) isExcused() bool {
	for _, excuse := range commandsNotRun {
		if regexp.MustCompile(excuse.pattern).MatchString(c.text) {
			return true
		}
	}
	return false
}

func TestManualCommands(t *testing.T) {
	testproc.Find(t, "apt-get install curl", "curl")
	testproc.Find(t, "apt-get install openssl", "openssl")
	testproc.Find(t, "apt-get install python3", "python3")
	program := buildProgram(t, "../cmd/rollcap")
	for _, page := range readManual(t) {
		t.Run(page.name, func(t *testing.T) {
			terminal := newTerminal(t, program)
			for _, command := range page.commands() {
				switch {
				case serverCommand.MatchString(command.text):
					terminal.serve(command)
				case plainCommand.MatchString(command.text):
					terminal.run(command)
				case !command.isExcused():
					t.Errorf("%s: %q is neither run nor listed in commandsNotRun", command.place, command.text)
				}
			}
			for _, block := range page.blocksIn("yaml") {
				if strings.HasPrefix(block.text, "policies:") {
					terminal.run(shownCommand{place: block.String(), text: "rollcap check /dev/stdin <<'END'\n" + block.text + "END"})
				}
			}
		})
	}
}

// A terminal is where a reader types one page's commands. It has an empty home, a
// working folder with the clone's examples, and free ports for the usual ones.
type terminal struct {
	t           *testing.T
	clone, work string
	env         []string
	ports       *strings.Replacer
	server      *testproc.Process
	ticket      string // from the latest reply that had one
}

func newTerminal(t *testing.T, program string) *terminal {
	t.Helper()
	clone := cloneRoot(t)
	home, work, tools := t.TempDir(), t.TempDir(), t.TempDir()
	if err := errors.Join(
		os.Symlink(filepath.Join(clone, "examples"), filepath.Join(work, "examples")),
		os.Symlink(filepath.Join(clone, "deploy"), filepath.Join(work, "deploy")),
		os.Symlink(program, filepath.Join(tools, "rollcap")),
	); err != nil {
		t.Fatal(err)
	}
	port, grpcPort := testproc.FreePort(t), testproc.FreePort(t)
	installed := filepath.Join(home, "bin")
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "ROLLCAP_") || strings.HasPrefix(v, "XDG_") || strings.HasPrefix(v, "SMTP_")
	})
	env = append(env, goFolders(t)...)
	env = append(env,
		"HOME="+home, "XDG_STATE_HOME="+filepath.Join(home, "state"), "GOBIN="+installed,
		"PATH="+installed+":"+tools+":"+os.Getenv("PATH"), "no_proxy=localhost,127.0.0.1,"+os.Getenv("no_proxy"),
		"ROLLCAP_LISTEN="+testproc.Address(port), "ROLLCAP_SERVER="+testproc.Address(port),
		"ROLLCAP_URL=http://"+testproc.Address(port), "ROLLCAP_STORE_TIMEOUT=1m", "PYTHONDONTWRITEBYTECODE=1")
	ports := strings.NewReplacer(
		":8470", fmt.Sprint(":", port), ":8471", fmt.Sprint(":", grpcPort),
		"./examples/passwordreset", "./examples/passwordreset -listen "+testproc.Address(port))
	return &terminal{t: t, clone: clone, work: work, env: env, ports: ports}
}

// goFolders returns the settings by which go finds its caches from another home.
func goFolders(t *testing.T) (env []string) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "go", "env", "-json", "GOCACHE", "GOMODCACHE", "GOPATH", "GOENV").Output()
	if err != nil {
		t.Fatal(err)
	}
	var settings map[string]string
	if err := json.Unmarshal(output, &settings); err != nil {
		t.Fatal(err)
	}
	for name, value := range settings {
		env = append(env, name+"="+value)
	}
	return env
}

func (m *terminal) shell(ctx context.Context, c shownCommand) *exec.Cmd {
	text := strings.ReplaceAll(m.ports.Replace(c.text), shownTicket, m.ticket)
	shell := exec.CommandContext(ctx, "sh", "-ec", text)
	shell.Env, shell.Dir = m.env, m.work
	if strings.HasPrefix(c.text, "go ") {
		shell.Dir = m.clone
	}
	return shell
}

var serverIsUp = regexp.MustCompile(`msg=serving |Page: +http://`)

func (m *terminal) serve(c shownCommand) {
	m.t.Helper()
	if m.server != nil {
		m.server.Kill()
	}
	// The end of a context would kill only the shell, and not its process group.
	server := testproc.Start(m.t, m.shell(context.WithoutCancel(m.t.Context()), c))
	m.server = server
	exited := make(chan *os.ProcessState, 1)
	go func() { exited <- server.Wait() }()
	deadline := time.After(5 * time.Minute) // go run may have everything to compile
	for !serverIsUp.MatchString(server.Output()) {
		select {
		case state := <-exited:
			m.t.Fatalf("%s: %s: %v\n%s", c.place, c.text, state, server.Output())
		case <-deadline:
			m.t.Fatalf("%s: %s does not start\n%s", c.place, c.text, server.Output())
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (m *terminal) run(c shownCommand) {
	m.t.Helper()
	asksServer := strings.Contains(c.text, "curl ")
	if asksServer && c.output == "" {
		m.t.Errorf("%s: show the output of %s, since curl succeeds whatever the reply", c.place, c.text)
	}
	var stderr strings.Builder
	shell := m.shell(m.t.Context(), c)
	shell.Stderr = &stderr
	output, err := shell.Output()
	if err != nil {
		m.t.Fatalf("%s: %s: %v\n%s%s", c.place, c.text, err, output, &stderr)
	}
	got := string(output)
	if asksServer {
		got = withShownWaits(got, c.output)
		got = m.takeTicket(got)
	}
	if !c.shows(got) {
		m.t.Errorf("%s: %s printed\n%s\nwant\n%s", c.place, c.text, output, c.output)
	}
}

// shows reports whether got is the output that the manual shows. A last line of
// "..." stands for any further lines.
func (c shownCommand) shows(got string) bool {
	start, abridged := strings.CutSuffix(c.output, "...\n")
	if abridged {
		return strings.HasPrefix(got, start)
	}
	return c.output == "" || got == c.output
}

// shownTicket stands for a ticket in the manual, since a real one is random.
const shownTicket = "TICKET"

var ticketMember = regexp.MustCompile(`"ticket":"([^"]+)"`)

// takeTicket keeps a reply's ticket for later commands, and returns the reply as
// the manual shows it.
func (m *terminal) takeTicket(reply string) string {
	match := ticketMember.FindStringSubmatch(reply)
	if match == nil {
		return reply
	}
	m.ticket = match[1]
	return strings.Replace(reply, m.ticket, shownTicket, 1)
}

var positiveWait = regexp.MustCompile(`"retry_after_ms":[1-9]\d*`)

// withShownWaits replaces each wait by the one that the manual shows, if the two are
// within a minute. A wait follows the real clock, so it cannot match exactly.
func withShownWaits(got, shown string) string {
	duration := func(member string) time.Duration {
		_, digits, _ := strings.Cut(member, ":")
		ms, _ := strconv.Atoi(digits)
		return time.Duration(ms) * time.Millisecond
	}
	waits := positiveWait.FindAllString(shown, -1)
	return positiveWait.ReplaceAllStringFunc(got, func(wait string) string {
		if len(waits) > 0 && (duration(wait)-duration(waits[0])).Abs() < time.Minute {
			wait, waits = waits[0], waits[1:]
		}
		return wait
	})
}
