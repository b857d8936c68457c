package redisstore

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/digest"
)

// An input gathers the arguments of a script call.
type input struct {
	layout layout
	// data is the header and the checks.
	data []byte
	// uses has the log of each check.
	uses []use
	// bans has each different list of bans.
	bans []*store.Bans
}

// A use is a log, and the offset in [input.data] of a check that names it.
type use struct {
	slot, offset int32
	log          digest.Digest
}

// compareUses orders uses by slot, and brings those of one log together.
func compareUses(a, b use) int {
	order := cmp.Or(int(a.slot-b.slot), cmp.Compare(binary.BigEndian.Uint64(a.log[:]), binary.BigEndian.Uint64(b.log[:])))
	if order != 0 {
		return order
	}
	return bytes.Compare(a.log[:], b.log[:])
}

func (b *backend) newInput(checks int) input {
	data := make([]byte, 0, headerBytes+checks*(checkBytes+2))
	data = appendNumbers(data, b.now(), b.grace, b.timeout.Microseconds())
	return input{layout: b.layout, data: data[:headerBytes], uses: make([]use, 0, checks)}
}

func (in *input) addStep(s *step, mayAdmit bool) {
	for i := range s.logs {
		log := &s.logs[i]
		in.uses = append(in.uses, use{int32(in.layout.slot(log.Digest)), int32(len(in.data)), log.Digest})
		in.data = s.appendCheck(in.data, i, in.bansIndex(log.Bans), mayAdmit)
	}
}

// bansIndex returns how far before the last argument the bans are, and adds them if they
// are new.
func (in *input) bansIndex(bans *store.Bans) int {
	if bans == nil {
		return 0
	}
	i := slices.IndexFunc(in.bans, func(known *store.Bans) bool {
		return known.Remember == bans.Remember && slices.Equal(known.Lengths, bans.Lengths)
	})
	if i < 0 {
		i, in.bans = len(in.bans), append(in.bans, bans)
	}
	return 1 + i
}

// appendKeys adds the key of each different log to args, slot by slot, and completes the
// data. It reports whether the keys lie in several slots. See lua/heads.lua for expectsLongLogs.
func (in *input) appendKeys(args []any, expectsLongLogs bool) (_ []any, crossesSlots bool) {
	slices.SortFunc(in.uses, compareUses)
	crossesSlots = in.uses[0].slot != in.uses[len(in.uses)-1].slot

	var text strings.Builder
	text.Grow(len(in.uses) * usualKeyBytes)
	var keys, slots uint16
	for i, u := range in.uses {
		if i > 0 && u.log == in.uses[i-1].log {
			// Only the general path lets one check see what another has recorded.
			in.data[in.uses[i-1].offset], in.data[u.offset] = notQuick, notQuick
		} else {
			args = append(args, in.layout.writeLog(&text, u.log))
			keys++
		}
		binary.LittleEndian.PutUint16(in.data[u.offset+keyIndexAt:], keys)
		if crossesSlots && (i == len(in.uses)-1 || in.uses[i+1].slot != u.slot) {
			in.data = binary.LittleEndian.AppendUint16(in.data, keys)
			slots++
		}
	}
	binary.LittleEndian.PutUint16(in.data[slotsAt:], slots)
	if !expectsLongLogs && (crossesSlots || keys == 1) {
		binary.LittleEndian.PutUint16(in.data[keysToGetAt:], keys)
	}
	return args, crossesSlots
}
