package main

import (
	"errors"
	"flag"
	"fmt"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/rollcap/rollcap/keys"
)

type config struct {
	listen   string
	baseURL  string // no trailing slash
	window   time.Duration
	accounts []string
	client   keys.Client
	smtp     smtpConfig
}

func parseConfig(args []string) (config, error) {
	cfg := config{
		accounts: []string{"checking@mail.test", "savings@mail.test"},
		smtp:     smtpConfig{username: os.Getenv("SMTP_USERNAME"), password: os.Getenv("SMTP_PASSWORD")},
	}
	flags := flag.NewFlagSet("passwordreset", flag.ExitOnError)
	flags.StringVar(&cfg.listen, "listen", "127.0.0.1:8080", "serve on `HOST:PORT`")
	flags.DurationVar(&cfg.window, "window", time.Hour, "the rolling window of every limit")
	flags.StringVar(&cfg.baseURL, "url", "", "start emailed links with this `URL` (default: the listening address)")
	flags.StringVar(&cfg.smtp.server, "smtp", "", "send mail through `HOST:PORT`, as $SMTP_USERNAME with $SMTP_PASSWORD if set (default: show it at /inbox)")
	flags.StringVar(&cfg.smtp.security, "smtp-security", "", "`starttls or tls` (default: tls on port 465, none on loopback, and otherwise starttls)")
	flags.StringVar(&cfg.smtp.from, "from", "Example Bank <no-reply@bank.test>", "the sender's `ADDRESS`")
	flags.Func("account", "add an account with this `EMAIL` (repeatable)", func(email string) error {
		cfg.accounts = append(cfg.accounts, email)
		_, err := keys.Email(email)
		return err
	})
	flags.Func("trusted-proxy", "believe X-Forwarded-For from this `CIDR` (repeatable)", func(text string) error {
		prefix, err := netip.ParsePrefix(text)
		cfg.client.TrustedProxies = append(cfg.client.TrustedProxies, prefix)
		return err
	})
	if err := flags.Parse(args); err != nil {
		return cfg, err
	}
	if flags.NArg() > 0 {
		return cfg, fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	switch security := cfg.smtp.security; {
	case security != "" && security != "starttls" && security != "tls":
		return cfg, errors.New("-smtp-security must be starttls or tls")
	case security != "" && cfg.smtp.server == "":
		return cfg, errors.New("-smtp-security needs -smtp")
	}

	public := len(cfg.client.TrustedProxies) > 0
	if cfg.baseURL != "" {
		cfg.baseURL = strings.TrimSuffix(cfg.baseURL, "/")
		base, err := url.Parse(cfg.baseURL)
		if err != nil || base.Host == "" || cfg.baseURL != "https://"+base.Host && cfg.baseURL != "http://"+base.Host {
			return cfg, errors.New("-url must be a scheme and a host, such as https://bank.example")
		}
		public = public || !isLoopback(base.Host)
	}
	// Behind a proxy, every visitor can look like a loopback client.
	if public && cfg.smtp.server == "" {
		return cfg, errors.New("a public -url or a -trusted-proxy needs -smtp, because the local inbox shows live reset links")
	}
	return cfg, nil
}

// isLoopback reports whether a host, with or without a port, is this machine.
func isLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && addr.IsLoopback()
}
