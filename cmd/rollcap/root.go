package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcap/rollcap/internal/reply/escape"
)

const (
	exitOK      = 0
	exitFailure = 1
	exitUsage   = 2
)

// A failure is bad input or a fault met while doing the work. Any other error,
// cobra's included, is a mistake in the command line.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// failed marks err, if there is one, as a failure.
func failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

// hideFlagValue keeps the value of a mistyped flag, which may be a secret, out of
// its error.
func hideFlagValue(_ *cobra.Command, err error) error {
	if errors.As(err, new(*pflag.InvalidValueError)) {
		return err
	}
	cause, _, _ := strings.Cut(err.Error(), "=")
	return errors.New(cause)
}

// resolveFlags completes the flags from the environment, and makes the checks that all share.
func resolveFlags(command *cobra.Command, _ []string) error {
	if err := refuseRepeats(command.Flags()); err != nil {
		return err
	}
	if err := applyEnvironment(command.Flags()); err != nil {
		return err
	}
	return refuseEmpty(command.Flags())
}

// run executes a command line and returns its exit status.
func run(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:                "rollcap",
		Short:              "An exact sliding-window rate limiter",
		Long:               "An exact sliding-window rate limiter.\n\n" + environmentHelp,
		Version:            version(),
		PersistentPreRunE:  resolveFlags,
		SilenceErrors:      true,
		SilenceUsage:       true,
		DisableSuggestions: true,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("no command: try rollcap serve or rollcap replay")
		},
	}
	root.AddCommand(newServeCommand(), newCheckCommand(), newPeekCommand(), newResetCommand(), newOverrideCommand(), newAuditCommand(),
		newReplayCommand(), newVersionCommand())
	countFlags(root)
	root.SetVersionTemplate("rollcap {{.Version}}\n")
	root.SetFlagErrorFunc(hideFlagValue)
	root.SetArgs(args)
	root.SetIn(stdin)
	out := &output{stream: stdout}
	root.SetOut(out)
	root.SetErr(stderr)

	command, err := root.ExecuteC()
	if out.err != nil && (err == nil || errors.Is(err, out.err)) {
		if errors.Is(out.err, syscall.EPIPE) {
			return exitOK // the reader has all that it wants
		}
		err = failed(out.err)
	}
	if err == nil {
		return exitOK
	}
	fmt.Fprintln(stderr, "rollcap:", escape.Printable(err.Error()))
	explainVariables(stderr, command.Flags(), err.Error())
	if errors.As(err, new(failure)) {
		return exitFailure
	}
	fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", command.CommandPath())
	return exitUsage
}
