package journal

import (
	"encoding/binary"
	"errors"
	"io"
	"math"
	"os"
)

// Load passes every change in m's files to apply, in order, and returns their size. An
// error from apply ends it. Only once it has found no damage in any file does it change
// one: it seals those that a crash left open, which drops a torn write at their ends.
func (f *Folder) Load(m Manifest, apply func(Change) error) (size int64, err error) {
	unsealed := map[string]head{}
	for _, listed := range m.files() {
		read, err := f.readFile(listed, func(c Change, _ int64) error { return apply(c) })
		if err != nil {
			return 0, err
		}
		if read.fileEnd > read.head.Synced {
			read.head.Synced = read.recordsEnd
			unsealed[listed.name] = read.head
		}
		size += read.recordsEnd
	}
	for name, h := range unsealed {
		err := f.update(name, func(file *os.File) error { return seal(file, h) })
		if err != nil {
			return 0, err
		}
	}
	return size, nil
}

// A fileExtent is what reading a file found. Its offsets count from recordsStart.
type fileExtent struct {
	head       head
	recordsEnd int64 // the end of the last whole record
	fileEnd    int64
}

// A visitor is given a change, and the offset at which the change's record ends.
type visitor func(c Change, recordEnd int64) error

// A payloadVisitor is given what follows a record's sequence number, and the offset at which
// the record ends.
type payloadVisitor func(payload []byte, recordEnd int64) error

// decodePayload visits the changes in a payload.
func (visit visitor) decodePayload(payload []byte, recordEnd int64) error {
	return decode(payload, func(c Change) error { return visit(c, recordEnd) })
}

// readFile visits a file's changes.
func (f *Folder) readFile(listed listedFile, visit visitor) (fileExtent, error) {
	return f.readPayloads(listed, visit.decodePayload)
}

// readPayloads visits a file's records, up to the first that is not whole. If the
// head says that this record was synced, the file is damaged.
func (f *Folder) readPayloads(listed listedFile, visit payloadVisitor) (fileExtent, error) {
	h, err := f.readHead(listed)
	if err != nil {
		return fileExtent{}, err
	}
	file, err := os.Open(f.path(listed.name))
	if err != nil {
		return fileExtent{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return fileExtent{}, err
	}
	fileEnd := info.Size() - recordsStart
	recordsEnd, err := readRecords(io.NewSectionReader(file, recordsStart, math.MaxInt64), visit)
	switch {
	case errors.Is(err, errImpossibleChange):
		err = f.damaged(listed.name, "has a record that makes no sense at byte %d", recordsStart+recordsEnd)
	case err != nil:
	case fileEnd < h.Synced:
		err = f.damaged(listed.name, "is cut short at byte %d of %d", recordsStart+fileEnd, recordsStart+h.Synced)
	case recordsEnd < h.Synced:
		err = f.damaged(listed.name, "has a bad record at byte %d", recordsStart+recordsEnd)
	}
	return fileExtent{h, recordsEnd, fileEnd}, err
}

// readRecords visits whole records, and returns the end of the last that it finished.
func readRecords(source io.Reader, visit payloadVisitor) (end int64, err error) {
	frames := newFrameReader(source)
	for want := uint64(1); ; want++ {
		record, err := frames.next()
		if errors.Is(err, errNoRecord) {
			return end, nil
		}
		if err != nil {
			return end, err
		}
		// A record that is whole but in the wrong place has the wrong sequence number.
		sequence, n := binary.Uvarint(record)
		if sequence != want {
			return end, nil
		}
		err = visit(record[n:], frames.offset)
		if err != nil {
			return end, err
		}
		end = frames.offset
	}
}
