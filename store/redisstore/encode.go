package redisstore

import (
	"encoding/binary"
	"math"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// The script's input is a header and then checks, each of a fixed size. It is never
// stored, so it may change together with the script.
const (
	headerBytes = 28
	checkBytes  = 52
	// These are the offsets of what [input.appendKeys] fills in, in the header and in a check.
	slotsAt, keysToGetAt, keyIndexAt = 24, 26, 3
)

// A check's first byte says what the quick path of lua/batch.lua may do with it.
const (
	notQuick = iota
	quickConfirm
	quickPeek
	quickSpend
	// These two are a quickSpend and a quickPeek if the log does not exist. A ban that
	// lasts is quick too.
	quickOnce
	quickBan
)

func quickKind(op remote.Op, log *remote.Log) byte {
	isSimple := !log.Shadow && log.Since == 0 && log.Cost == 1 && log.Limit > 0 && log.Retain == log.Window
	switch {
	case op == confirm:
		return quickConfirm
	case !judges(op):
	case log.Mode == store.Ban && log.Limit == 1 && log.Since == 0:
		return quickBan
	case !isSimple:
	case log.Mode == store.CheckOnly || log.Mode == store.Enforce && op == remote.Peek:
		return quickPeek
	case log.Mode == store.Enforce && op == remote.Spend:
		return quickSpend
	case log.Mode == store.Once && log.Limit == 1 && op == remote.Spend:
		return quickOnce
	}
	return notQuick
}

// A check's second byte is its position in its step.
const (
	notLast = iota
	last
	lastOfHold
)

func (s *step) position(i int) byte {
	switch {
	case i < len(s.logs)-1:
		return notLast
	case s.hold:
		return lastOfHold
	}
	return last
}

// appendCheck encodes the check of the step's ith log, but for the index of its key.
// Unless mayAdmit is set, a step that would spend only peeks.
func (s *step) appendCheck(input []byte, i, bansIndex int, mayAdmit bool) []byte {
	log := &s.logs[i]
	op, limit := s.op, log.Limit
	if op == remote.List {
		limit = store.MaxEntries
	}
	if spends(op) && !mayAdmit {
		op = remote.Peek
	}
	cost := min(log.Cost, store.MaxLimit+1) // this fits 32 bits, and is above every limit
	// A step that records nothing may still write a repeat's id again, or start a ban.
	mayWrite := spends(s.op)
	if log.Mode == store.Ban {
		cost, mayWrite = int64(bansIndex), s.startsBans && spends(op)
	}
	quick := quickKind(op, log)
	if s.apart {
		quick = notQuick
	}

	input = append(input, quick, s.position(i), boolByte(s.wantNextFree && decision.HasLimit(log.Mode)), 0, 0)
	input = appendNumbers(input, log.Window)
	input = binary.LittleEndian.AppendUint32(input, uint32(limit))
	// Only the general path reads these.
	isUsual := log.Mode == store.Enforce && !log.Shadow && !s.apart && log.Since == 0
	input = append(input, byte(op), boolByte(s.hold), boolByte(isUsual))
	input = appendNumbers(input, log.Retain)
	input = binary.LittleEndian.AppendUint32(input, uint32(cost))
	// It passes over the rest of a usual check, but for the ticket.
	input = append(input, byte(log.Mode), boolByte(log.Shadow), boolByte(s.apart), boolByte(mayWrite))
	if log.Mode == store.Replace {
		input = binary.BigEndian.AppendUint64(input, uint64(s.replaces))
	} else {
		input = appendNumbers(input, log.Since)
	}
	return binary.BigEndian.AppendUint64(input, uint64(s.ticket))
}

// encodeBans returns the argument that has a rule's bans.
func encodeBans(bans *store.Bans) []byte {
	data := appendNumbers(make([]byte, 0, 8*(1+store.MaxBanLengths)), bans.Remember.Microseconds())
	for _, length := range bans.Lengths {
		data = appendNumbers(data, length.Microseconds())
	}
	return data
}

// appendNumbers encodes integers as doubles, which are the only numbers that Lua has.
func appendNumbers(data []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(float64(n)))
	}
	return data
}

func boolByte(set bool) byte {
	if set {
		return 1
	}
	return 0
}
