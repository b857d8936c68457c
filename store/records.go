package store

import "context"

// A RecordKeeper is a [Store] that keeps small records with an expiry, apart from its
// logs. The server keeps in them what operators set. The interface is optional.
//
// Records are grouped in sets, which are read whole, so a set should have no more than a
// few hundred. Both methods return the time of their step, by the clock that stamps the
// store's entries.
type RecordKeeper interface {
	// EditRecords makes the edits in one step. They then survive whatever an admission does.
	EditRecords(ctx context.Context, edits []RecordEdit) (now int64, err error)
	// ListRecords brings the caller's copies of some sets up to date, in one step. A set
	// that has not been edited costs the same whatever its size. After an error, the
	// copies are as they were.
	ListRecords(ctx context.Context, sets []*RecordSet) (now int64, err error)
}

// A SharedRecordKeeper is a [RecordKeeper] that several processes use at once. Package policy
// applies the overrides and resets that a server has put in one.
type SharedRecordKeeper interface {
	RecordKeeper
	// RecordSecret returns the secret that the store was opened with, if any. Whoever writes a
	// record seals its value under that.
	RecordSecret() []byte
}

// A RecordID names a record within its set.
type RecordID [16]byte

// A RecordEdit puts or deletes a record. No call names a record twice.
type RecordEdit struct {
	Set string
	ID  RecordID
	// Value is stored as it is, so it must not show key text.
	Value []byte
	// Life is the time until the record expires. 0 deletes the record.
	Life int64
}

// A Record is a value that was put at At, and is kept until Expires.
type Record struct {
	ID          RecordID
	Value       []byte
	At, Expires int64
}

// A RecordSet is a copy of a set. A new one needs only its name.
type RecordSet struct {
	Name string
	// Version tells the store what the copy has. It changes with every edit of the set,
	// and if the store loses its data, but need not when a record expires.
	Version uint64
	// Records are those that were live when the version was read, in no order. The store
	// replaces the slice and never writes into it. Nor may the caller.
	Records []Record
}
