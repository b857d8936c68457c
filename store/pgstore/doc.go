// Package pgstore keeps a limiter's logs in PostgreSQL, where any number of
// processes can share them. [Open] connects to a URL, and [New] uses the
// application's own pool.
//
// An admission is acknowledged once it is committed. Concurrent calls share a
// transaction, and time is the server's. The store creates its own tables, and
// works behind PgBouncer in transaction mode.
//
// To read the code, start at backend.go. It gathers calls into a transaction, which
// locks and reads their logs (read.go), judges and changes them in Go (apply.go
// and decide.go) and writes them back (commit.go). A lone call may take a shorter way
// (lone.go). The tables are in schema.sql, and the SQL of a transaction is in statements.go.
package pgstore
