package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/rollcap/rollcap"
)

// A replayCase is one run of the command. Its label stands in for long flags.
type replayCase struct{ label, flags string }

type replayRun struct{ seconds, cpuSeconds, peakBytes float64 }

// measureReplay times the whole command, with its file in the page cache. This
// process must stay small, since a child inherits its peak memory.
func measureReplay() {
	s := newTestbed()
	defer s.close()
	dir, program := s.TempDir(), rollcapProgram()

	const byEmail, byAddress = "--rule email=3/1m", "--rule ip=3/1m"
	one, two := replayCase{flags: byEmail}, replayCase{flags: byEmail + " " + byAddress}
	with := func(flags string) replayCase { return replayCase{flags: byEmail + " " + flags} }
	many := replayCase{label: "16 rules, on email and ip"}
	for i := range 16 {
		many.flags += fmt.Sprintf(" --rule r%d:%s=%d/%dm", i, []string{"email", "ip"}[i%2], 3+i, 1+i)
	}
	inFile := func(label, name, rules, flags string) replayCase {
		exitOn(os.WriteFile(filepath.Join(dir, name), []byte("policies: {p: {rules: ["+rules+"]}}"), 0o600))
		return replayCase{label, "--config " + name + " " + flags}
	}
	banning := inFile("a rule on email with a ban, and `--count`", "ban.yaml", "{key: email, limit: 3, window: 1m, ban: [1m, 5m]}", "--count game=chess")
	tiered := inFile("a rule on email with a tier", "tier.yaml", "{key: email, limit: 3, window: 1m, tiers: [{when: {ip: 10.0.0.0/20}, limit: 9}]}", "")
	most := inFile("256 rules on email, of which 3 apply", "most.yaml", ruleForEachGame(), "")
	usual := func(format string) logShape { return logShape{format, 2e6, 10e3, "", plainEmail, false} }
	printHeader("Log", "Flags", "Seconds", "Million requests a second", "CPU µs a request", "Peak MB", "Peak bytes a request")
	for _, group := range append([]replayGroup{
		{usual("csv"), []replayCase{
			one, with("--decisions"), with("--cost cost"), with("--compare 5,10,20"), with("--html report.html"), two, many,
			banning, tiered, most,
			{flags: "--rule email=1/1m"}, {flags: "--rule email=10/1m"}, {flags: "--rule 1000/2s"}, {flags: "--rule 100000/200s"},
		}},
		{usual("tsv"), []replayCase{one}},
		{usual("csv.gz"), []replayCase{one}},
		{usual("jsonl"), []replayCase{one}},
		{usual("log"), []replayCase{{flags: byAddress}}},
		{logShape{"csv", 2e6, 1, "", plainEmail, false}, []replayCase{one}},
		{logShape{"csv", 2e6, 10e3, "Unicode emails", unicodeEmail, false}, []replayCase{one}},
		{logShape{"csv", 200e3, 10e3, "keys of 1,000 bytes", longKey, false}, []replayCase{{flags: byEmail + " --kind email=text"}}},
		{logShape{"csv", 2e6, 1e6, "", plainEmail, true}, []replayCase{one, two, with("--rule game=500/1s")}},
		{logShape{"csv", 20e6, 10e3, "", plainEmail, false}, []replayCase{one, two}},
		{logShape{"csv", 20e6, 1e6, "", plainEmail, true}, []replayCase{one, two}},
	}, formatGroups()...) {
		shape := group.shape
		shape.requests = scaled(shape.requests)
		if !selected(shape.String()) {
			continue
		}
		path := filepath.Join(dir, "requests."+shape.format)
		shape.write(path)
		for _, c := range group.cases {
			runs := make([]replayRun, *rounds)
			for i := range runs {
				runs[i] = runReplay(program, path, c.flags)
			}
			if c.label == "" {
				c.label = "`" + c.flags + "`"
			}
			n, seconds := float64(shape.requests), median(runs, func(r replayRun) float64 { return r.seconds })
			peak := median(runs, func(r replayRun) float64 { return r.peakBytes })
			printRow(shape.String(), c.label, fixed(seconds, 2), fixed(n/seconds/1e6, 1),
				fixed(median(runs, func(r replayRun) float64 { return r.cpuSeconds })*1e6/n, 2),
				fixed(peak/1e6, 0), fixed(peak/n, 0))
		}
		exitOn(os.Remove(path))
	}
}

// ruleForEachGame returns as many rules as a policy can have. Three are for the game in the logs.
func ruleForEachGame() string {
	var rules []string
	for i := range rollcap.MaxRules {
		game := "chess"
		if i >= 3 {
			game = fmt.Sprint("game", i)
		}
		rules = append(rules, fmt.Sprintf("{name: r%d, key: email, limit: %d, window: %dm, when: {game: %s}}", i, 3+i, 1+i, game))
	}
	return strings.Join(rules, ", ")
}

func runReplay(program, path, flags string) replayRun {
	command := exec.Command(program, append([]string{"replay", path}, strings.Fields(flags)...)...)
	command.Dir, command.Stderr = filepath.Dir(path), os.Stderr
	start := time.Now()
	exitOn(command.Run())
	state := command.ProcessState
	return replayRun{time.Since(start).Seconds(), (state.UserTime() + state.SystemTime()).Seconds(), float64(state.SysUsage().(*syscall.Rusage).Maxrss) * 1024}
}
