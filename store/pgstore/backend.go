package pgstore

import (
	"context"
	"fmt"
	"time"

	"github.com/rollcap/rollcap/internal/batch"
	"github.com/rollcap/rollcap/internal/digest"
	"github.com/rollcap/rollcap/internal/remote"
)

// maxLogs bounds a transaction's locks. By default the server's lock table has room
// for 64 of them for each connection that it allows.
const maxLogs = 128

// A backend implements [remote.Backend].
type backend struct {
	db    *database
	clock func() time.Time
	queue *batch.Queue[*remote.Request]
}

type job = batch.Job[*remote.Request]

func newBackend(db *database, clock func() time.Time, punctual bool) *backend {
	b := &backend{db: db, clock: clock}
	// A transaction costs the server as much as twenty logs, so only a full one is
	// worth running beside another.
	b.queue = batch.New(batch.Config[*remote.Request]{Flush: b.flush, Timeout: db.timeout, SpareLanes: 2, MaxWeight: maxLogs, Punctual: punctual})
	return b
}

func (b *backend) Do(ctx context.Context, request *remote.Request) error {
	return b.queue.Do(ctx, request, len(request.Logs))
}

// flush does the jobs in one transaction. Its COMMIT is sent once and never again,
// so a write whose reply is lost counts once or not at all.
func (b *backend) flush(ctx context.Context, jobs []*job) error {
	tx, err := lock(ctx, b.db, jobs)
	if err != nil {
		return err
	}
	defer tx.end()
	if b.clock != nil {
		tx.now = b.clock().UnixMicro()
	}
	for i, job := range jobs {
		for tx.examine(job.Item); tx.lacksPages(job.Item); tx.examine(job.Item) {
			// The same round trip can serve the jobs behind.
			for _, later := range jobs[i+1:] {
				tx.examine(later.Item)
			}
			if err := tx.fetchPages(ctx); err != nil {
				return err
			}
		}
		job.Err = tx.apply(job.Item)
	}
	return tx.commit(ctx)
}

func (b *backend) Leases(ctx context.Context, renew []remote.Lease) (map[remote.Lease]time.Duration, error) {
	var sql string
	if len(renew) > 0 {
		var rules, windows array
		for _, lease := range renew {
			rules.digest(lease.Rule)
			windows.number(lease.Window)
		}
		// Instances lock the rows in one order. They commit before they read, so of
		// two that start together at least one sees the other.
		sql = fmt.Sprintf(`INSERT INTO rollcap_leases SELECT *, rollcap_now() + %d FROM unnest(%s::uuid[], %s::bigint[]) ORDER BY 1, 2
			ON CONFLICT (rule, span) DO UPDATE SET expires = excluded.expires; COMMIT;`+beginSQL, remote.LeaseTerm.Microseconds(), literals(rules), literals(windows))
	}
	rows, err := b.db.upkeep(ctx, sql+"SELECT encode(uuid_send(rule), 'hex'), span, expires - rollcap_now() FROM rollcap_leases")
	if err != nil {
		return nil, err
	}
	leases := make(map[remote.Lease]time.Duration, len(rows))
	for _, r := range rows {
		if left := r.number(2); left > 0 {
			leases[remote.Lease{Rule: digest.Digest(unhex(r[0])), Window: r.number(1)}] = time.Duration(left) * time.Microsecond
		}
	}
	return leases, nil
}
