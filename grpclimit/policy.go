package grpclimit

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"google.golang.org/grpc/metadata"

	"github.com/rollcap/rollcap/internal/guard"
)

// A Policy is a [*github.com/rollcap/rollcap/policy.Limiter]. It is an interface so that
// programs without a policy file do not link the code that reads one.
type Policy interface{ guard.Source }

// Fields say where a policy's fields are found in a call. Names match in any case. A key
// that is absent or empty is a field that the call lacks, which the policy may allow.
type Fields map[string]Key

// FromPolicy returns a guard that enforces a policy from a file, and follows its reloads.
// Options may be nil.
//
// Unless fields has them, some fields come from the call as a proxy would see it: ip, method
// (POST), path (the full name of the method), host (the authority) and header.NAME (metadata).
// The program must supply every other, and any header in the policy's proxy_sets. A field
// that nothing supplies is a [rollcap.ErrInvalid] here, and later keeps an edit of the file
// from loading.
func FromPolicy(policy Policy, options *Options, fields Fields) (*Guard, error) {
	live := guard.LiveOf(policy)
	if live == nil {
		return nil, errNoLimiter
	}
	config := guard.Config[*incoming]{Fields: map[string]guard.Field[*incoming]{}, Usual: usualFields, Header: metadataField}
	for name, key := range fields {
		err := key.validate()
		if key.prefix != 0 {
			err = guard.ErrOwnPrefix
		}
		if err != nil {
			return nil, fmt.Errorf("%w (field %q)", err, name)
		}
		config.Fields[name] = key.field()
	}
	return new(Guard).start(live, options, config)
}

// field returns the key as the source of a field, which the policy folds.
func (k Key) field() guard.Field[*incoming] {
	if k.whole != nil {
		k.read = k.whole
	}
	return guard.Field[*incoming]{
		Read: func(in *incoming) (string, error) {
			text, err := k.read(in.ctx, in.Call)
			if err != nil && !errors.Is(err, errAbsent) {
				return "", k.explain(err)
			}
			return text, nil
		},
		Explain: func(_ *incoming, cause error) error { return k.explain(cause) },
	}
}

var usualFields = map[string]guard.Field[*incoming]{
	"ip":     ClientAddr().field(),
	"method": Func(func(context.Context, Call) (string, error) { return http.MethodPost, nil }).field(),
	"path":   Method().field(),
	"host":   Key{read: authority, wanted: "a valid authority"}.field(),
}

// authority is never absent, or a client could avoid a rule that has a condition on it.
func authority(ctx context.Context, _ Call) (string, error) {
	values := metadata.ValueFromIncomingContext(ctx, ":authority")
	if len(values) != 1 || values[0] == "" {
		return "", errors.New("grpclimit: no authority")
	}
	return values[0], nil
}

func metadataField(name string) guard.Field[*incoming] { return Metadata(name).field() }
