package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rollcap/rollcap/cmd/rollcap/internal/procmem"
	"github.com/rollcap/rollcap/internal/replay"
)

type replayFlags struct {
	policyFlags
	options         replay.Options
	logs            logFlags
	html            string
	compare, count  []string
	top             int
	json, decisions bool
}

func newReplayCommand() *cobra.Command {
	var f replayFlags
	command := &cobra.Command{
		Use:   "replay [flags] [FILE]...",
		Short: "Show whom a set of rules would have refused in a request log",
		Long: `Judge the requests in a log, in time order, as the limiter would have.

A log is CSV, JSON or logfmt, or comes from Apache, nginx, IIS, HAProxy, Envoy,
an AWS load balancer, CloudFront or sshd. It may be in syslog or in a container's
log, and may be compressed with gzip. For any other log, use --pattern. With no
FILE, or for -, standard input is read.`,
		Example: `  rollcap replay --rule email=3/1h resets.csv
  rollcap replay --rule ip=5/10s --compare 10,20,100/1m access.log access.log.1.gz
  rollcap replay --rule ip=5/10m --count result=failed /var/log/auth.log
  rollcap replay --rule 300000/1m --cost tokens --decisions calls.jsonl`,
		RunE: f.run,
	}
	flags := command.Flags()
	flags.SortFlags = false
	f.register(flags)
	f.logs.register(flags)
	flags.BoolVar(&f.options.SkipBad, "skip-bad", false, "count bad lines and go on, instead of stopping at the first")
	flags.StringArrayVar(&f.count, "count", nil, "judge every request, but record only those with `FIELD=VALUE[,VALUE]`, such as failed logins; repeatable")
	flags.StringArrayVar(&f.compare, "compare", nil, "also try other `LIMITS`, such as 5,10,20 or 10/1m or RULE=10/1m; repeatable")
	flags.IntVar(&f.top, "top", 10, "list the `N` most refused keys of each rule")
	flags.BoolVar(&f.json, "json", false, "print the summary as JSON")
	flags.StringVar(&f.html, "html", "", "also write the summary, with charts, to `FILE` as one self-contained web page")
	flags.BoolVar(&f.decisions, "decisions", false, "print each decision as a line of JSON, instead of a summary")
	return command
}

func (f *replayFlags) run(command *cobra.Command, paths []string) error {
	if err := f.resolve(command); err != nil {
		return err
	}
	alternatives, err := replay.ParseAlternatives(f.options.Policy, f.compare)
	if err != nil {
		return fmt.Errorf("--compare %w", err)
	}
	f.options.Stdin = command.InOrStdin()
	if len(paths) == 0 {
		if isTerminal(f.options.Stdin) {
			return errors.New("no log: name a file, pipe one in, or pass - to type one")
		}
		paths = []string{replay.Stdin}
	}
	first := slices.Index(paths, replay.Stdin)
	if first >= 0 && slices.Contains(paths[first+1:], replay.Stdin) {
		return errors.New("standard input can be read only once: pass - once")
	}
	f.options.Timeline = command.Flags().Changed("html")
	if f.options.Timeline {
		if err := checkReportPath(f.html, slices.Concat(f.configs, paths), f.options.Stdin); err != nil {
			return fmt.Errorf("--html %q: %w", f.html, err)
		}
	}
	typing := slices.Contains(paths, replay.Stdin) && isTerminal(f.options.Stdin)
	if isTerminal(command.ErrOrStderr()) && !typing {
		f.options.Progress = replay.ShowProgress(command.ErrOrStderr())
		defer f.options.Progress.Stop()
	}
	return failed(f.replay(command, paths, alternatives))
}

// resolve checks the flags and completes the options.
func (f *replayFlags) resolve(command *cobra.Command) (err error) {
	for _, name := range []string{"json", "html", "compare", "top"} {
		wanted := command.Flags().Changed(name) && (name != "json" || f.json)
		if f.decisions && wanted {
			return fmt.Errorf("--%s is for the summary, which --decisions replaces: use one of them", name)
		}
	}
	if f.top < 0 {
		return fmt.Errorf("--top %d: want 0 or more", f.top)
	}
	f.options.Count, err = parseConditions("--count", f.count)
	if err != nil {
		return err
	}
	f.options.Policy, err = f.policy()
	if err != nil {
		return err
	}
	f.options.Options, err = f.logs.options(f.fieldNames())
	f.options.TextKeys = textKeys(f.options.Policy, f.kinds)
	return err
}

// fieldNames lists the fields that the rules and --count read.
func (f *replayFlags) fieldNames() (names []string) {
	for _, field := range f.options.Policy.Inputs() {
		names = append(names, field.Name)
	}
	for _, condition := range f.options.Count {
		names = append(names, condition.Field)
	}
	return names
}

func (f *replayFlags) replay(command *cobra.Command, paths []string, alternatives []replay.Alternative) error {
	heap := procmem.Find().ForReplay()
	procmem.PostponeCollection()
	f.options.HowManyFit = heap.HowManyFit
	ctx, stop := heap.Watch(command.Context())
	defer stop()
	stdout := command.OutOrStdout()
	if f.decisions {
		if isTerminal(stdout) {
			stdout = f.options.Progress.StopBefore(stdout)
		}
		leftOut, err := replay.WriteDecisions(ctx, stdout, paths, f.options)
		f.options.Progress.Stop()
		command.PrintErr(leftOut.Notes())
		return err
	}
	summary, err := replay.Summarize(ctx, paths, f.options, f.top, alternatives)
	if err == nil && f.html != "" {
		err = writeReport(f.html, summary)
	}
	if err != nil {
		return err
	}
	f.options.Progress.Stop()
	if f.json {
		return summary.WriteJSON(stdout)
	}
	return summary.WriteText(stdout)
}
