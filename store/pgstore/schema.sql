-- Format 1. Times are Unix microseconds by the server's clock.
--
-- The statements are routines so that the server keeps their plans, whatever a
-- pooler does with prepared statements. Sequential scans are off because a plan
-- made while a table is empty lasts until the table is next analyzed. JIT is off
-- because the planner overrates these queries, and would compile them on every call.

CREATE TABLE rollcap_meta (
    format integer NOT NULL,
    secret text NOT NULL -- a fingerprint
);

CREATE TABLE rollcap_leases (
    rule uuid,
    span bigint,
    expires bigint NOT NULL,
    PRIMARY KEY (rule, span)
);

-- High and low are the halves of a log's digest, since integers are the cheapest
-- to parse and compare. High is also the key of the log's lock, which is advisory:
-- it needs no row, and taking it writes nothing.
--
-- A decision changes no indexed column, so its update can stay on the heap page.
-- Only the sweeper moves due, the time at which it will look at the row again.
CREATE TABLE rollcap_logs (
    high bigint,
    low bigint,
    due bigint NOT NULL,
    expires bigint NOT NULL,
    floor bigint NOT NULL,
    height smallint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (high, low)
) WITH (fillfactor = 70, toast_tuple_target = 8160, vacuum_truncate = false);
ALTER TABLE rollcap_logs ALTER data SET STORAGE EXTERNAL;
CREATE INDEX ON rollcap_logs (due);

-- The pages of long logs and, at height 0, the leaf of each ticket in them.
CREATE TABLE rollcap_parts (
    high bigint,
    low bigint,
    id bigint,
    leaf bigint NOT NULL,
    due bigint NOT NULL,
    height smallint,
    data bytea NOT NULL,
    PRIMARY KEY (high, low, height, id)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);
ALTER TABLE rollcap_parts ALTER data SET STORAGE EXTERNAL;
CREATE INDEX ON rollcap_parts (due);

CREATE FUNCTION rollcap_now() RETURNS bigint LANGUAGE sql
AS $$ SELECT (extract(epoch FROM clock_timestamp()) * 1000000)::bigint $$;

-- The pages that lead to the first leaf above an id.
CREATE FUNCTION rollcap_path(log rollcap_logs, above bigint)
RETURNS SETOF rollcap_parts LANGUAGE sql STABLE AS $$
    SELECT p.* FROM generate_series(1, log.height) h, LATERAL (
        SELECT * FROM rollcap_parts WHERE high = log.high AND low = log.low AND height = h AND id > above ORDER BY id LIMIT 1
    ) p
$$;

-- Takes the locks of highs in the order given, and returns the roots of the logs
-- that have them. To save round trips it adds the pages at the start of each window,
-- and those with the tickets to refund. Roots and parts are lists of words.
CREATE PROCEDURE rollcap_lock(timeout text, highs bigint[], windows bigint[], refunds bigint[], tickets bigint[],
    INOUT now bigint = NULL, INOUT pid integer = NULL, INOUT roots text = NULL, INOUT parts text = NULL)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    long rollcap_logs[];
    ignored text;
BEGIN
    IF current_setting('transaction_read_only') = 'on' THEN
        RAISE read_only_sql_transaction USING MESSAGE = 'the server is read-only: connect to the primary';
    END IF;
    IF current_setting('synchronous_commit') = 'off' THEN
        ignored := set_config('synchronous_commit', 'on', true);
    END IF;
    ignored := set_config('lock_timeout', timeout, true);
    ignored := set_config('idle_in_transaction_session_timeout', timeout, true);

    PERFORM pg_advisory_xact_lock(unnest(highs));
    SELECT string_agg(concat_ws(' ', high, low, encode(data, 'hex')), ' '), array_agg(l) FILTER (WHERE height > 0)
    INTO roots, long FROM rollcap_logs l WHERE high = ANY (highs);
    -- The clock comes after the roots, so that a log which was swept has expired by it.
    now := rollcap_now();
    pid := pg_backend_pid();

    IF long IS NOT NULL THEN
        SELECT string_agg(concat_ws(' ', p.high, p.low, p.height, p.id, p.leaf, encode(p.data, 'hex')), ' ')
        INTO parts FROM unnest(long) l, LATERAL (
            SELECT * FROM rollcap_path(l, greatest(l.floor, now - windows[array_position(highs, l.high)]))
            UNION ALL
            SELECT found.* FROM unnest(refunds, tickets) t (high, ticket),
            LATERAL (SELECT * FROM rollcap_parts WHERE high = l.high AND low = l.low AND height = 0 AND id = t.ticket LIMIT 1) hold,
            LATERAL (SELECT hold.* UNION ALL SELECT * FROM rollcap_path(l, hold.leaf - 1)) found
            WHERE t.high = l.high
        ) p;
    END IF;
END $$;

CREATE FUNCTION rollcap_get_pages(highs bigint[], lows bigint[], heights smallint[], ids bigint[])
RETURNS SETOF text LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    FOR i IN 1 .. cardinality(ids) LOOP
        RETURN NEXT (SELECT encode(data, 'hex') FROM rollcap_parts WHERE high = highs[i] AND low = lows[i] AND height = heights[i] AND id = ids[i]);
    END LOOP;
END $$;

-- For logs that had no row when they were locked, and so have none now.
CREATE PROCEDURE rollcap_add_logs(highs bigint[], lows bigint[], expiries bigint[], floors bigint[], heights smallint[], datas text[])
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO rollcap_logs (high, low, due, expires, floor, height, data)
    SELECT unnest(highs), unnest(lows), unnest(expiries), unnest(expiries), unnest(floors), unnest(heights), decode(unnest(datas), 'hex');
END $$;

-- For logs that had a row, which the sweeper may have taken since.
CREATE PROCEDURE rollcap_put_logs(highs bigint[], lows bigint[], expiries bigint[], floors bigint[], heights smallint[], datas text[])
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO rollcap_logs AS old (high, low, due, expires, floor, height, data)
    SELECT unnest(highs), unnest(lows), unnest(expiries), unnest(expiries), unnest(floors), unnest(heights), decode(unnest(datas), 'hex')
    ON CONFLICT (high, low) DO UPDATE
    SET expires = greatest(old.expires, excluded.expires), floor = excluded.floor, height = excluded.height, data = excluded.data;
END $$;

CREATE PROCEDURE rollcap_put_parts(highs bigint[], lows bigint[], heights smallint[], ids bigint[], leaves bigint[], dues bigint[], datas text[])
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    INSERT INTO rollcap_parts (high, low, height, id, leaf, due, data)
    SELECT unnest(highs), unnest(lows), unnest(heights), unnest(ids), unnest(leaves), unnest(dues), decode(unnest(datas), 'hex')
    ON CONFLICT (high, low, height, id) DO UPDATE SET leaf = excluded.leaf, due = excluded.due, data = excluded.data;
END $$;

CREATE PROCEDURE rollcap_drop_logs(highs bigint[], lows bigint[])
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    DELETE FROM rollcap_logs WHERE high = ANY (highs) AND (high, low) IN (SELECT unnest(highs), unnest(lows));
END $$;

-- Looks at up to step logs and step parts that are due, and reports whether more
-- may be. It waits for no lock, so it can be in no deadlock.
CREATE FUNCTION rollcap_sweep(now bigint, step integer)
RETURNS boolean LANGUAGE plpgsql
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    r record;
    gone boolean;
    logs integer := 0;
    locks integer := 0;
    parts integer := 0;
    soon CONSTANT bigint := now + 1000000;
    max_locks CONSTANT integer := 64;
BEGIN
    FOR r IN SELECT ctid, high, expires, height FROM rollcap_logs WHERE due <= now ORDER BY due LIMIT step FOR UPDATE SKIP LOCKED LOOP
        logs := logs + 1;
        gone := r.expires <= now;
        -- A call that has read a root must still find its pages.
        IF gone AND r.height > 0 THEN
            locks := locks + 1;
            gone := pg_try_advisory_xact_lock(r.high);
        END IF;
        IF gone THEN
            DELETE FROM rollcap_logs WHERE ctid = r.ctid;
        ELSE
            UPDATE rollcap_logs SET due = greatest(expires, soon) WHERE ctid = r.ctid;
        END IF;
        EXIT WHEN locks = max_locks;
    END LOOP;

    FOR r IN
        SELECT ctid, (SELECT expires FROM rollcap_logs l WHERE l.high = p.high AND l.low = p.low AND l.height > 0 AND l.floor < p.leaf) AS used_until
        FROM rollcap_parts p WHERE due <= now ORDER BY due LIMIT step FOR UPDATE SKIP LOCKED
    LOOP
        parts := parts + 1;
        IF r.used_until IS NULL THEN
            DELETE FROM rollcap_parts WHERE ctid = r.ctid;
        ELSE
            UPDATE rollcap_parts SET due = greatest(r.used_until, soon) WHERE ctid = r.ctid;
        END IF;
    END LOOP;

    DELETE FROM rollcap_leases WHERE ctid = ANY (ARRAY(
        SELECT ctid FROM rollcap_leases WHERE expires <= now LIMIT step FOR UPDATE SKIP LOCKED));
    RETURN logs = step OR parts = step OR locks = max_locks;
END $$;
