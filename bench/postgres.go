package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/store/pgstore"
)

// A postgresBackend is a server with PostgreSQL's default durability, which syncs
// every commit, and a store on it.
type postgresBackend struct {
	backend
	server *pgtest.Server
	// limiters counts the upserts opened, so that each has keys of its own.
	limiters int
}

// startPostgres starts a server. Its peers are the upsert, on pools of several sizes.
func startPostgres(s *testbed) *postgresBackend {
	server := pgtest.Start(s, "max_connections=200")
	server.SQL("CREATE TABLE counters (key text PRIMARY KEY, ends timestamptz NOT NULL, count integer NOT NULL) WITH (fillfactor = 70)")
	store := must(pgstore.Open(ctx, server.URL, pgstore.Options{Timeout: time.Minute}))
	s.Cleanup(func() { store.Close() })
	p := &postgresBackend{server: server, backend: backend{store: store, flag: server.URL,
		cpu:        func() time.Duration { return familyCPU(server.PID()) },
		clearPeers: func() { server.SQL("TRUNCATE counters") },
	}}
	for _, size := range []int{8, 24, 64} {
		pool := must(pgxpool.New(ctx, fmt.Sprint(server.URL, "&pool_max_conns=", size)))
		// Close would wait for a caller that has failed.
		s.Cleanup(pool.Reset)
		p.peers = append(p.peers, storePeer{"upsert", true, func(rules ...rollcap.Rule) judge { return p.upsert(pool, rules) }})
	}
	return p
}

func comparePostgres() {
	s := newTestbed()
	defer s.close()
	p := startPostgres(s)
	fmt.Printf("PostgreSQL %s\n\n", p.server.SQL("SHOW server_version"))

	printHeader("Load", "rollcap calls/s", "Upsert calls/s", "Ratio", "rollcap allowed", "Upsert allowed", "rollcap server µs", "Upsert server µs")
	const highLimit = 1_000_000
	users, games := spread{keys: loadKeys}.stream(), spread{keys: loadKeys / 100}.stream()
	for _, load := range []postgresLoad{
		{name: "64 callers", callers: manyCallers, limit: highLimit, keys: []stream{users}},
		{name: "64 callers, user and game", callers: manyCallers, limit: highLimit, keys: []stream{users, games}},
		{name: "64 callers, refused", callers: manyCallers, limit: 1, keys: []stream{distinct(1000)}},
		{name: "1 caller", callers: 1, limit: highLimit, keys: []stream{users}},
		// These are far more keys than an instance remembers.
		{name: "1 caller, returning keys", callers: 1, limit: highLimit, keys: []stream{distinct(scaled(30_000))}, prefilled: true},
		{name: "1 caller, refused", callers: 1, limit: 1, keys: []stream{distinct(100)}},
	} {
		if selected(load.name) {
			p.compare(load)
		}
	}
	if selected("bytes") {
		fmt.Println()
		p.measureBytes()
	}
	if selected("long log") {
		fmt.Println()
		p.compareLongLog()
	}
}

// measureBytes reports the size of the logs' table and indexes as traffic leaves
// them, with their free space and dead rows.
func (p *postgresBackend) measureBytes() {
	printHeader("Keys", "Entries each", "Bytes a key")
	for _, size := range []struct{ keys, entries int }{{scaled(loadKeys), 3}, {scaled(2000), 100}} {
		p.server.SQL("TRUNCATE rollcap_logs")
		s := shape{keys: []stream{distinct(size.keys)}}
		l := p.open("bytes", rollcap.Rule{Limit: size.entries, Window: time.Hour})
		s.workload("", judgeOf(l)).makeCalls(fillCallers, size.keys*size.entries)
		l.Close()
		printRow(fmt.Sprint(size.keys), fmt.Sprint(size.entries), p.server.SQL(fmt.Sprint("SELECT pg_total_relation_size('rollcap_logs') / ", size.keys)))
	}
}

// A postgresLoad has one rule, of so many an hour, for each stream of keys.
type postgresLoad struct {
	name           string
	callers, limit int
	keys           []stream
	prefilled      bool
}

func (p *postgresBackend) compare(load postgresLoad) {
	s := shape{name: load.name, keys: load.keys, prefilled: load.prefilled}
	for i := range load.keys {
		s.rules = append(s.rules, rollcap.Rule{Name: fmt.Sprint("rule", i), Limit: load.limit, Window: time.Hour})
	}
	b := p.backend
	if load.callers == 1 {
		b.peers = b.peers[:1]
	}
	_, rates := s.onStore(b, load.callers, b.cpu)
	own, peer := rates[0], rates[fastestPeer(rates)]
	printRow(load.name, fixed(own.perSecond, 0), fixed(peer.perSecond, 0), fixed(own.perSecond/peer.perSecond, 2),
		fixed(100*own.allowed, 0)+"%", fixed(100*peer.allowed, 0)+"%", fixed(own.cpuMicros, 1), fixed(peer.cpuMicros, 1))
}

// upsert is a fixed window in one prepared statement. It leaves a full counter
// unchanged. With several rules it charges each apart, under the highest limit,
// which is less than rollcap does.
func (p *postgresBackend) upsert(pool *pgxpool.Pool, rules []rollcap.Rule) judge {
	p.limiters++
	var rows, prefixes []string
	var limit int
	for i, r := range rules {
		rows = append(rows, fmt.Sprintf("($%d, now() + '%d milliseconds', 1)", i+1, r.Window.Milliseconds()))
		prefixes = append(prefixes, fmt.Sprintf("%d:%d:", p.limiters, i))
		limit = max(limit, r.Limit)
	}
	sql := fmt.Sprintf(`INSERT INTO counters AS c VALUES %s ON CONFLICT (key) DO UPDATE SET
		count = CASE WHEN c.ends <= now() THEN 1 ELSE c.count + 1 END, ends = CASE WHEN c.ends <= now() THEN excluded.ends ELSE c.ends END
		WHERE c.ends <= now() OR c.count < %d RETURNING count`, strings.Join(rows, ", "), limit)
	return func(keys ...string) decision {
		args := make([]any, len(keys))
		for i, key := range keys {
			args[i] = prefixes[i] + key
		}
		return decision{must(pool.Exec(ctx, sql, args...)).RowsAffected() == int64(len(keys)), noWait}
	}
}
