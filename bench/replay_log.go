package main

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// A logShape describes a generated log: a request every millisecond, from
// uniformly random users, all in one game.
type logShape struct {
	format          string // a file name's ending
	requests, users int
	note            string
	spelling        spelling
	shuffled        bool
}

func (s logShape) String() string {
	count := func(n int) string { return strings.Replace(short(float64(n)), ".0", "", 1) }
	text := fmt.Sprintf("%s, %s requests, users: %s", s.format, count(s.requests), count(s.users))
	if s.shuffled {
		text += ", shuffled"
	}
	return strings.TrimSuffix(text+", "+s.note, ", ")
}

func (s logShape) write(path string) {
	file := must(os.Create(path))
	defer func() {
		exitOn(file.Sync())
		exitOn(file.Close())
	}()
	var sink io.Writer = file
	if strings.HasSuffix(path, ".gz") {
		zipped := must(gzip.NewWriterLevel(file, gzip.BestSpeed))
		defer func() { exitOn(zipped.Close()) }()
		sink = zipped
	}
	w := bufio.NewWriterSize(sink, 1<<20)
	defer func() { exitOn(w.Flush()) }()

	format := logFormats[strings.TrimSuffix(s.format, ".gz")]
	must(w.WriteString(format.header))
	start := time.Date(2026, time.March, 2, 0, 0, 0, 0, time.UTC)
	pick := spread{keys: s.users}.picker()
	for i := range s.requests {
		if s.shuffled {
			i = i * 6_700_417 % s.requests // a prime, so each place comes once
		}
		at, host := start.Add(time.Duration(i)*time.Millisecond), pick(i)
		address := fmt.Sprintf("10.%d.%d.%d", host>>16, host>>8&255, host&255)
		must(fmt.Fprintf(w, format.line, at.Format(format.timeLayout), s.spelling.append(nil, pick(i)), address))
	}
	must(w.WriteString(format.footer))
}
