// Package httplimit puts a [rollcap.Limiter] in front of HTTP handlers.
//
//	guard, err := httplimit.New(limiter, nil, httplimit.ClientAddr())
//	mux.Handle("/api/", guard.Handler(api))
//
// A refusal is a 429 that says how long to wait, a request without its key is a
// 400, and a failure of the store is a 503. None of them reaches the handler.
//
// Start with [New], and choose a [Key] for each rule. [Guard.Handler] is the
// middleware, and [Guard.Allow] does the same from inside a handler.
// [FromPolicy] makes a guard from a policy file, and [NewTransport] limits outgoing calls.
package httplimit
