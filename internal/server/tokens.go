package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"

	"github.com/rollcap/rollcap/internal/server/token"
)

var errTokenOverlap = errors.New("the token for decisions is the admin token too, so every client could reset limits: give another")

// tokens are all that the server accepts. They follow their files, so none needs a restart.
type tokens struct {
	callers, envoy, admins tokenSource
}

// A tokenSource is the tokens of one audience, and where they come from.
type tokenSource struct {
	token.Keyring
	// flag names the source in errors.
	flag string
	// path is a file to follow, or "".
	path string
	// lastRead is what the file had when it was last read.
	lastRead []token.Holder
	// lastError is the text of that reading's error, and logged is that of the last one logged.
	lastError, logged string
	// outdated is set while the file's latest edit is refused.
	outdated atomic.Bool
}

func (t *tokens) sources() []*tokenSource { return []*tokenSource{&t.admins, &t.callers, &t.envoy} }

// open reads the tokens. If the configuration has no admin token, it makes one in the data folder.
func (t *tokens) open(c *Config) error {
	if err := t.openSource(&t.callers, "--token-file", c.Token, c.TokenFile); err != nil {
		return err
	}
	if err := t.openSource(&t.envoy, "--grpc-token-file", c.GRPCToken, c.GRPCTokenFile); err != nil {
		return err
	}
	if c.AdminToken != "" || c.AdminTokenFile != "" {
		return t.openSource(&t.admins, "--admin-token-file", c.AdminToken, c.AdminTokenFile)
	}
	if err := c.Data.ensureTokenFile(adminTokenFile); err != nil {
		return err
	}
	return t.openSource(&t.admins, "the data folder's "+adminTokenFile, "", c.Data.path(adminTokenFile))
}

func (t *tokens) openSource(s *tokenSource, flag string, given token.Token, path string) (err error) {
	s.flag, s.path = flag, path
	switch {
	case path != "":
		s.lastRead, err = t.read(s)
	case given != "":
		s.lastRead = []token.Holder{{Name: token.DefaultName, Token: given}}
		err = t.check(s, s.lastRead)
	}
	if err != nil {
		return err
	}
	s.Replace(s.lastRead)
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		s.path = "" // a pipe can be read only once
	}
	return nil
}

// read returns the tokens in a source's file, if they can stand beside the other sources'.
func (t *tokens) read(s *tokenSource) ([]token.Holder, error) {
	holders, err := token.ReadHolders(s.path)
	if err == nil {
		err = t.check(s, holders)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.flag, token.WithoutPath(err))
	}
	return holders, nil
}

func (t *tokens) check(s *tokenSource, holders []token.Holder) error {
	isAdmins := s == &t.admins
	others := t.admins.Holders()
	if isAdmins {
		others = slices.Concat(t.callers.Holders(), t.envoy.Holders())
	}
	switch {
	case token.Overlap(holders, others):
		return errTokenOverlap
	case !isAdmins && slices.ContainsFunc(holders, func(h token.Holder) bool { return h.ReadOnly }):
		return errors.New("read-only is for admin tokens: remove it")
	}
	return nil
}

// refresh reads each file. It acts once two readings agree, since a line that is half written
// could lack its read-only.
func (t *tokens) refresh(ctx context.Context, logger *slog.Logger) {
	for _, s := range t.sources() {
		if s.path == "" {
			continue
		}
		holders, err := t.read(s)
		agree := slices.Equal(holders, s.lastRead) && fmt.Sprint(err) == s.lastError
		s.lastRead, s.lastError = holders, fmt.Sprint(err)
		if !agree {
			continue
		}
		s.outdated.Store(err != nil)
		if err != nil && s == &t.admins { // a mistake must not undo a withdrawal
			s.Replace(token.StillListed(s.path, s.Holders()))
		}
		switch {
		case err != nil && s.logged != s.lastError:
			logger.ErrorContext(ctx, "an edit of the tokens was refused", "error", err, "tokens_kept", len(s.Holders()))
		case err == nil && !slices.Equal(holders, s.Holders()):
			s.Replace(holders)
			logger.InfoContext(ctx, "tokens reloaded", "source", s.flag, "tokens", len(holders))
		}
		s.logged = s.lastError
	}
}

// current reports whether the latest edit of every file is in force.
func (t *tokens) current() bool {
	return !slices.ContainsFunc(t.sources(), func(s *tokenSource) bool { return s.outdated.Load() })
}
