package rollcap

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/rollcap/rollcap/store"
)

// A marshalled reservation is one of these bytes, the ticket, and then the rule's name and
// the key of each log.
const (
	reservationFormat = 1
	// fallbackReservationFormat is the same format, for a ticket that a fallback gave out.
	fallbackReservationFormat = 0x80 | reservationFormat
)

// MarshalBinary returns the reservation in a form that [Limiter.UnmarshalReservation]
// takes, in any process on the same store. It contains the keys' text and, for a memory
// or disk store, can be guessed: encrypt it before giving it to a client.
func (r Reservation) MarshalBinary() ([]byte, error) {
	format := byte(reservationFormat)
	if r.inFallback {
		format = fallbackReservationFormat
	}
	data := binary.BigEndian.AppendUint64([]byte{format}, uint64(r.ticket))
	for _, log := range r.logs {
		data = appendText(appendText(data, r.policy.plan.Rules[log.Rule].Name), log.Key)
	}
	return data, nil
}

// UnmarshalReservation returns a reservation that a limiter of the same name made. Rules
// that this limiter lacks are left out, and it is an [ErrInvalid] if it lacks them all.
func (l *Limiter) UnmarshalReservation(data []byte) (Reservation, error) {
	const headBytes = 1 + 8
	if len(data) < headBytes || data[0] != reservationFormat && data[0] != fallbackReservationFormat {
		return Reservation{}, errNotReservation
	}
	r := Reservation{policy: l.policy, ticket: store.Ticket(binary.BigEndian.Uint64(data[1:]))}
	lacksRule := false
	for rest := data[headBytes:]; len(rest) > 0; {
		var name, key string
		name, rest = cutText(rest)
		key, rest = cutText(rest)
		if invalidKey(key) || len(r.logs) > MaxChecks {
			return Reservation{}, errNotReservation
		}
		log := store.Log{Rule: l.storedRuleIndex(name), Key: key}
		if log.Rule < 0 {
			lacksRule = true
		} else if !slices.Contains(r.logs, log) {
			r.logs = append(r.logs, log)
		}
	}
	if lacksRule && len(r.Rules()) == 0 {
		return Reservation{}, errRulesGone
	}
	r.inFallback = data[0] == fallbackReservationFormat
	if r.inFallback && l.fallback == nil {
		return Reservation{}, nil // its entries are in no table that this limiter reads
	}
	return r, nil
}

// storedRuleIndex is ruleIndex, and also finds the rule for ids.
func (p *policy) storedRuleIndex(name string) int {
	if ids := p.plan.IDRule; ids >= 0 && p.plan.Rules[ids].Name == name {
		return ids
	}
	return p.ruleIndex(name)
}

var (
	errNotReservation = fmt.Errorf("%w: not a reservation, want what Reservation.MarshalBinary returned", ErrInvalid)
	errRulesGone      = fmt.Errorf("%w: nothing was changed, because every rule of the reservation has been renamed or removed", ErrInvalid)
)

func appendText(data []byte, text string) []byte {
	return append(binary.AppendUvarint(data, uint64(len(text))), text...)
}

// cutText undoes appendText. If data is malformed, both results are empty.
func cutText(data []byte) (text string, rest []byte) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return "", nil
	}
	return string(data[n:][:size]), data[n:][size:]
}
