// Package guard is what the HTTP middleware and the gRPC interceptors have in common. It
// imports neither gRPC nor the code that reads policy files, so that a program links only
// what it uses.
package guard
