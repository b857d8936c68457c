package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const (
	bearer      = "Authorization: Bearer " + benchToken + "\r\n"
	adminBearer = "Authorization: Bearer " + adminToken + "\r\n"
	fromProxy   = "X-Rollcap-Token: " + benchToken + "\r\n" +
		"X-Forwarded-For: 198.51.100.23\r\nX-Forwarded-Method: GET\r\nX-Forwarded-Host: site.test\r\nX-Forwarded-Uri: /\r\n"

	policyFile = `policies:
  served-roomy: {rules: [{key: email, %[1]s}]}
  served-full: {rules: [{key: email, %[2]s}]}
  proxied-allow: {rules: [{name: user, key: header.user, %[1]s}]}
  proxied-cost: {proxy_sets: [header.cost], rules: [{name: user, key: header.user, cost: header.cost, %[1]s}]}
  proxied-refuse: {rules: [{name: user, key: header.user, %[2]s}]}
  edited: {rules: [{key: email, limit: %[3]d, window: 1h}]}
`
)

// A policyServer is rollcap serve with a token and a policy file.
type policyServer struct {
	daemon
	testbed     *testbed
	file        string
	args        []string
	editedLimit int
}

func (s *testbed) startPolicyServer(b backend) *policyServer {
	p := &policyServer{testbed: s, file: filepath.Join(s.TempDir(), "policies.yaml")}
	p.args = []string{"--config", p.file, "--store", b.flag, "--store-timeout=20s", "--token", benchToken, "--data", s.TempDir()}
	p.edit()
	p.daemon = s.startRollcap(p.args...)
	return p
}

// edit writes the file with a new limit in one policy.
func (p *policyServer) edit() {
	const rule = "limit: %d, window: %v"
	p.editedLimit++
	text := fmt.Sprintf(policyFile, fmt.Sprintf(rule, roomyRule.Limit, roomyRule.Window), fmt.Sprintf(rule, fullRule.Limit, fullRule.Window), p.editedLimit)
	exitOn(os.WriteFile(p.file, []byte(text), 0o600))
}

// awaitEdit peeks at a cost that only the latest limit allows.
func (p *policyServer) awaitEdit() {
	peek := rollcapBody(distinct(1), fmt.Sprint(`,"cost":`, p.editedLimit)).toRollcap("edited", "peek", bearer)
	c := &httpCaller{address: p.http}
	for start := time.Now(); !peek(c, 0); {
		if time.Since(start) > time.Minute {
			p.testbed.Fatalf("the edit was not loaded: %s", p.Output())
		}
	}
}

func (p *policyServer) reload() time.Duration {
	p.edit()
	start := time.Now()
	p.Signal(syscall.SIGHUP)
	p.awaitEdit()
	return time.Since(start)
}

func (p *policyServer) reopen() time.Duration {
	p.Kill()
	start := time.Now()
	p.daemon = p.testbed.startRollcap(p.args...)
	p.awaitEdit()
	return time.Since(start)
}

func (p *policyServer) operations(blocked stream) (all []operation) {
	withToken := metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+benchToken)
	// target returns where an operation goes, and the end of its JSON.
	target := func(via, name string) (policy string, keys stream, members string) {
		switch name {
		case opRefuse:
			return "served-full", blocked, ""
		case opCost:
			members = fmt.Sprint(`,"cost":`, operationCost)
		}
		return "served-roomy", usersOf(via, name), members
	}
	for _, name := range []string{opRefuse, opAllow, opPeek, opCost, opRefund, opReset} {
		policy, keys, members := target("HTTP", name)
		all = append(all, operation{"HTTP", p.httpWorkload(name, overHTTP(name, policy, rollcapBody(keys, members))), 1})
	}
	for _, name := range []string{opRefuse, opAllow, opPeek, opCost} {
		policy, keys, members := target("batch", name)
		if name == opPeek {
			members = `,"peek":true`
		}
		call := rollcapBody(keys, members).batch(batchSize).toRollcap(policy, "batch", bearer)
		all = append(all, operation{"batch of 100", p.httpWorkload(name, call), batchSize})
	}
	for _, name := range []string{opRefuse, opAllow, opCost} {
		_, keys, _ := target("forward-auth", name)
		path, cost := policyPath("proxied-"+name, "auth"), fmt.Sprintf("Cost: %d\r\n", operationCost)
		call := func(c *httpCaller, n int) bool { return c.post(path, fromProxy, cost, "User: ", keys.at(n), "\r\n") }
		all = append(all, operation{"forward-auth", p.httpWorkload(name, call), 1})
	}
	hits := map[string]*wrapperspb.UInt64Value{opCost: wrapperspb.UInt64(operationCost)}
	for _, name := range []string{opRefuse, opAllow, opCost} {
		policy, keys, _ := target("Envoy", name)
		all = append(all, operation{"Envoy", p.testbed.envoyWorkload(name, p.daemon, envoyCall{withToken, policy, keys, hits[name]}), 1})
	}
	return all
}

func overHTTP(operation, policy string, request body) httpCall {
	allow := request.toRollcap(policy, "allow", bearer)
	switch operation {
	case opPeek:
		return request.toRollcap(policy, "peek", bearer)
	case opReset:
		reset := request.toRollcap(policy, "reset", adminBearer)
		return func(c *httpCaller, n int) bool { return allow(c, n) && reset(c, n) }
	case opRefund:
		reserve, refund := request.toRollcap(policy, "reserve", bearer), policyPath(policy, "refund")
		return func(c *httpCaller, n int) bool {
			allowed := reserve(c, n)
			_, ticket, _ := bytes.Cut(c.reply.Bytes(), []byte(`"ticket"`)) // the last member
			c.body = append(append(c.body[:0], `{"ticket"`...), ticket...)
			return allowed && c.post(refund, bearer)
		}
	}
	return allow
}
