package console

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/server/service"
)

const maxBodyBytes = 1 << 20

var errBody = invalid("the body is not a query in JSON of up to 1 MiB")

func invalid(cause string) error { return fmt.Errorf("%w: %s", rollcap.ErrInvalid, cause) }

// A call is a question or a change about one policy. Its query comes in a body, since an
// address with key text would end up in a proxy's log.
type call[Query any] struct {
	policy *service.Policy
	who    service.Operator
	// instance names the one that is answering.
	instance string
	query    Query
}

// onPolicy serves a call about the policy that the path names.
func onPolicy[Query, Reply any](c *Console, serve func(context.Context, call[Query]) (Reply, error)) http.HandlerFunc {
	return answer(func(r *http.Request) (reply Reply, err error) {
		asked := call[Query]{who: service.OperatorOf(r), instance: c.instanceOf(r)}
		if err := json.NewDecoder(r.Body).Decode(&asked.query); err != nil {
			return reply, errBody
		}
		asked.policy, err = c.service.Policy(r.Context(), r.PathValue("policy"))
		if err != nil {
			return reply, err
		}
		return serve(r.Context(), asked)
	})
}

// valuesOf reads fields as [spell] writes them, since JSON cannot carry every byte of a key.
func valuesOf(fields []part) (values policy.Values) {
	for _, field := range fields {
		text := unspell(field.Text)
		if text != "" && values.Get(field.Field) == "" {
			values = append(values, policy.Value{Name: field.Field, Text: text})
		}
	}
	return values
}
