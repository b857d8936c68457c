// Package keys turns email addresses, user names, client addresses and tuples into
// limiter keys, so that respelling one identity does not earn a fresh quota. Start with
// [Email], [Username], [Address] and [Join]. Phone numbers are in package keys/phone.
//
// A key is for counting only. Folding merges spellings that may belong to
// different people, so never send mail to a key or find an account by one.
//
// Every function is safe for concurrent use. The Append forms write into the
// caller's buffer, and return it unextended with an error. No error quotes its
// input, so errors can be logged.
package keys
