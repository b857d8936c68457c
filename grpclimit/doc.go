// Package grpclimit puts a [rollcap.Limiter] in front of a gRPC server.
//
//	guard, err := grpclimit.New(limiter, nil, grpclimit.ClientAddr())
//	server := grpc.NewServer(
//		grpc.ChainUnaryInterceptor(guard.Unary),
//		grpc.ChainStreamInterceptor(guard.Stream),
//	)
//
// A refusal is RESOURCE_EXHAUSTED, with the wait in a RetryInfo and in the trailer
// that gRPC's own retries obey. A call without a valid key is INVALID_ARGUMENT,
// and one that the store cannot judge is UNAVAILABLE.
//
// Start with [New], and choose a [Key] for each rule. [FromPolicy] makes a guard from
// a policy file.
package grpclimit
