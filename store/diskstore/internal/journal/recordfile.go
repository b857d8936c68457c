package journal

import (
	"errors"
	"io/fs"
	"os"
)

// recordFile has what a store keeps as a store.RecordKeeper. It is laid out as a journal is,
// but the manifest does not list it, and it exists only once something has been kept.
var recordFile = listedFile{name: "records"}

// ReadRecordFile passes each payload in the record file to decode, in order. decode reports
// whether it makes sense. The stamp is zero if there is no file.
func (f *Folder) ReadRecordFile(decode func(payload []byte) bool) (Stamp, error) {
	_, err := os.Stat(f.path(recordFile.name))
	if errors.Is(err, fs.ErrNotExist) {
		return Stamp{}, nil
	}
	read, err := f.readPayloads(recordFile, func(payload []byte, _ int64) error {
		if !decode(payload) {
			return errImpossibleChange
		}
		return nil
	})
	return read.head.Stamp, err
}

// ReplaceRecordFile writes a record file that has just these payloads, and opens it for
// [Writer.CommitPayload].
func (f *Folder) ReplaceRecordFile(payloads [][]byte, stamp Stamp) (*Writer, error) {
	w := &Writer{}
	err := f.writeAtomically(recordFile.name, func(draft *os.File) error {
		w.file = draft
		for _, payload := range payloads {
			if err := w.Append(&Record{data: payload}); err != nil {
				return err
			}
		}
		w.synced = w.Size()
		return seal(draft, head{Synced: w.synced, Stamp: stamp})
	})
	if err != nil {
		return nil, err
	}
	w.file, err = os.OpenFile(f.path(recordFile.name), os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	return w, nil
}

// CommitPayload appends a payload and syncs it.
func (w *Writer) CommitPayload(payload []byte, stamp Stamp) error {
	if bytes := int64(len(payload)); !w.Fits(bytes) {
		_ = w.Extend(bytes) // the zeros only make syncs quicker, and the payload may fit without them
	}
	if err := w.Append(&Record{data: payload}); err != nil {
		return err
	}
	return w.Sync(stamp)
}
