package pgstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rollcap/rollcap/store"
)

const urlForm = "postgres://USER:PASSWORD@HOST:PORT/DATABASE, with each of @ / ? # % & = and space in a value percent-encoded"

func newPool(ctx context.Context, url string, connectTimeout time.Duration) (*pgxpool.Pool, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	conn := config.ConnConfig
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, connectTimeout)
	// pgx follows a ping that times out with a cancel request, which the store must not
	// send: see session.exchange. The store detects a dead connection itself.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	return pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
}

// parseURL returns errors that cannot contain the password. pgx hides it only where
// it can tell which part it is.
func parseURL(url string) (*pgxpool.Config, error) {
	malformed := fmt.Errorf("%w: the PostgreSQL URL is malformed, want %s", store.ErrInvalid, urlForm)
	scheme, rest, _ := strings.Cut(url, "://")
	if scheme != "postgres" && scheme != "postgresql" {
		return nil, malformed
	}
	// An @ out of place would put part of a password in the host or the database.
	at := strings.LastIndexByte(rest, '@')
	if at >= 0 && strings.ContainsAny(rest[:at], "@/?#") {
		return nil, malformed
	}
	// So would a mistyped ? or &.
	hostAndPath, _, _ := strings.Cut(rest[at+1:], "?")
	if strings.Contains(hostAndPath, "=") || strings.Count(rest, "?") > 1 {
		return nil, malformed
	}
	config, err := pgxpool.ParseConfig(url)
	if err == nil {
		return config, applySettings(url, &config.ConnConfig.Config)
	}
	if parseErr, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		bare := *parseErr
		bare.ConnString = ""
		// These causes name a setting. The others quote the text at fault.
		cause, ok := strings.CutPrefix(bare.Error(), "cannot parse ``: ")
		if ok && !strings.HasPrefix(cause, "failed to parse") {
			return nil, badSetting(cause)
		}
	}
	return nil, malformed
}

func badSetting(cause string) error {
	return fmt.Errorf("%w: the PostgreSQL URL has a bad setting: %s", store.ErrInvalid, cause)
}

// wantsStandby matches a URL that would connect to a standby while there is a primary.
var wantsStandby = regexp.MustCompile(`[?&]target_session_attrs=(read-only|standby|prefer-standby)(&|$)`)

func applySettings(url string, config *pgconn.Config) error {
	if wantsStandby.MatchString(url) {
		return badSetting("target_session_attrs asks for a standby, and the store must write: use read-write")
	}
	if err := applyLibpqSettings(config); err != nil {
		return badSetting(err.Error())
	}
	return nil
}
