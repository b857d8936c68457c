package grpclimit

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/guard"
	"github.com/rollcap/rollcap/keys"
)

// A Key says where a call's key for one rule comes from. A call whose key is
// missing, empty or malformed is INVALID_ARGUMENT.
type Key struct {
	read func(ctx context.Context, call Call) (string, error)
	// whole, if set, is read without cutting an IPv6 address to its prefix. A policy file
	// compares its ranges with the whole address.
	whole func(ctx context.Context, call Call) (string, error)
	// prefix is one that the program chose, or 0.
	prefix keys.IPv6Prefix
	// wanted tells a client what its call lacks.
	wanted string
	// err is a mistake in making the Key, which New reports.
	err error
}

var (
	// errAbsent is for a call that does not have a key at all, which a policy file may allow.
	errAbsent   = errors.New("grpclimit: no key")
	errRepeated = errors.New("grpclimit: several values")
	// errNoAddress is the server's mistake, not the client's.
	errNoAddress = errors.New("grpclimit: the connection has no IP address: on a Unix socket, use Metadata(name).Address() with an entry that the proxy overwrites")
)

// ClientAddr is the address of the connection, folded by [keys.Address].
func ClientAddr() Key { return ClientAddrBehind(keys.Client{}) }

// ClientAddrBehind is [ClientAddr] for a server behind proxies. On a connection
// from a trusted one, it is the rightmost untrusted hop in x-forwarded-for.
func ClientAddrBehind(client keys.Client) Key {
	client.TrustedProxies = slices.Clone(client.TrustedProxies)
	return Key{
		read: clientAddress(client), whole: wholeClientAddress(client),
		prefix: client.IPv6Prefix, wanted: "a client IP address", err: client.Validate(),
	}
}

func wholeClientAddress(client keys.Client) func(context.Context, Call) (string, error) {
	client.IPv6Prefix = guard.AllBits
	read := clientAddress(client)
	return func(ctx context.Context, call Call) (string, error) { return guard.WithoutLength(read(ctx, call)) }
}

func clientAddress(client keys.Client) func(context.Context, Call) (string, error) {
	return func(ctx context.Context, _ Call) (string, error) {
		var forwardedFor []string
		if len(client.TrustedProxies) > 0 {
			forwardedFor = metadata.ValueFromIncomingContext(ctx, "x-forwarded-for")
		}
		key, err := client.Key(peerAddr(ctx), forwardedFor)
		if err == nil {
			return key, nil
		}
		if _, err := keys.Address(peerAddr(ctx)); err != nil {
			return "", errNoAddress
		}
		return "", err
	}
}

func peerAddr(ctx context.Context) string {
	p, ok := peer.FromContext(ctx)
	if !ok || p.Addr == nil {
		return ""
	}
	if tcp, ok := p.Addr.(*net.TCPAddr); ok {
		// With tcp.String, which allocates three times, an admission takes half as long again.
		return tcp.AddrPort().Addr().Unmap().String()
	}
	return p.Addr.String()
}

// Metadata is the value of a metadata entry. It must be sent exactly once, or the
// limiter and the handler could read different values.
func Metadata(name string) Key {
	name = strings.ToLower(name)
	key := Key{wanted: fmt.Sprintf("exactly one valid %q in the metadata", name)}
	if name == "" {
		key.err = fmt.Errorf("%w: a metadata key needs a name", rollcap.ErrInvalid)
	}
	key.read = func(ctx context.Context, _ Call) (string, error) {
		values := metadata.ValueFromIncomingContext(ctx, name)
		switch len(values) {
		case 0:
			return "", errAbsent
		case 1:
			return values[0], nil
		}
		return "", errRepeated
	}
	return key
}

// Method is the full name of the method, so all its callers share a quota.
func Method() Key {
	return Func(func(_ context.Context, call Call) (string, error) { return call.Method, nil })
}

// Field is a value in the request message:
//
//	grpclimit.Field((*pb.ResetRequest).GetEmail)
//
// A message that is not an M has no key, and nor has the opening of a stream.
func Field[M any](get func(M) string) Key {
	if get == nil {
		return Key{}
	}
	read := func(_ context.Context, call Call) (string, error) {
		if message, ok := call.Message.(M); ok {
			return get(message), nil
		}
		return "", errAbsent
	}
	return Key{read: read, wanted: "a valid field in the request"}
}

// Func is the key that read returns, such as a user whom an earlier interceptor
// has put in ctx. The client is not shown read's error.
func Func(read func(ctx context.Context, call Call) (string, error)) Key {
	return Key{read: read, wanted: "a valid key"}
}

// Join is one key made of several by [keys.Join]. A call needs them all.
func Join(parts ...Key) Key {
	if len(parts) == 0 {
		return Key{}
	}
	parts = slices.Clone(parts)
	wanted := make([]string, len(parts))
	for i, part := range parts {
		if err := part.validate(); err != nil {
			return Key{err: err}
		}
		wanted[i] = part.wanted
	}
	read := func(ctx context.Context, call Call) (string, error) {
		var buf [128]byte
		joined := buf[:0]
		for _, part := range parts {
			text, err := part.read(ctx, call)
			if err == nil {
				joined, err = keys.AppendJoin(joined, text)
			}
			if err != nil {
				return "", err
			}
		}
		return string(joined), nil
	}
	return Key{read: read, wanted: strings.Join(wanted, " and ")}
}

// Email gives all spellings of an inbox one key, by [keys.Email].
func (k Key) Email() Key { return k.Fold(keys.Email) }

// Address gives all spellings of a client's address one key, by [keys.Address].
func (k Key) Address() Key {
	folded := k.Fold(keys.Address)
	folded.whole = k.Fold(guard.WholeAddress).read
	return folded
}

// Fold passes the key through fold, which is never given an empty one. The client
// is not shown fold's error.
func (k Key) Fold(fold func(string) (string, error)) Key {
	if k.read == nil || fold == nil {
		return Key{err: k.err}
	}
	read := k.read
	k.whole = nil
	k.read = func(ctx context.Context, call Call) (string, error) {
		text, err := read(ctx, call)
		if err != nil || text == "" {
			return "", err
		}
		return fold(text)
	}
	return k
}

// explain returns the error for a call whose key is missing or bad. The cause may be nil.
func (k *Key) explain(cause error) error {
	if errors.Is(cause, errNoAddress) {
		return cause
	}
	return badCall(k.wanted)
}

func (k Key) validate() error {
	if k.err == nil && k.read == nil {
		return fmt.Errorf("%w: a key has no source, or a nil function", rollcap.ErrInvalid)
	}
	return k.err
}
