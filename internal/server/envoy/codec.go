package envoy

import (
	"fmt"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/rollcap/rollcap"
)

var (
	errTooLarge  = fmt.Errorf("%w: the descriptors are over %d KiB in all", rollcap.ErrInvalid, maxRequestBytes>>10)
	errMalformed = fmt.Errorf("%w: a value is not UTF-8, or the message is malformed", rollcap.ErrInvalid)
)

// A received is a decoded request. If it has an error, at most its domain is decoded.
type received struct {
	request rls.RateLimitRequest
	err     error
	permit  permit
}

// A codec hands the handler a request that cannot be decoded. gRPC would reply
// with an error, so a client of Envoy could pass by putting a stray byte in a header.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(protocodec.Name)} }

func (c codec) Unmarshal(data mem.BufferSlice, into any) error {
	r, ok := into.(*received)
	if !ok {
		return c.CodecV2.Unmarshal(data, into)
	}
	if data.Len() > maxRequestBytes {
		r.fail(data, errTooLarge)
		return nil
	}
	if err := r.permit.await(data); err != nil {
		return err // the call has ended
	}
	if err := c.CodecV2.Unmarshal(data, &r.request); err != nil {
		r.fail(data, errMalformed)
	}
	return nil
}

// fail decodes only the first field, where Envoy puts the domain, so that the error
// can be counted against its policy.
func (r *received) fail(data mem.BufferSlice, err error) {
	head := make([]byte, 2<<10) // longer than any policy's domain
	head = head[:data.CopyTo(head)]
	_, _, size := protowire.ConsumeField(head)
	r.err = err
	if err := proto.Unmarshal(head[:max(size, 0)], &r.request); err != nil {
		r.request.Reset()
	}
}
