package service

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy/operator"
)

// ErrReadOnly reports a change that was asked for with a read-only token.
var ErrReadOnly = errors.New("this admin token is read-only")

// An Operator is who has sent a request with an admin token.
type Operator struct {
	// Name is that of the token. Address is where the request came from, and is only logged.
	Name, Address string
	ReadOnly      bool
}

type operatorKey struct{}

// WithOperator returns a request for which [OperatorOf] gives who.
func WithOperator(r *http.Request, who Operator) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), operatorKey{}, who))
}

// OperatorOf returns who has sent a request. If nobody has said, it is one who may change nothing.
func OperatorOf(r *http.Request) Operator {
	who, known := r.Context().Value(operatorKey{}).(Operator)
	who.ReadOnly = who.ReadOnly || !known
	return who
}

// act has an operator make a change, which returns the rules that it has changed. It logs the
// change with who made it, but without the fields or the reason, which may name the key.
func (p *Policy) act(ctx context.Context, who Operator, message string, change func() ([]string, error)) ([]string, error) {
	if who.ReadOnly {
		return nil, ErrReadOnly
	}
	rules, err := change()
	if err != nil {
		if !errors.Is(err, rollcap.ErrInvalid) {
			p.CountError(ctx, err)
		}
		return nil, err
	}
	p.service.logger.WarnContext(ctx, message, "policy", p.Name, "rules", rules, "operator", who.Name, "client", who.Address)
	return rules, nil
}

// Audit returns up to so many of a policy's resets and overrides, newest first. With "" it
// returns those of all policies.
func (s *Service) Audit(ctx context.Context, policy string, most int) ([]operator.Event, error) {
	return s.desk.Audit(ctx, policy, most)
}

// SharesKeyText reports whether this instance can show the keys that others have seen. On a
// shared store that takes a secret.
func (s *Service) SharesKeyText() bool { return s.desk.SharesKeyText() }

// SinceSync returns how long ago this instance last read the overrides and resets.
func (s *Service) SinceSync() time.Duration { return s.desk.SinceSync() }

// Run follows what operators set on other instances, and shares refusals, until ctx ends.
func (s *Service) Run(ctx context.Context) { s.desk.Run(ctx) }
