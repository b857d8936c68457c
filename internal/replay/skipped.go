package replay

import (
	"fmt"

	"github.com/rollcap/rollcap/internal/replay/logfile"
)

// LeftOut describes what was in the logs and was not judged.
type LeftOut struct {
	Skipped    Skipped            `json:"skipped"`
	PassedOver logfile.PassedOver `json:"passed_over"`
}

// Notes has a few lines that are safe to print, or none if nothing was left out.
func (l LeftOut) Notes() (text string) {
	if l.PassedOver != (logfile.PassedOver{}) {
		text += l.PassedOver.String() + "\n"
	}
	if l.Skipped.Lines > 0 {
		text += l.Skipped.String()
	}
	return text
}

// Skipped describes the bad lines that were passed over.
type Skipped struct {
	Lines int `json:"lines"`
	// First has the earliest few.
	First []BadLine `json:"first"`
}

// A BadLine is a line that has no usable request.
type BadLine struct {
	File  string `json:"file"`
	Line  int    `json:"line"`
	Cause string `json:"cause"`
}

const shownBadLines = 5

func (s *Skipped) add(file string, line int, cause error) {
	s.Lines++
	if len(s.First) < shownBadLines {
		s.First = append(s.First, BadLine{file, line, cause.Error()})
	}
}

// nothingLeft returns the error for logs that have only bad lines.
func (s *Skipped) nothingLeft() error {
	first := s.First[0]
	return fmt.Errorf("no request is left after skipping %s; the first is %s: line %d: %s", countOf(s.Lines, "bad line"), first.File, first.Line, first.Cause)
}

func (s *Skipped) merge(later Skipped) {
	s.Lines += later.Lines
	shown := min(len(later.First), shownBadLines-len(s.First))
	s.First = append(s.First, later.First[:shown]...)
}
