package server

import (
	"cmp"
	"context"
	"runtime/debug"
	"time"

	"github.com/rollcap/rollcap/internal/policy/reload"
)

// followPolicyFiles reloads the policy files as they change, until ctx ends.
func (s *Server) followPolicyFiles(ctx context.Context) {
	ticker := time.NewTicker(cmp.Or(s.config.pollEvery, reload.PollEvery))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if s.files == nil {
				continue
			}
			needsLoading := s.files.Read()
			if needsLoading {
				s.reload(ctx)
			}
		case <-s.config.Reload:
			if s.files == nil {
				s.config.Logger.InfoContext(ctx, "nothing to reload: the policies came from flags or a pipe")
				continue
			}
			s.files.Read()
			s.reload(ctx)
		}
	}
}

// followTokenFiles reloads the files of tokens as they change, until ctx ends.
func (s *Server) followTokenFiles(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(cmp.Or(s.config.pollEvery, reload.PollEvery)):
			s.tokens.refresh(ctx, s.config.Logger)
		}
	}
}

func (s *Server) reload(ctx context.Context) {
	file, err := s.files.Parse()
	if err == nil {
		err = s.service.Load(ctx, file.Policies)
		if err != nil {
			s.files.NotOpened(err)
		}
	}
	debug.FreeOSMemory() // a large policy file leaves much garbage
	s.service.ReportReload(err)
	if err != nil {
		s.config.Logger.ErrorContext(ctx, "keeping the old policies", "error", err)
		return
	}
	s.config.Logger.InfoContext(ctx, "policies reloaded", "policies", s.service.PolicyNames())
}
