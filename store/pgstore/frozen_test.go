//go:build unix

package pgstore_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/testutil/frozen"
	"github.com/rollcap/rollcap/internal/testutil/pgtest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/store/pgstore"
)

func frozenOptions(c *clock) pgstore.Options {
	options := longTimeout.WithClock(c.now)
	options.Secret = frozen.Secret
	return options
}

func freeze(t *testing.T) frozen.Files {
	server, c := pgtest.Start(t), newClock(frozen.Start)
	reservations := frozen.Record(t, open(t, server.URL, frozenOptions(c)), func(now time.Time) { c.add(now.Sub(c.now())) })
	var rows []byte
	for _, table := range []string{"rollcap_meta", "rollcap_leases", "rollcap_logs", "rollcap_parts"} {
		values := server.SQL(`SELECT string_agg(quote_literal(r), E',\n' ORDER BY r) FROM ` + table + " r")
		rows = fmt.Appendf(rows, "INSERT INTO %s SELECT * FROM unnest(ARRAY[\n%s\n]::%[1]s[]);\n", table, values)
	}
	schema, err := os.ReadFile("schema.sql")
	testkit.Must(t, err)
	return frozen.Files{"schema.sql": schema, "rows.sql": rows, frozen.ReservationsFile: reservations}
}

// The functions are part of the format, so the database has the fixture's own.
func TestFrozenDatabaseOpensWhole(t *testing.T) {
	server := startServer(t)
	files := frozen.Load(t, "format1", func() frozen.Files { return freeze(t) })
	server.SQL(string(files["schema.sql"]) + string(files["rows.sql"]))
	frozen.Verify(t, open(t, server.URL, frozenOptions(newClock(frozen.End))), files)
	// The rules' leases are renewed under the same names. The only new one is for ids.
	expectSQL(t, server, "SELECT count(*) FROM rollcap_leases WHERE span <> 300e6", "2")
	expectSQL(t, server, "SELECT count(*) FROM rollcap_leases", "3")
}
