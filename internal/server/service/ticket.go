package service

import (
	"context"
	"encoding/base64"
	"fmt"

	"github.com/rollcap/rollcap"
)

var (
	errBadTicket = fmt.Errorf("%w: the ticket is not one that this policy gave out", rollcap.ErrInvalid)
	errNoSecret  = fmt.Errorf("%w: the server has yet to read the tickets' secret from it", rollcap.ErrUnavailable)
)

// SetTicketSecret has new tickets sealed under a secret. Those given out still open.
// It is not safe for concurrent use.
func (s *Service) SetTicketSecret(secret []byte) {
	current := s.tickets.Load()
	if current == nil || current.secret != string(secret) {
		s.tickets.Store(newSealer(secret, current))
	}
}

// AppendTicket appends the text by which any instance can refund or settle a reservation.
func (p *Policy) AppendTicket(dst []byte, r rollcap.Reservation) []byte {
	sealer := p.service.tickets.Load()
	if sealer.secret == "" && len(r.Rules()) > 0 {
		sealer = p.service.ownTickets
	}
	data, _ := r.MarshalBinary() // it cannot fail
	return base64.RawURLEncoding.AppendEncode(dst, sealer.seal(p.Name, data))
}

// openTicket also reports whether the ticket was sealed under no secret, as anyone could do.
func (p *Policy) openTicket(ticket string) (reservation []byte, forgeable bool, err error) {
	sealed, err := base64.RawURLEncoding.DecodeString(ticket)
	if err != nil {
		return nil, false, errBadTicket
	}
	newest := p.service.tickets.Load()
	reservation, by := newest.open(p.Name, sealed)
	if by == nil {
		reservation, by = p.service.ownTickets.open(p.Name, sealed)
	}
	switch {
	case by != nil:
		return reservation, by.secret == "", nil
	case newest.secret == "":
		return nil, false, errNoSecret // the ticket may be good, so the client should try again
	}
	return nil, false, errBadTicket
}

// Refund takes back a ticket's admission, and returns the names of the rules that had
// it. A second time, there are none.
func (p *Policy) Refund(ctx context.Context, ticket string) (rules []string, err error) {
	reservation, _, err := p.openTicket(ticket) // a forger would have to guess the store's own ticket
	if err == nil {
		rules, err = p.limiter.RefundAndList(ctx, reservation)
	}
	if err != nil {
		p.CountError(ctx, err)
	}
	return rules, err
}
