package pgstore

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
)

// maintenanceTimeout bounds what no call waits for, such as preparing the tables or
// a step of a sweep.
const maintenanceTimeout = 10 * time.Second

// connectTimeout is how long a host has to accept a connection, unless the URL says.
func connectTimeout(callTimeout time.Duration) time.Duration {
	return min(max(callTimeout, 3*time.Second), maintenanceTimeout)
}

// beginSQL overrides a stricter default, under which a transaction would read its
// rows as they were before it had their locks.
const beginSQL = "BEGIN ISOLATION LEVEL READ COMMITTED;"

// A database is the server, as a pool of connections. Transactions on logs send it a
// [message] at a time, and everything else is a simple query.
type database struct {
	pool    *pgxpool.Pool
	timeout time.Duration
	// lockTable is how many locks the server had room for when the store was opened.
	lockTable int
	// mayPrepare says that the pool's connections may be direct.
	mayPrepare atomic.Bool
	recent     recentLogs
	misses     missStreak

	mu     sync.Mutex
	closed bool
	tasks  sync.WaitGroup
}

// checkReachable fails unless a server answers. It gives up sooner than the work that follows
// may, so that a server which hangs does not delay a start.
func (db *database) checkReachable(ctx context.Context) error {
	config := &db.pool.Config().ConnConfig.Config
	perHost := cmp.Or(config.ConnectTimeout, connectTimeout(db.timeout))
	wait := perHost * time.Duration(len(distinctHosts(config)))
	if config.ConnectTimeout > 0 {
		wait = max(wait, maintenanceTimeout) // pgx gives up on each address, and a name may have several
	}
	connecting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	conn, err := db.pool.Acquire(connecting)
	if err != nil {
		return storeError(err)
	}
	conn.Release()

	// A pooler accepts connections even when its server does not answer.
	asking, cancel := context.WithTimeout(ctx, max(perHost, db.timeout))
	defer cancel()
	s, _, err := db.openSession(asking, "SELECT")
	if err == nil {
		s.end(asking)
	}
	return err
}

// acquire takes a connection, which may be dead. Unless it fails, the session must be ended.
func (db *database) acquire(ctx context.Context) (*session, error) {
	conn, err := db.pool.Acquire(ctx)
	if err != nil {
		return nil, storeError(err)
	}
	return &session{db: db, conn: conn}, nil
}

// openSession is openSessionWith for a simple query.
func (db *database) openSession(ctx context.Context, sql string) (s *session, rows []row, err error) {
	s, err = db.openSessionWith(ctx, func(s *session) (err error) {
		rows, err = s.send(ctx, sql)
		return err
	})
	return s, rows, err
}

// openSessionWith takes a connection and has first use it. That must be safe to
// repeat, since after a restart any connection in the pool may be dead. Unless it
// fails, the session must be ended.
func (db *database) openSessionWith(ctx context.Context, first func(*session) error) (*session, error) {
	for tries := int32(0); ; tries++ {
		s, err := db.acquire(ctx)
		if err != nil {
			return nil, err
		}
		err = first(s)
		if err == nil {
			return s, nil
		}
		dead := sqlState(err) == "" || s.conn.Conn().IsClosed()
		s.end(ctx)
		if !dead || ctx.Err() != nil || tries >= db.pool.Stat().MaxConns() {
			return nil, err
		}
	}
}

// execRepeatable runs statements as one transaction and message. They must be safe to
// repeat, and a crash may undo them, since the commit waits for no disk or standby.
func (db *database) execRepeatable(ctx context.Context, sql string) ([]row, error) {
	settings := "SET LOCAL synchronous_commit = off; SET LOCAL lock_timeout = " + timeoutLiteral(db.timeout) + ";"
	s, rows, err := db.openSession(ctx, beginSQL+settings+sql+";COMMIT")
	if err == nil {
		s.end(ctx)
	}
	return rows, err
}

// shortLockWait is how long a statement may wait for a lock while calls on other keys
// wait for the statement.
func (db *database) shortLockWait() time.Duration { return min(25*time.Millisecond, db.timeout/10) }

// inBackground runs a task within the timeout. The close method waits for it.
func (db *database) inBackground(task func(context.Context)) {
	run := func() {
		ctx, cancel := context.WithTimeout(context.Background(), db.timeout)
		defer cancel()
		task(ctx)
	}
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.closed {
		go run()
	} else {
		db.tasks.Go(run)
	}
}

func (db *database) close() {
	db.mu.Lock()
	db.closed = true
	db.mu.Unlock()
	db.tasks.Wait()
}

// milliseconds returns a timeout as the value of a PostgreSQL setting.
func milliseconds(timeout time.Duration) string {
	return strconv.FormatInt(min(timeout.Milliseconds()+1, math.MaxInt32), 10)
}

func timeoutLiteral(timeout time.Duration) string { return "'" + milliseconds(timeout) + "'" }
