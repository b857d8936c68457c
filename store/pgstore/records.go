package pgstore

import (
	"context"
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// Records are rows of rollcap_parts, so they need no table or grant of their own, and the
// sweeper removes them when they are due. High is the digest of their set.
const (
	// A record has its id in low and id, and its time in leaf.
	recordHeight = -2
	// A set has one more row, whose leaf is its version.
	versionHeight = -3
)

// EditRecords implements [store.RecordKeeper], for the server.
func (s *Store) EditRecords(ctx context.Context, edits []store.RecordEdit) (int64, error) {
	return s.remote.EditRecords(ctx, edits)
}

// ListRecords implements [store.RecordKeeper], for the server.
func (s *Store) ListRecords(ctx context.Context, sets []*store.RecordSet) (int64, error) {
	return s.remote.ListRecords(ctx, sets)
}

// RecordSecret implements [store.SharedRecordKeeper], for package policy.
func (s *Store) RecordSecret() []byte { return s.remote.RecordSecret() }

// editRecordsSQL first writes the sets' versions, whose rows then keep other edits of those
// sets waiting. A version outlasts its records by an hour. A record that is deleted is given
// no life, and left for the sweeper.
const editRecordsSQL = `
	SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';
	INSERT INTO rollcap_parts AS old (high, low, height, id, leaf, due, data)
	SELECT high, 0, %[2]d, 0, %[4]d, %[1]s + life + 3600000000, '' FROM unnest(%[5]s::bigint[], %[6]s::bigint[]) s (high, life)
	ON CONFLICT (high, low, height, id) DO UPDATE SET leaf = excluded.leaf, due = greatest(old.due, excluded.due);
	WITH clock AS MATERIALIZED (SELECT %[1]s AS now),
	put AS (INSERT INTO rollcap_parts (high, low, height, id, leaf, due, data)
		SELECT high, low, %[3]d, id, now, now + life, decode(value, 'hex')
		FROM clock, unnest(%[7]s::bigint[], %[8]s::bigint[], %[9]s::bigint[], %[10]s::bigint[], %[11]s::text[]) r (high, low, id, life, value)
		ON CONFLICT (high, low, height, id) DO UPDATE SET leaf = excluded.leaf, due = excluded.due, data = excluded.data)
	SELECT now FROM clock;`

// EditRecords implements [remote.RecordBackend].
func (b *backend) EditRecords(ctx context.Context, sets []remote.SetEdits, version uint64) (int64, error) {
	var setHighs, setLives, highs, lows, ids, lives, values array
	for _, set := range sets {
		var longest int64
		for _, edit := range set.Edits {
			highs.addNumber(int64(set.Set))
			lows.addNumber(int64(binary.BigEndian.Uint64(edit.ID[:])))
			ids.addNumber(int64(binary.BigEndian.Uint64(edit.ID[8:])))
			lives.addNumber(edit.Life)
			values.addBytes(edit.Value)
			longest = max(longest, edit.Life)
		}
		setHighs.addNumber(int64(set.Set))
		setLives.addNumber(longest)
	}
	sql := fmt.Sprintf(editRecordsSQL, b.nowSQL(), versionHeight, recordHeight, version, literals(setHighs), literals(setLives),
		literals(highs), literals(lows), literals(ids), literals(lives), literals(values))

	ctx, cancel := context.WithTimeout(ctx, b.db.timeout)
	defer cancel()
	s, rows, err := b.db.openSession(ctx, beginSQL+"SET LOCAL lock_timeout = "+timeoutLiteral(b.db.timeout)+";"+sql+"COMMIT")
	if err != nil {
		return 0, err
	}
	s.end(ctx)
	return rows[len(rows)-1].number(0), nil
}

// listRecordsSQL gives each set that has changed a row for each record, or one with nulls. The
// time comes last, so that it is no earlier than any record's.
const listRecordsSQL = `
	SET LOCAL enable_seqscan = off; SET LOCAL jit = off;
	WITH sets AS MATERIALIZED (
		SELECT *, coalesce((SELECT leaf FROM rollcap_parts WHERE high = s.high AND low = 0 AND height = %[2]d AND id = 0), 0) AS version
		FROM unnest(%[4]s::bigint[], %[5]s::bigint[]) WITH ORDINALITY s (high, known, place))
	SELECT place, version, r.low, r.id, r.leaf, r.due, encode(r.data, 'hex') FROM sets LEFT JOIN LATERAL (
		SELECT * FROM rollcap_parts WHERE high = sets.high AND height = %[3]d OFFSET 0) r ON true
	WHERE version <> known;
	SELECT %[1]s`

// ListRecords implements [remote.RecordBackend].
func (b *backend) ListRecords(ctx context.Context, sets []remote.SetID, versions []uint64) ([]*store.RecordSet, int64, error) {
	var highs, known array
	for i, id := range sets {
		highs.addNumber(int64(id))
		known.addNumber(int64(versions[i]))
	}
	ctx, cancel := context.WithTimeout(ctx, b.db.timeout)
	defer cancel()
	rows, err := b.db.execRepeatable(ctx, fmt.Sprintf(listRecordsSQL, b.nowSQL(), versionHeight, recordHeight, literals(highs), literals(known)))
	if err != nil {
		return nil, 0, err
	}
	changed := make([]*store.RecordSet, len(sets))
	for _, r := range rows[:len(rows)-1] {
		i := r.number(0) - 1
		if changed[i] == nil {
			changed[i] = &store.RecordSet{Version: uint64(r.number(1))}
		}
		if r[2] == nil {
			continue
		}
		record := store.Record{Value: unhex(r[6]), At: r.number(4), Expires: r.number(5)}
		binary.BigEndian.PutUint64(record.ID[:], uint64(r.number(2)))
		binary.BigEndian.PutUint64(record.ID[8:], uint64(r.number(3)))
		changed[i].Records = append(changed[i].Records, record)
	}
	return changed, rows[len(rows)-1].number(0), nil
}

// nowSQL returns an expression for the store's time.
func (b *backend) nowSQL() string {
	if b.clock == nil {
		return "rollcap_now()"
	}
	return strconv.FormatInt(b.clock().UnixMicro(), 10) + "::bigint"
}
