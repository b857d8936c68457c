package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rollcap/rollcap/internal/replay/logfile"
)

// load reads the logs at paths and orders their requests by time, then by
// path, then by line.
func load(ctx context.Context, paths []string, options Options, keepLines bool) (*requestTable, error) {
	t := newRequestTable(options, keepLines)
	size, err := totalSize(paths)
	if err != nil {
		return nil, err
	}
	t.progress.begin("reading", size)
	options.Fields = t.fields
	logs, err := logfile.NewSet(options.Options)
	if err != nil {
		return nil, err
	}
	l := loader{requestTable: t, options: options, logs: logs}
	if err := l.readAll(ctx, paths); err != nil {
		return nil, err
	}
	t.dropShards()
	t.progress.begin("sorting", 0)
	t.sort()
	return t, nil
}

// dropShards lets sorting and judging reuse the memory that numbered the keys, which lowers
// the peak by 8% with a million of them.
func (t *requestTable) dropShards() {
	const worthCollecting = 100_000
	keys := 0
	for i := range t.columns {
		keys += t.columns[i].keys.count
		t.columns[i].keys.shards = nil
	}
	if keys >= worthCollecting {
		runtime.GC()
	}
}

// checkLoaded refuses logs whose replay would test nothing, and seem to go well.
func (t *requestTable) checkLoaded() error {
	if t.requests == 0 && t.skipped.Lines > 0 {
		return t.skipped.nothingLeft()
	}
	for i, rule := range t.policy.Rules {
		needsCosts := rule.ChargeAfter && rule.CostField != "" && !rule.Optional && !rule.Shadow
		if needsCosts && t.columnFor(i).keys.count > 0 && t.lacks(rule.CostField) {
			return fmt.Errorf("no request has the field %q, so rule %q would charge nothing: if the log calls it something else, pass --field", rule.CostField, rule.Name)
		}
	}
	return t.uncounted.check(t.requests)
}

// totalSize returns the bytes to be read, or 0 if that is unknown. It also
// finds a mistyped path before any long work.
func totalSize(paths []string) (int64, error) {
	total, known := int64(0), true
	for _, path := range paths {
		if path == Stdin {
			known = false
			continue
		}
		info, err := os.Stat(path)
		if err != nil {
			return 0, withFileName(path, err)
		}
		total += info.Size()
		known = known && info.Mode().IsRegular()
	}
	if !known {
		return 0, nil
	}
	return total, nil
}

// withFileName puts a file's name before an error, in place of any path that it has.
func withFileName(name string, err error) error {
	if onPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = onPath.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}

// A loader fills a requestTable. Its workers take turns to read a block, parse side by
// side, and add their batches in the order in which they read.
type loader struct {
	*requestTable
	options Options
	logs    *logfile.Set

	reading sync.Mutex
	// added is closed once the block read last has been added.
	added chan struct{}
	// stop is the first error in file order; io.EOF ends a good file.
	stop     atomic.Pointer[error]
	lastLine uint32
}

func (l *loader) fileName() string { return l.files[len(l.files)-1].name }

// readAll reads the logs, and then makes the checks that need them all.
func (l *loader) readAll(ctx context.Context, paths []string) (err error) {
	var firstUnread string
	for _, path := range paths {
		if err := l.readPath(ctx, path); err != nil {
			return withFileName(l.fileName(), err)
		}
		if firstUnread == "" && l.logs.HasUnreadLog() {
			firstUnread = l.fileName()
		}
	}
	l.passedOver, err = l.logs.Finish()
	if _, isOnLine := errors.AsType[*logfile.LineError](err); isOnLine {
		return withFileName(firstUnread, err)
	}
	if err := cmp.Or(err, l.checkLoaded()); err != nil || l.requests == 0 {
		return err
	}
	return l.logs.CheckDateOptions()
}

func (l *loader) readPath(ctx context.Context, path string) error {
	if path == Stdin {
		l.files = append(l.files, file{name: "stdin", linesBefore: l.lastLine})
		return l.read(ctx, l.options.Stdin)
	}
	l.files = append(l.files, file{name: path, linesBefore: l.lastLine})
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return l.read(ctx, f)
}

func (l *loader) read(ctx context.Context, src io.Reader) error {
	l.stop.Store(nil)
	reader, err := l.logs.Open(source{src, ctx, l})
	if err != nil {
		return err
	}
	l.added = make(chan struct{})
	close(l.added)
	var wg sync.WaitGroup
	for range workers() {
		wg.Go(func() { l.work(ctx, reader) })
	}
	wg.Wait()
	if err := *l.stop.Load(); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (l *loader) work(ctx context.Context, reader *logfile.Reader) {
	b := new(batch)
	for l.stop.Load() == nil {
		l.reading.Lock()
		err := reader.Next(&b.block)
		previous, added := l.added, make(chan struct{})
		l.added = added
		l.reading.Unlock()

		err = cmp.Or(err, context.Cause(ctx))
		if err == nil {
			err = b.parse(l.requestTable, l.options.SkipBad)
		}
		<-previous
		if l.stop.Load() == nil {
			if err != nil {
				l.stop.Store(&err)
			} else {
				l.add(b)
			}
		}
		close(added)
	}
}

func (l *loader) add(b *batch) {
	l.skipped.merge(b.skipped)
	if len(b.words) == 0 {
		return
	}
	for i := range l.columns {
		column, words := &l.columns[i], b.words
		if column.isSparse() {
			words = b.sparseWords[i]
		}
		if len(words) > 0 {
			column.keys.assignIDs(&b.keys[i], words[column.keyWord:], column.rows.width)
		}
		if column.isSparse() {
			column.rows.add(words)
		}
	}
	l.rows.add(b.words)
	for field := range l.present {
		l.present[field] = l.present[field] || !slices.Contains(b.unseen, field)
	}
	l.uncounted.merge(b.uncounted)
	l.lastLine = b.lastLine
	requests := len(b.words) / l.rows.width
	l.requests += requests
	l.files[len(l.files)-1].requests += requests
}

// A source reports its progress, and ends once the loader has stopped or the run is
// cancelled, so that reading ahead does not delay an error.
type source struct {
	io.Reader
	ctx    context.Context
	loader *loader
}

func (s source) Read(p []byte) (int, error) {
	if s.loader.stop.Load() != nil {
		return 0, io.EOF
	}
	if err := context.Cause(s.ctx); err != nil {
		return 0, err
	}
	n, err := s.Reader.Read(p)
	s.loader.progress.advance(n)
	return n, err
}
