package logfile

import (
	"bytes"
	"io"

	"github.com/klauspost/compress/s2"
)

// A recording keeps what is read through it, so that a pipe can be read twice. It is
// compressed, since it may grow to be the whole log.
type recording struct {
	src    io.Reader
	kept   bytes.Buffer
	writer *s2.Writer
	// end is the error that src gave, which may be io.EOF.
	end error
}

const recordingBlockBytes = 64 << 10

func newRecording(src io.Reader) *recording {
	r := &recording{src: src}
	r.writer = s2.NewWriter(&r.kept, s2.WriterConcurrency(1), s2.WriterBlockSize(recordingBlockBytes))
	return r
}

func (r *recording) Read(p []byte) (n int, err error) {
	n, r.end = r.src.Read(p)
	_, _ = r.writer.Write(p[:n]) // a buffer takes everything
	return n, r.end
}

// rewind ends the recording, and returns the text from its start.
func (r *recording) rewind() io.Reader {
	_ = r.writer.Close()
	rest := r.src
	if r.end != nil {
		rest = endedReader{r.end}
	}
	return io.MultiReader(s2.NewReader(&r.kept, s2.ReaderMaxBlockSize(recordingBlockBytes)), rest)
}

type endedReader struct{ err error }

func (r endedReader) Read([]byte) (int, error) { return 0, r.err }
