package pgstore

import "regexp"

// A statement is SQL that transactions run with arguments.
type statement struct {
	// name is the one under which a direct connection keeps it.
	name, sql string
	// forOne, if it is not nil, does the same for columns of one element, which it takes as
	// plain values. That makes a lone caller's admission a tenth faster.
	forOne *statement
}

// unnested matches an array parameter where a statement takes it apart.
var unnested = regexp.MustCompile(`(?:unnest|ANY )\((\$\d+::\w+)\[\]\)`)

// onColumns returns a statement whose arguments are columns of one length.
func onColumns(name, sql string) *statement {
	return &statement{name, sql, &statement{name: name + "_one", sql: unnested.ReplaceAllString(sql, "($1)")}}
}

// These run on any connection.
var (
	beginStatement  = &statement{name: "rollcap_begin", sql: beginSQL}
	commitStatement = &statement{name: "rollcap_commit", sql: "COMMIT"}
	setLockWait     = &statement{name: "rollcap_set_lock_wait", sql: "SELECT set_config('lock_timeout', $1, true)"}
	callPutParts    = &statement{name: "rollcap_put_parts", sql: "CALL rollcap_put_parts($1, $2, $3, $4, $5, $6, $7)"}
)

// A connection that is not direct can keep no plan of its own, so it calls the routines
// of schema.sql.
var (
	callLock     = &statement{sql: "CALL rollcap_lock($1, $2, $3, $4, $5)"}
	callAddLogs  = &statement{sql: "CALL rollcap_add_logs($1, $2, $3, $4, $5, $6)"}
	callPutLogs  = &statement{sql: "CALL rollcap_put_logs($1, $2, $3, $4, $5, $6)"}
	callDropLogs = &statement{sql: "CALL rollcap_drop_logs($1, $2)"}
)

// A direct connection runs these in place of those routines. They are written for
// the plans that [directSettings] leads to. Calling the routines for the writes alone would
// make an admission or a refund take 4 to 11% longer.
var (
	// lockLogs takes the locks of highs in the order given.
	lockLogs = onColumns("rollcap_lock", `SELECT FROM (SELECT unnest($1::bigint[]) AS high) h WHERE pg_advisory_xact_lock(high) IS NULL`)

	// readRoots must be a later statement than lockLogs, to see what the locks' last holders
	// wrote. It adds a row with no high, whose low is 1 on a read-only server and whose
	// data is the time. So a log which was swept has expired by that time.
	readRoots = onColumns("rollcap_read_roots", `
		SELECT high, low, data FROM rollcap_logs WHERE high = ANY ($1::bigint[])
		UNION ALL
		SELECT NULL, (current_setting('transaction_read_only') = 'on')::integer::bigint, timestamptz_send(clock_timestamp())
		WHERE current_setting('synchronous_commit') <> 'off' OR set_config('synchronous_commit', 'on', true) = 'on'`)

	// readWindowStarts returns the pages at the start of each log's window.
	readWindowStarts = onColumns("rollcap_read_window_starts", `
		SELECT p.high, p.low, p.height::bigint, p.id, p.leaf, p.data
		FROM (SELECT unnest($1::bigint[]) AS high, unnest($2::bigint[]) AS span) w,
		LATERAL (SELECT l AS log FROM rollcap_logs l WHERE high = w.high AND height > 0 OFFSET 0) long,
		rollcap_path(log, greatest((log).floor, (date_part('epoch', statement_timestamp()) * 1000000)::bigint - w.span)) p`)

	// readRefunds returns the leaf of each ticket that has left its root, and the pages that lead to it.
	readRefunds = onColumns("rollcap_read_refunds", `
		SELECT p.high, p.low, p.height::bigint, p.id, p.leaf, p.data
		FROM (SELECT unnest($1::bigint[]) AS high, unnest($2::bigint[]) AS ticket) t,
		LATERAL (SELECT l AS log FROM rollcap_logs l WHERE high = t.high AND height > 0 OFFSET 0) long,
		LATERAL (SELECT * FROM rollcap_parts WHERE high = t.high AND low = (log).low AND height = 0 AND id = t.ticket LIMIT 1) hold,
		LATERAL (SELECT hold.* UNION ALL SELECT * FROM rollcap_path(log, hold.leaf - 1)) p`)

	addLogs = onColumns("rollcap_add_logs", insertRootsSQL)
	putLogs = onColumns("rollcap_put_logs", insertRootsSQL+` ON CONFLICT (high, low) DO UPDATE
		SET expires = greatest(old.expires, excluded.expires), floor = excluded.floor, height = excluded.height, data = excluded.data`)
	dropLogs = onColumns("rollcap_drop_logs", `
		DELETE FROM rollcap_logs WHERE high = ANY ($1::bigint[])
		AND ((high, low) IN (SELECT unnest($1::bigint[]), unnest($2::bigint[]))) IS TRUE`)
)

const insertRootsSQL = `
	INSERT INTO rollcap_logs AS old (high, low, due, expires, floor, height, data)
	SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::bigint[]), unnest($3::bigint[]),
		unnest($4::bigint[]), unnest($5::smallint[]), unnest($6::bytea[])`

// These store a [paged.Template] with the server's time in it, if the log has the root that was
// expected: none, or $11. They return a row if they have. The clock is read after the
// statement has taken its snapshot, as in readRoots, and only tests give $4 in its place.
var (
	addStamped = &statement{name: "rollcap_add_logs_stamped", sql: `
		INSERT INTO rollcap_logs (high, low, due, expires, floor, height, data)
		SELECT $1::bigint, $2::bigint, now + $3::bigint, now + $3, 0, 0, ` + stampedRootSQL + ` FROM ` + stampSQL + `
		WHERE NOT EXISTS (SELECT FROM rollcap_logs WHERE high = $1 AND low = $2) RETURNING height`}
	putStamped = &statement{name: "rollcap_put_logs_stamped", sql: `
		UPDATE rollcap_logs SET expires = greatest(expires, now + $3::bigint), data = ` + stampedRootSQL + ` FROM ` + stampSQL + `
		WHERE high = $1::bigint AND low = $2::bigint AND data = $11::bytea RETURNING height`}
)

// stampSQL has the time and the bits for the template's blanks, or no row if the time does not fit.
const stampSQL = `(
	SELECT now, (now & 16383)::integer AS whole, ((now - $7::bigint) & 16383)::integer AS gap
	FROM (SELECT coalesce($4::bigint, rollcap_now()) AS now) clock WHERE now BETWEEN $5::bigint AND $6::bigint OFFSET 0) stamp`

// stampedRootSQL fills the blanks of the body, and adds its CRC. set_byte keeps only the low 8 bits.
const stampedRootSQL = `
	set_byte(set_byte(set_byte(set_byte($8::bytea, 1, whole | 128), 2, get_byte($8, 2) | (whole >> 7)),
		$9::integer, gap | 128), $9 + 1, get_byte($8, $9 + 1) | (gap >> 7))
	|| int4send((substring($10::varbit, (whole & 127) * 32 + 1, 32) # substring($10, (whole >> 7) * 32 + 4097, 32)
		# substring($10, (gap & 127) * 32 + 8193, 32) # substring($10, (gap >> 7) * 32 + 12289, 32))::integer)`
