package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/rollcap/rollcap/cmd/rollcap/internal/procmem"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/server"
	"github.com/rollcap/rollcap/store"
)

type serveFlags struct {
	policyFlags
	server                           server.Config
	store, secret, token, adminToken secretFlag
	grpcToken                        secretFlag
	data, maxMemory                  string
	logFormat, logLevel              string
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve limits over HTTP, to proxies and to Envoy, with a console",
		Long: "Serve limits over HTTP, to proxies and to Envoy, with a console for operators.\n\n" +
			"Redis needs appendonly yes. Add ?volatile=true to its URL to accept that it\nmay lose counts.\n\n" + environmentHelp,
		Example: `  rollcap serve --rule email=3/1h
  rollcap serve --config policies.yaml --store redis://127.0.0.1:6379
  rollcap serve --config policies.yaml --listen :8470 --token-file token.txt`,
		Args: noArguments,
		RunE: f.run,
	}
	flags := command.Flags()
	c := &f.server
	flags.SortFlags = false
	flags.StringArrayVar(&f.rules, "rule", nil, "a `RULE` of the policy named default, such as email=3/1h; repeatable")
	flags.StringArrayVar(&f.kinds, "kind", nil, "`FIELD=KIND`, with --rule: fold a field as "+policy.KindList+"; repeatable")
	flags.StringArrayVar(&f.configs, "config", nil, "serve the policies in a `FILE`, and follow its changes; repeatable")
	flags.StringVar(&c.Listen, "listen", server.DefaultAddress, "the `HOST:PORT` for HTTP")
	flags.StringVar(&c.GRPCListen, "grpc-listen", "", "the `HOST:PORT` for Envoy's rate limit service (default: none)")
	flags.StringVar(&f.data, "data", string(server.DefaultFolder()), "the `DIR` for the disk store and the admin token")
	f.store.register(flags, "store", "disk, memory, or a redis:// or postgres:// `URL` (default: disk)")
	f.secret.register(flags, "secret", "a `SECRET` that keys the stored digests; the same on every instance")
	flags.DurationVar(&c.Store.Timeout, "store-timeout", store.DefaultTimeout, "how long a call waits for the store")
	flags.StringVar(&f.maxMemory, "max-memory", "", "the `SIZE` at which the disk or memory store takes no new entries (default: 1GiB, or a quarter of the process's memory limit if that is less)")
	flags.BoolVar(&c.Store.NoSync, "no-sync", false, "acknowledge admissions before the disk has synced them")
	f.token.register(flags, "token", "the `TOKEN` that decisions, metrics and proxies need")
	flags.BoolVar(&c.NoToken, "no-token", false, "let anyone who reaches a non-loopback address make decisions")
	f.grpcToken.register(flags, "grpc-token", "the `TOKEN` that --grpc-listen needs (default: --token)")
	flags.BoolVar(&c.GRPCNoToken, "grpc-no-token", false, "ask for no token on --grpc-listen, as Contour needs; HTTP keeps its own")
	f.adminToken.register(flags, "admin-token", "the `TOKEN` for operators; a file may have several, as NAME TOKEN [read-only] (default: made in --data)")
	flags.StringArrayVar(&c.Hosts, "allow-host", nil, "a DNS `NAME` by which callers without a token reach the server; repeatable")
	flags.StringVar(&c.TLSCert, "tls-cert", "", "serve TLS with the certificate in a PEM `FILE`")
	flags.StringVar(&c.TLSKey, "tls-key", "", "the certificate's key `FILE`")
	flags.StringVar(&f.logFormat, "log-format", "text", "the logs' `FORMAT`: text or json")
	flags.StringVar(&f.logLevel, "log-level", "info", "the least `LEVEL` to log: info, warn or error")
	return command
}

// noArguments refuses arguments without quoting them, since one may be a URL with a
// password whose flag was forgotten.
func noArguments(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes only flags", command.Name())
	}
	return nil
}

func (f *serveFlags) run(command *cobra.Command, _ []string) error {
	stderr := command.ErrOrStderr()
	if err := f.resolve(stderr); err != nil {
		return err
	}
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	defer signal.Stop(reload)
	f.server.Reload = reload
	ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	s, err := server.Open(ctx, f.server)
	if errors.Is(err, server.ErrExposed) {
		return err // it is a mistake in the command line
	}
	if err != nil {
		return failed(err)
	}
	if isTerminal(stderr) {
		fmt.Fprintf(stderr, "\n  Console: %s\n\n", s.ConsoleLink())
	}
	return failed(s.Run(ctx))
}

// resolve checks the flags, and completes the server's configuration from them.
func (f *serveFlags) resolve(stderr io.Writer) error {
	if err := f.resolvePolicies(); err != nil {
		return err
	}
	maxMemory, err := parseMaxMemory(f.maxMemory)
	if err != nil {
		return err
	}
	if err := f.resolveStore(maxMemory); err != nil {
		return err
	}
	if err := f.resolveAccess(); err != nil {
		return err
	}
	if err := f.resolveLogger(stderr); err != nil {
		return err
	}
	f.server.Memory = procmem.Find().ForServer(maxMemory)
	return nil
}

func (f *serveFlags) resolvePolicies() (err error) {
	switch {
	case len(f.configs) == 0 || len(f.rules) > 0:
		f.server.Policy, err = f.policy()
	case len(f.kinds) > 0:
		err = errors.New("--kind is for --rule: in a policy file, set kinds under fields")
	default:
		f.server.PolicyFiles = f.configs
	}
	return err
}

// parseMaxMemory returns 0 if the flag is not given.
func parseMaxMemory(text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	size, err := humanize.ParseBytes(text)
	if err != nil || size < humanize.MByte || size > math.MaxInt64 {
		return 0, fmt.Errorf("--max-memory %q: want a size of at least 1MB, such as 512MiB", text)
	}
	return int64(size), nil
}

func (f *serveFlags) resolveStore(maxMemory int64) (err error) {
	c := &f.server.Store
	c.URL, err = f.store.read()
	if err != nil {
		return err
	}
	secret, err := f.secret.read()
	if err != nil {
		return err
	}
	c.Secret = []byte(secret)
	if c.Timeout <= 0 {
		return fmt.Errorf("--store-timeout %v: want a positive time, such as 1s", c.Timeout)
	}
	data, err := filepath.Abs(f.data)
	if err != nil {
		return err
	}
	f.server.Data = server.Folder(data)
	return c.Validate(maxMemory)
}

func (f *serveFlags) resolveAccess() (err error) {
	c := &f.server
	c.Token, c.TokenFile, err = f.token.tokenOrFile()
	if err != nil {
		return err
	}
	if c.NoToken && c.HasToken() {
		return errors.New("--token and --no-token are both set: use one of them")
	}
	if err := f.resolveGRPCAccess(); err != nil {
		return err
	}
	if (c.TLSCert == "") != (c.TLSKey == "") {
		return errors.New("TLS needs both --tls-cert and --tls-key")
	}
	c.AdminToken, c.AdminTokenFile, err = f.adminToken.tokenOrFile()
	return err
}

func (f *serveFlags) resolveGRPCAccess() (err error) {
	c := &f.server
	c.GRPCToken, c.GRPCTokenFile, err = f.grpcToken.tokenOrFile()
	switch {
	case err != nil:
		return err
	case c.HasGRPCToken() && c.GRPCNoToken:
		return errors.New("--grpc-token and --grpc-no-token are both set: use one of them")
	case (c.HasGRPCToken() || c.GRPCNoToken) && c.GRPCListen == "":
		return errors.New("--grpc-token and --grpc-no-token are for Envoy's port: give --grpc-listen too")
	}
	return nil
}

func (f *serveFlags) resolveLogger(stderr io.Writer) error {
	var level slog.Level
	if err := level.UnmarshalText([]byte(f.logLevel)); err != nil {
		return fmt.Errorf("--log-level %q: want info, warn or error", f.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	switch f.logFormat {
	case "text":
		f.server.Logger = slog.New(slog.NewTextHandler(stderr, options))
	case "json":
		f.server.Logger = slog.New(slog.NewJSONHandler(stderr, options))
	default:
		return fmt.Errorf("--log-format %q: want text or json", f.logFormat)
	}
	slog.SetDefault(f.server.Logger) // for the stores, and libraries that use package log
	return nil
}
