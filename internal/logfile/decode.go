package logfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const gzipMagic = "\x1f\x8b"

// decode returns the text of src. Without a byte-order mark the bytes pass
// unchanged, so that different keys stay different in any encoding.
func decode(src io.Reader) (io.Reader, error) {
	buffered := bufio.NewReaderSize(src, readBytes)
	start, err := buffered.Peek(len(gzipMagic))
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	src = buffered
	if string(start) == gzipMagic {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, explainGzip(err)
		}
		src = bufio.NewReaderSize(gzipReader{unzipped}, readBytes)
	}
	return transform.NewReader(src, unicode.BOMOverride(transform.Nop)), nil
}

// gzipReader says where its errors come from.
type gzipReader struct{ io.Reader }

func (r gzipReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = explainGzip(err)
	}
	return n, err
}

func explainGzip(err error) error {
	return fmt.Errorf("the gzip data is cut off or damaged: %w", err)
}
