package replay

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// A Progress shows the state of a long run on one line of a terminal. A nil
// Progress shows nothing.
type Progress struct {
	step atomic.Pointer[step]
	stop func()
}

type step struct {
	name  string
	total int64 // 0 if unknown
	done  atomic.Int64
}

func (s *step) String() string {
	const megabyte = 1_000_000
	switch done := s.done.Load(); {
	case s.total > 0:
		return fmt.Sprintf("%s %d%%", s.name, min(100*done/s.total, 100))
	case done > 0: // only reading has work of unknown size
		return fmt.Sprintf("%s %d MB", s.name, done/megabyte)
	}
	return s.name
}

// ShowProgress draws on terminal if the run outlasts a second, until Stop.
func ShowProgress(terminal io.Writer) *Progress {
	const quietFor, redrawEvery = time.Second, 200 * time.Millisecond
	const eraseLine = "\r\x1b[K"
	p := &Progress{}
	p.begin("starting", 0)
	stopping := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		for wait := quietFor; ; wait = redrawEvery {
			select {
			case <-time.After(wait):
				fmt.Fprint(terminal, eraseLine, p.step.Load())
			case <-stopping:
				if wait != quietFor {
					fmt.Fprint(terminal, eraseLine)
				}
				return
			}
		}
	})
	p.stop = sync.OnceFunc(func() {
		close(stopping)
		drawing.Wait()
	})
	return p
}

// Stop erases the line. It may be called more than once.
func (p *Progress) Stop() {
	if p != nil {
		p.stop()
	}
}

// StopBefore returns a writer to the same terminal, whose first write stops p.
func (p *Progress) StopBefore(terminal io.Writer) io.Writer { return stoppingWriter{terminal, p} }

type stoppingWriter struct {
	io.Writer
	progress *Progress
}

func (w stoppingWriter) Write(text []byte) (int, error) {
	w.progress.Stop()
	return w.Writer.Write(text)
}

func (p *Progress) begin(name string, total int64) {
	if p != nil {
		p.step.Store(&step{name: name, total: total})
	}
}

func (p *Progress) advance(n int) {
	if p != nil {
		p.step.Load().done.Add(int64(n))
	}
}
