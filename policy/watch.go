package policy

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/rollcap/rollcap"
	engine "github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/reload"
	"github.com/rollcap/rollcap/store"
)

// WatchOptions are the settings of [Watch].
type WatchOptions struct {
	// Store keeps the logs, as for [File.Open]. By default they are in memory.
	Store store.Store
	// Logger is told of each reload, and of each edit that is turned away. It is
	// slog.Default() by default.
	Logger *slog.Logger
}

// Watch is [Load] and [File.Open] for a limiter that follows its file until it is closed.
// The context bounds only the opening. Options may be nil.
//
// An edit takes effect within about a second, and the counts stay. One that does not load,
// that would free every key by respelling a rule, or that needs a field which the limiter's
// middleware cannot supply is logged, and the old policy stays in force.
func Watch(ctx context.Context, path, name string, options *WatchOptions) (*Limiter, error) {
	options = cmp.Or(options, &WatchOptions{})
	files, file, err := reload.Open(path)
	if err != nil {
		return nil, err
	}
	if files == nil {
		return nil, fmt.Errorf("%s can be read only once, so it cannot be watched: use Load", path)
	}
	l, err := (&File{file}).Open(ctx, name, options.Store)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	w := &watcher{shared: l.shared, logger: options.Logger, files: files, cancel: cancel}
	l.shared.watcher = w
	w.polling.Go(func() { w.poll(ctx) })
	return l, nil
}

// Reload reads the file of a limiter from [Watch] now. With an error, the old policy stays.
func (l *Limiter) Reload(ctx context.Context) error {
	w := l.shared.watcher
	if w == nil {
		return fmt.Errorf("%w: the limiter has no file to reload: open it with Watch", rollcap.ErrInvalid)
	}
	return w.reload(ctx, true)
}

type watcher struct {
	shared  *shared
	logger  *slog.Logger
	cancel  context.CancelFunc
	polling sync.WaitGroup

	mu    sync.Mutex // guards files, and keeps reloads in order
	files *reload.Files
}

func (w *watcher) poll(ctx context.Context) {
	ticker := time.NewTicker(reload.PollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = w.reload(ctx, false) // It has been logged.
		}
	}
}

func (w *watcher) stop() {
	w.cancel()
	w.polling.Wait()
}

// reload loads the file if it has changed or always is set, and logs the outcome.
func (w *watcher) reload(ctx context.Context, always bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	changed := w.files.Read()
	if !changed && !always {
		return nil
	}
	old := w.shared.current.Load()
	logger := cmp.Or(w.logger, slog.Default()).With("policy", old.Name)
	losses, err := w.load(ctx, old)
	if err != nil {
		logger.ErrorContext(ctx, "keeping the old policy", "error", err)
		return err
	}
	for _, loss := range losses {
		logger.WarnContext(ctx, "a rule's counts no longer apply", "rule", loss.Rule, "cause", loss.Cause)
	}
	logger.InfoContext(ctx, "policy reloaded")
	return nil
}

// load replaces old with the policy of the same name in the latest reading.
func (w *watcher) load(ctx context.Context, old *version) ([]engine.Loss, error) {
	file, err := w.files.Parse()
	if err != nil {
		return nil, err
	}
	p, err := file.Select(old.Name)
	if err != nil {
		return nil, err
	}
	losses, err := p.Losses(old.Identities())
	if err != nil {
		return nil, err
	}
	storeFailed, err := w.shared.replace(ctx, p)
	if storeFailed {
		w.files.NotOpened(err)
	}
	return losses, err
}
