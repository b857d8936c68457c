// Package policy lets a Go program enforce the policy files that the rollcap server
// and replay read. A request is a set of named fields, and the file says which of
// them make each rule's key.
//
//	file, err := policy.Load("policies.yaml")
//	login, err := file.Open(ctx, "login", nil)
//	defer login.Close()
//
//	d, err := login.Allow(ctx, policy.Fields{"account": name, "ip": r.RemoteAddr})
//
// Start with [Load], [File.Open] and [Limiter.Allow]. [Watch] opens a limiter that
// follows edits of its file, and packages httplimit and grpclimit make middleware from
// either kind. A program whose rules are fixed in its code needs only [rollcap.New].
package policy
