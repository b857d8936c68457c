package service

import (
	"context"
	"fmt"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
)

var errNothingToSettle = fmt.Errorf("%w: nothing was settled, because no rule holds the ticket's request: it was unlimited, or admitted unjudged", rollcap.ErrInvalid)

// Settle gives a ticket's reservation its true cost: cost, unless it is nil, in the rules
// that count a request's own cost, and the values in those that read a field. It fails if
// no rule would get one.
func (p *Policy) Settle(ctx context.Context, ticket string, values policy.Values, cost *int) (rollcap.Settlement, error) {
	settlement, err := p.settle(ctx, ticket, values, cost)
	if err != nil {
		p.CountError(ctx, err)
		return rollcap.Settlement{}, err
	}
	if settlement.Degraded {
		p.countLocal(ctx)
	}
	if settlement.Repeated {
		p.Counts.Repeated.Add(1)
	} else {
		p.Counts.Settled.Add(1)
	}
	return settlement, nil
}

func (p *Policy) settle(ctx context.Context, ticket string, values policy.Values, cost *int) (rollcap.Settlement, error) {
	data, forgeable, err := p.openTicket(ticket)
	if err != nil {
		return rollcap.Settlement{}, err
	}
	reservation, err := p.limiter.UnmarshalReservation(data)
	if err != nil {
		return rollcap.Settlement{}, err
	}
	reserved := reservation.Rules()
	if len(reserved) == 0 {
		return rollcap.Settlement{}, errNothingToSettle
	}
	if forgeable { // a settle needs no entry, so a forger could put any key in debt
		return rollcap.Settlement{}, errBadTicket
	}
	costs, err := p.TrueCosts(reserved, values, cost)
	if err != nil {
		return rollcap.Settlement{}, err
	}
	if len(costs) == 0 {
		return rollcap.Settlement{}, fmt.Errorf("%w: nothing was settled, because none of the ticket's rules, %q, was given a true cost", rollcap.ErrInvalid, reserved)
	}
	return reservation.SettleEach(ctx, costs)
}
