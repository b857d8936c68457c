package redisstore

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// These scripts can run twice without harm, so the client may route and retry them.
var (
	editRecordsScript = redis.NewScript(readLua("editrecords.lua"))
	listRecordsScript = redis.NewScript(readLua("listrecords.lua"))
)

// EditRecords implements [store.RecordKeeper], for the server.
func (s *Store) EditRecords(ctx context.Context, edits []store.RecordEdit) (int64, error) {
	return s.ledgers.EditRecords(ctx, edits)
}

// ListRecords implements [store.RecordKeeper], for the server.
func (s *Store) ListRecords(ctx context.Context, sets []*store.RecordSet) (int64, error) {
	return s.ledgers.ListRecords(ctx, sets)
}

// RecordSecret implements [store.SharedRecordKeeper], for package policy.
func (s *Store) RecordSecret() []byte { return s.ledgers.RecordSecret() }

// recordSet returns the key of a set of records. All are in one slot, so that one script
// call can reach any of them.
func (l layout) recordSet(id remote.SetID) string {
	return l[0] + "set:" + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, uint64(id)))
}

// EditRecords implements [remote.RecordBackend].
func (b *backend) EditRecords(ctx context.Context, sets []remote.SetEdits, version uint64) (int64, error) {
	var keys []string
	args := []any{b.now(), b.grace, version}
	for _, set := range sets {
		keys = append(keys, b.layout.recordSet(set.Set))
		args = append(args, len(set.Edits))
		for _, edit := range set.Edits {
			args = append(args, edit.ID[:], edit.Life, edit.Value)
		}
	}
	var now int64
	err := b.withTimeout(ctx, func(ctx context.Context) error {
		return b.writeWithReplicas(ctx, func() (err error) {
			now, err = editRecordsScript.Run(ctx, b.client, keys, args...).Int64()
			return storeError(err)
		})
	})
	if err != nil {
		return 0, err
	}
	return now, nil
}

// writeWithReplicas makes a write in the first slot, and returns once the replicas have it.
// It makes none while that slot's primary may acknowledge no admission.
func (b *backend) writeWithReplicas(ctx context.Context, write func() error) error {
	n, err := b.owner(ctx, 0)
	if err != nil {
		return err
	}
	h := n.health.Load()
	if h == nil {
		h = n.inspect(ctx)
	}
	if h.err != nil {
		return h.errorWhileServing()
	}
	if _, err := n.replication.required(); err != nil {
		return err
	}
	if err := write(); err != nil {
		return err
	}
	// Replicas take writes in order, so those that have the probe's have this one.
	return n.probe(ctx, h)
}

// ListRecords implements [remote.RecordBackend].
func (b *backend) ListRecords(ctx context.Context, sets []remote.SetID, versions []uint64) ([]*store.RecordSet, int64, error) {
	keys, args := make([]string, len(sets)), make([]any, len(sets))
	for i, id := range sets {
		keys[i], args[i] = b.layout.recordSet(id), versions[i]
	}
	var lists []any
	err := b.withTimeout(ctx, func(ctx context.Context) (err error) {
		lists, err = listRecordsScript.Run(ctx, b.client, keys, args...).Slice()
		return storeError(err)
	})
	if err != nil {
		return nil, 0, err
	}
	if len(lists) == 0 || len(textsOf(lists[0])) != 2 {
		return nil, 0, errShortReply
	}
	now := b.now()
	if now == store.Clock {
		clock := textsOf(lists[0])
		now = number(clock[0])*1e6 + number(clock[1])
	}
	changed := make([]*store.RecordSet, len(sets))
	for _, list := range lists[1:] {
		texts := textsOf(list)
		if len(texts) == 0 || number(texts[0]) < 1 || number(texts[0]) > int64(len(sets)) {
			return nil, 0, errShortReply
		}
		changed[number(texts[0])-1] = parseRecordSet(texts[1:])
	}
	return changed, now, nil
}

// textsOf returns the strings in a list that a script has returned.
func textsOf(reply any) []string {
	items, _ := reply.([]any)
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i], _ = item.(string)
	}
	return texts
}

// parseRecordSet takes a hash's fields and values, in turn. It passes over what no instance
// can have written.
func parseRecordSet(stored []string) *store.RecordSet {
	set := &store.RecordSet{}
	for ; len(stored) >= 2; stored = stored[2:] {
		field, value := stored[0], []byte(stored[1])
		switch {
		case field == "version":
			set.Version, _ = strconv.ParseUint(stored[1], 10, 64)
		case len(field) == len(store.RecordID{}) && len(value) >= 16:
			at, expires := binary.BigEndian.Uint64(value), binary.BigEndian.Uint64(value[8:])
			set.Records = append(set.Records, store.Record{ID: store.RecordID([]byte(field)), Value: value[16:], At: int64(at), Expires: int64(expires)})
		}
	}
	return set
}
