package redisstore

import (
	"context"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/store/internal/remote"
)

// A scriptCall is one run of the batch script, for steps that lie on one server.
type scriptCall struct {
	steps []*step
	// serverIsFull is set once the server has said that it has reached maxmemory.
	serverIsFull bool
	// sendSource is set once the server has said that it lacks the script.
	sendSource bool
	// crossesSlots is set if the call, as it was last encoded, has keys in several slots.
	crossesSlots bool
	// expectsLongLogs is set if the server's recent calls have met one.
	expectsLongLogs bool
	// cannotAdmit is why the call may admit nothing, or nil.
	cannotAdmit error
	reply       *redis.StringCmd
}

// An unretried is a command that go-redis never sends again, whatever its retry settings.
// After a lost reply, the client cannot know whether the script has run.
type unretried struct{ *redis.StringCmd }

func (unretried) NoRetry() bool { return true }

// command encodes the call, and returns the command that will have its reply. The call
// admits nothing if there is a replicationErr, or if the server is full.
func (c *scriptCall) command(ctx context.Context, b *backend, replicationErr error) redis.Cmder {
	c.cannotAdmit = replicationErr
	if c.serverIsFull {
		c.cannotAdmit = errFull
	}
	in := b.newInput(countChecks(c.steps))
	for _, s := range c.steps {
		in.addStep(s, c.cannotAdmit == nil)
	}

	// The arguments are the command's name, the script, the number of declared keys, the
	// keys, each different list of bans, and the input.
	const firstKey = 3
	args := make([]any, firstKey, firstKey+len(in.uses)+2)
	args, c.crossesSlots = in.appendKeys(args, c.expectsLongLogs)
	script := &b.scripts.usual
	args[2] = len(args) - firstKey
	switch {
	case c.crossesSlots:
		// Declaring a key that never exists has the server redirect the call if its first slot
		// is moving. Redis 7.4 would let the script read that slot, and then fail it midway.
		script, args[2] = &b.scripts.acrossSlots, 1
		args = slices.Insert(args, firstKey, any(b.layout.absentKey(int(in.uses[0].slot))))
	case c.serverIsFull:
		script = &b.scripts.whenFull
	}
	args[0], args[1] = "evalsha", &script.sha
	if c.sendSource {
		args[0], args[1] = "eval", &script.source
	}
	for _, list := range slices.Backward(in.bans) {
		args = append(args, encodeBans(list))
	}
	c.reply = redis.NewStringCmd(ctx, append(args, in.data)...)
	return unretried{c.reply}
}

func countChecks(steps []*step) (checks int) {
	for _, s := range steps {
		checks += len(s.logs)
	}
	return checks
}

// deliver gives each step its part of the reply. The steps that wrote fail with any
// replicationErr. It reports whether the script met a long log, which adds to its reply.
func (c *scriptCall) deliver(l layout, replicationErr error) (metLongLog bool) {
	data, _ := c.reply.Bytes()
	unread := reply(data)
	for _, s := range c.steps {
		complete := s.readAnswers(&unread)
		switch {
		case !complete:
			s.err = errShortReply
		case s.damaged:
			s.err = damageError(l, s.logs)
		case s.refused: // it stays a refusal even if the replicas lack a ban that it started
		case s.repeated && spends(s.op): // a full server can still tell that it is one
			s.err = replicationErr
		case spends(s.op) && c.cannotAdmit != nil:
			s.notRecorded = c.cannotAdmit
		case s.needsReplicas():
			s.err = replicationErr
		}
	}
	return len(unread) > 0
}

func (c *scriptCall) fail(err error) {
	for _, s := range c.steps {
		s.err = err
	}
}

func (c *scriptCall) needsReplicas() bool {
	return slices.ContainsFunc(c.steps, (*step).needsReplicas)
}

func damageError(l layout, logs []remote.Log) error {
	keys := make([]string, len(logs))
	for i := range logs {
		keys[i] = l.log(logs[i].Digest)
	}
	return fmt.Errorf("rollcap: Redis holds something other than a log at one of %q: reset the key, or delete that", keys)
}
