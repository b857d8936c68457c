package redisstore

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/digest"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// A scriptCall is one run of the batch script, for steps that lie in one slot.
type scriptCall struct {
	steps []*step
	// serverIsFull is set once the server has said that it has reached maxmemory.
	serverIsFull bool
	// sendSource is set once the server has said that it lacks the script.
	sendSource bool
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
	script := &b.scripts.usual
	c.cannotAdmit = replicationErr
	if c.serverIsFull {
		script = &b.scripts.whenFull
		c.cannotAdmit = errFull
	}
	checks := countChecks(c.steps)

	// The arguments are the command's name, the script, the number of keys, the keys,
	// the input and each different list of bans.
	const firstKey = 3
	args := make([]any, firstKey, firstKey+checks+1)
	input := b.appendHeader(make([]byte, 0, headerBytes+checks*checkBytes))
	var keys strings.Builder
	keys.Grow(checks * usualKeyBytes)
	type use struct{ keyIndex, offset int }
	firstUses := make(map[digest.Digest]use, checks)
	var bans banLists
	for _, s := range c.steps {
		for i := range s.logs {
			log, offset := s.logs[i].Digest, len(input)
			first, repeated := firstUses[log]
			if !repeated {
				args = append(args, b.layout.writeLog(&keys, log))
				first = use{keyIndex: len(args) - firstKey, offset: offset}
				firstUses[log] = first
			}
			input = s.appendCheck(input, i, first.keyIndex, bans.index(s.logs[i].Bans), c.cannotAdmit == nil)
			if repeated {
				// Only the general path lets one check see what another has recorded.
				input[first.offset], input[offset] = notQuick, notQuick
			}
		}
	}

	args[0], args[1] = "evalsha", &script.sha
	if c.sendSource {
		args[0], args[1] = "eval", &script.source
	}
	args[2] = len(args) - firstKey
	args = append(args, input)
	for _, list := range bans {
		args = append(args, encodeBans(list))
	}
	c.reply = redis.NewStringCmd(ctx, args...)
	return unretried{c.reply}
}

// banLists are the arguments that follow a script call's input.
type banLists []*store.Bans

// index returns where in ARGV the bans are, and adds them if they are new.
func (l *banLists) index(bans *store.Bans) int {
	if bans == nil {
		return 0
	}
	i := slices.IndexFunc(*l, func(known *store.Bans) bool {
		return known.Remember == bans.Remember && slices.Equal(known.Lengths, bans.Lengths)
	})
	if i < 0 {
		i, *l = len(*l), append(*l, bans)
	}
	return 2 + i
}

func countChecks(steps []*step) (checks int) {
	for _, s := range steps {
		checks += len(s.logs)
	}
	return checks
}

// deliver gives each step its part of the reply. The steps that wrote fail with any
// replicationErr.
func (c *scriptCall) deliver(l layout, replicationErr error) {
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
