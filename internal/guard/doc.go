// Package guard is what the HTTP middleware and the gRPC interceptors have in common. It
// imports neither gRPC nor the code that reads policy files, so that a program links only
// what it uses.
//
// Start with policy.go for the rules and their reloads, and binding.go for how a request's
// fields reach them. report.go takes the true costs that handlers report, and
// costs.go records them.
package guard
