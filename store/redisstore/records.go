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
	editRecordsSource, listRecordsSource = readLua("editrecords.lua"), readLua("listrecords.lua")
	editRecordsScript, listRecordsScript = redis.NewScript(editRecordsSource), redis.NewScript(listRecordsSource)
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
	var now int64
	err := b.withTimeout(ctx, func(ctx context.Context) error {
		return b.writeWithReplicas(ctx, func() (err error) {
			keys, args := b.encodeEdits(sets, b.now(), version)
			now, err = editRecordsScript.Run(ctx, b.client, keys, args...).Int64()
			if redis.IsTryAgainError(err) {
				now, err = b.editApart(ctx, sets, version)
			}
			return storeError(err)
		})
	})
	if err != nil {
		return 0, err
	}
	return now, nil
}

func (b *backend) encodeEdits(sets []remote.SetEdits, now int64, version uint64) (keys []string, args []any) {
	args = []any{now, b.grace, version}
	for _, set := range sets {
		keys = append(keys, b.layout.recordSet(set.Set))
		args = append(args, len(set.Edits))
		for _, edit := range set.Edits {
			args = append(args, edit.ID[:], edit.Life, edit.Value)
		}
	}
	return keys, args
}

// editApart edits the sets one by one, as a moving slot requires, and stamps them all with one
// time. They get their version only after that, so a reader who has it has missed no edit.
func (b *backend) editApart(ctx context.Context, sets []remote.SetEdits, version uint64) (int64, error) {
	interim := version ^ 2 // any other odd number, since 0 stands for a missing set
	keys, args := b.encodeEdits(sets[:1], b.now(), interim)
	now, err := editRecordsScript.Run(ctx, b.client, keys, args...).Int64()
	if err != nil {
		return 0, err
	}
	edits, versions := b.client.Pipeline(), b.client.Pipeline()
	for i, set := range sets {
		if i > 0 {
			keys, args = b.encodeEdits(sets[i:i+1], now, interim)
			edits.Eval(ctx, editRecordsSource, keys, args...)
		}
		keys, args = b.encodeEdits([]remote.SetEdits{{Set: set.Set}}, now, version)
		versions.Eval(ctx, editRecordsSource, keys, args...)
	}
	_, err = edits.Exec(ctx)
	if err == nil {
		_, err = versions.Exec(ctx)
	}
	return now, err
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
	changed := make([]*store.RecordSet, len(sets))
	var now int64
	err := b.withTimeout(ctx, func(ctx context.Context) (err error) {
		reply := listRecordsScript.Run(ctx, b.client, keys, args...)
		if !redis.IsTryAgainError(reply.Err()) {
			now, err = readLists(reply, changed)
			return err
		}
		// A moving slot gives its sets only one by one.
		pipe, replies := b.client.Pipeline(), make([]*redis.Cmd, len(keys))
		for i := range keys {
			replies[i] = pipe.Eval(ctx, listRecordsSource, keys[i:i+1], args[i])
		}
		_, _ = pipe.Exec(ctx) // each reply has its error
		for i := 0; i < len(keys) && err == nil; i++ {
			now, err = readLists(replies[i], changed[i:i+1])
		}
		return err
	})
	if err != nil {
		return nil, 0, err
	}
	if b.now() != store.Clock {
		now = b.now()
	}
	return changed, now, nil
}

// readLists puts the sets of a reply in their places, and returns the server's time.
func readLists(reply *redis.Cmd, changed []*store.RecordSet) (now int64, err error) {
	lists, err := reply.Slice()
	if err != nil {
		return 0, storeError(err)
	}
	if len(lists) == 0 || len(textsOf(lists[0])) != 2 {
		return 0, errShortReply
	}
	for _, list := range lists[1:] {
		texts := textsOf(list)
		if len(texts) == 0 || number(texts[0]) < 1 || number(texts[0]) > int64(len(changed)) {
			return 0, errShortReply
		}
		changed[number(texts[0])-1] = parseRecordSet(texts[1:])
	}
	clock := textsOf(lists[0])
	return number(clock[0])*1e6 + number(clock[1]), nil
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
