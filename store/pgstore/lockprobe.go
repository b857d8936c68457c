package pgstore

import (
	"context"
	"fmt"

	"github.com/rollcap/rollcap/store/pgstore/internal/paged"
)

// holdersSQL names the holder of each of some advisory locks. A transaction on the
// logs is named by its id, which the next one on its connection does not share. Any other
// holder is named by its process, since it may keep the lock through many transactions.
const holdersSQL = `
	WITH held AS (
		SELECT * FROM pg_locks WHERE granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
	), advisory AS (
		SELECT (classid::bigint << 32) | objid::bigint AS high, pid, virtualtransaction FROM held WHERE locktype = 'advisory' AND objsubid = 1
	)
	SELECT high, min(CASE WHEN virtualtransaction IN (SELECT virtualtransaction FROM held WHERE relation = 'rollcap_logs'::regclass)
		THEN virtualtransaction ELSE concat('process ', pid) END)
	FROM advisory WHERE high = ANY (%s::bigint[]) GROUP BY high`

// lockHolders says who has the advisory locks of some logs, by each log's high. It
// takes none of them.
func (db *database) lockHolders(ctx context.Context, logs []logID) (map[int64]string, error) {
	var highs array
	for _, log := range logs {
		highs.addNumber(log.high)
	}
	rows, err := db.execRepeatable(ctx, fmt.Sprintf(holdersSQL, literals(highs)))
	holders := make(map[int64]string, len(rows))
	for _, r := range rows {
		holders[r.number(0)] = string(r[1])
	}
	return holders, err
}

// A rowID identifies a log's root or, if part is not zero, one of its parts.
type rowID struct {
	log  logID
	part paged.Key
}

// lockedRowsSQL tries to lock each row, and undoes that at once. Only an insert can
// show that someone else's insert is pending. The rows come in settings, because
// pg_stat_statements would keep each spelling of the DO statement apart.
const lockedRowsSQL = `SELECT WHERE num_nulls(set_config('lock_timeout', '1', true), set_config('enable_seqscan', 'off', true),
	set_config('rollcap.highs', %s, true), set_config('rollcap.lows', %s, true),
	set_config('rollcap.heights', %s, true), set_config('rollcap.ids', %s, true)) > 0;
DO $$
DECLARE
	r record;
	locked text := '';
BEGIN
	FOR r IN SELECT * FROM unnest(current_setting('rollcap.highs')::bigint[], current_setting('rollcap.lows')::bigint[],
		current_setting('rollcap.heights')::smallint[], current_setting('rollcap.ids')::bigint[]) WITH ORDINALITY t (high, low, height, id, place)
	LOOP
		BEGIN
			IF r.height = 0 AND r.id = 0 THEN
				PERFORM FROM rollcap_logs WHERE high = r.high AND low = r.low FOR UPDATE NOWAIT;
				IF NOT FOUND THEN
					INSERT INTO rollcap_logs (high, low, due, expires, floor, height, data)
					VALUES (r.high, r.low, 0, 0, 0, 0, '') ON CONFLICT DO NOTHING;
				END IF;
			ELSE
				PERFORM FROM rollcap_parts WHERE high = r.high AND low = r.low AND height = r.height AND id = r.id FOR UPDATE NOWAIT;
				IF NOT FOUND THEN
					INSERT INTO rollcap_parts (high, low, height, id, leaf, due, data)
					VALUES (r.high, r.low, r.height, r.id, 0, 0, '') ON CONFLICT DO NOTHING;
				END IF;
			END IF;
			RAISE transaction_rollback;
		EXCEPTION
			WHEN lock_not_available THEN locked := concat(locked, r.place - 1, ' ');
			WHEN transaction_rollback THEN NULL;
		END;
	END LOOP;
	PERFORM set_config('rollcap.locked', locked, true);
END $$;
SELECT current_setting('rollcap.locked')`

// lockedRows returns those of the rows that cannot be written now. It changes nothing.
func (db *database) lockedRows(ctx context.Context, rows []rowID) (locked []rowID, err error) {
	var logs idArrays
	var heights, ids array
	for _, row := range rows {
		logs.addID(row.log)
		heights.addNumber(int64(row.part.Height))
		ids.addNumber(row.part.ID)
	}
	answer, err := db.execRepeatable(ctx, fmt.Sprintf(lockedRowsSQL, literals(logs.highs), literals(logs.lows), literals(heights), literals(ids)))
	if err != nil {
		return nil, err
	}
	places := words(answer[0][0])
	for len(places) > 0 {
		locked = append(locked, rows[places.nextNumber()])
	}
	return locked, nil
}
