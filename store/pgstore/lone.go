package pgstore

import (
	"context"
	"time"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
	"github.com/rollcap/rollcap/store/pgstore/internal/paged"
)

const (
	// maxGuesses is how many messages a lone call gets before it takes the general path.
	maxGuesses = 2
	// busyFor is how long calls on its log then keep to the general path.
	busyFor = time.Second
	// guessSlack is how much earlier than guessed the server's time may be for a template to
	// be stored, in microseconds.
	guessSlack = 2000
)

// A loneCall is a job on one short log, with no other in its batch. It takes a single
// message, which is a whole transaction.
//
// Go judges the call in advance, on the root that it expects. The server stores the result,
// with its own time, only if it has that root. Either way the message returns the stored
// root, so a second message can put a wrong guess right.
type loneCall struct {
	session *session
	job     *job
	clock   func() time.Time
	// known has the root that the next message expects.
	known recentLog
}

// doLone tries to do a job as a [loneCall]. If it returns false and no error, it has changed
// nothing, and the job needs the general path.
func (b *backend) doLone(ctx context.Context, lone *job) (done bool, err error) {
	r := lone.Item
	isPlainCall := r.Op <= remote.Peek && len(r.Logs) == 1 && r.Logs[0].Mode == store.Enforce && r.Call.Replaces == 0
	if !isPlainCall || !b.db.mayPrepare.Load() {
		return false, nil
	}
	known := b.db.recent.get(idOf(r.Logs[0].Digest))
	if known.long || time.Now().Before(known.busyUntil) || b.foreignLocks.has(known.id) {
		return false, nil
	}
	paused := b.db.misses.skip()
	if paused {
		return false, nil
	}
	s, err := b.db.acquire(ctx)
	if err != nil {
		return false, err
	}
	defer s.end(ctx)
	direct := s.liveDirect()
	if direct == nil {
		return false, nil
	}
	s.direct = direct
	s.identifyServer()
	c := loneCall{session: s, job: lone, clock: b.clock, known: known}
	done, err = c.run(ctx)
	b.db.recent.put(c.known)
	return done, err
}

// run has the results of doLone.
func (c *loneCall) run(ctx context.Context) (done bool, err error) {
	c.expectSweep()
	for guess := range maxGuesses {
		template, ok := c.plan()
		if !ok {
			return false, nil
		}
		done, err := c.try(ctx, template)
		if guess == 0 {
			c.session.db.misses.note(done)
		}
		if done {
			return true, nil
		}
		if err == nil {
			continue // the guess was wrong, and known now has the stored root
		}
		if isConflict(err) {
			break
		}
		mayHaveWritten := template != nil && sqlState(err) != codeNoStatement
		if mayHaveWritten {
			return false, err // the general path could charge the call twice
		}
		return false, nil
	}
	c.known.busyUntil = time.Now().Add(busyFor)
	return false, nil
}

// guessNow returns an estimate of the time that the server will read, and the earliest
// time that a template should accept.
func (c *loneCall) guessNow() (guess, earliest int64) {
	if c.clock != nil {
		now := c.clock().UnixMicro()
		return now, now
	}
	direct := c.session.direct
	guess = direct.serverTime + time.Since(direct.askedAt).Microseconds()
	return guess, max(guess-guessSlack, direct.serverTime)
}

// expectSweep guesses that a root which expired a while ago is no longer there.
func (c *loneCall) expectSweep() {
	now, _ := c.guessNow()
	expires := paged.Latest(c.known.root) + c.job.Item.Logs[0].Retain
	if now > expires+sweepEvery.Microseconds()/2 {
		c.known.root = nil
	}
}

// plan returns the template of an admission, or nil for a call that is expected to change
// nothing. It reports false if the call needs the general path.
//
// It judges the call at the earliest time that the server will accept. A cost that fits
// then also fits later, and an entry that is trimmed then has also expired later.
func (c *loneCall) plan() (template *paged.Template, ok bool) {
	guess, earliest := c.guessNow()
	// At the log's latest time, the cost would join an entry that is already there.
	earliest = max(earliest, paged.Latest(c.known.root)+1)
	l := c.judge(c.known.root, earliest)
	if !l.changed {
		return nil, !c.known.long
	}
	template = l.Template(guess)
	return template, template != nil
}

// judge does the job on a copy of a root, and returns the log as that leaves it. If the root
// has pages, it only sets known.long.
func (c *loneCall) judge(root []byte, now int64) *lockedLog {
	tx := newTransaction([]*job{c.job})
	tx.now = now
	l := tx.logs[0]
	if root != nil {
		l.Load(root)
	}
	c.known.long = l.HasPages()
	if !c.known.long {
		c.job.Err = tx.apply(c.job.Item)
	}
	return l
}

// try locks the log, offers any template and reads the root. It gives the job its true
// answer, unless that needs a write which has not been made.
func (c *loneCall) try(ctx context.Context, template *paged.Template) (done bool, err error) {
	highs := bigints([]logID{c.known.id}, func(id logID) int64 { return id.high })
	expected, stored := c.known.root, false
	m := message{session: c.session}
	m.add(lockLogs, nil, highs)
	if template != nil {
		c.offer(&m, template, func(row) { stored = true })
	}
	var root []byte
	now, err := m.sendWithRead(ctx, highs, func(id logID, data []byte) {
		if id == c.known.id {
			root = append([]byte{}, data...)
		}
	})
	if err != nil {
		return false, err
	}
	c.known.root = root
	if stored {
		// The server's time is now the root's latest. More may have expired by it than planned.
		c.judge(expected, paged.Latest(root))
		return true, nil
	}
	if c.clock != nil {
		now = c.clock().UnixMicro()
	}
	l := c.judge(root, now)
	return !l.changed && !c.known.long, nil
}

// offer adds the statement that stores a template if the log has the known root.
func (c *loneCall) offer(m *message, t *paged.Template, onStored func(row)) {
	var testTime []byte
	if c.clock != nil {
		testTime = bigint(c.clock().UnixMicro())
	}
	arguments := [][]byte{
		bigint(c.known.id.high), bigint(c.known.id.low), bigint(c.job.Item.Logs[0].Retain), testTime,
		bigint(t.From), bigint(t.To), bigint(t.Previous), t.Body, integer(t.Gap), bitString(t.Sums),
	}
	if c.known.root == nil {
		m.add(addStamped, onStored, arguments...)
	} else {
		m.add(putStamped, onStored, append(arguments, c.known.root)...)
	}
}
