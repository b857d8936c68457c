package main

import (
	"fmt"
)

// compareOverrides loads two servers in memory, of which one has many overrides and resets in
// force. The memory store is the quickest, so any other hides more of their cost.
func compareOverrides() {
	s := newTestbed()
	defer s.close()
	args := []string{"--store=memory", "--rule=email+ip=1000000/1s", "--rule=email=1000000/1s", "--rule=ip=1000000000/1s"}
	plain, amended := s.startRollcap(args...), s.startRollcap(args...)

	// Of the users, a tenth have an override and another hundredth have been reset.
	users := distinct(scaled(loadKeys))
	overrides, resets := users.len()/10, users.len()/100
	order := func(call, members string, first, count int) {
		post := rollcapBody(users, members).toRollcap("default", call, adminBearer)
		amended.httpWorkload(call, func(c *httpCaller, n int) bool { return post(c, first+n) }).makeCalls(4, count)
	}
	order("override", `,"limit":2000000,"for":"1h"`, 0, overrides)
	order("reset", "", overrides, resets)

	keys := spread{keys: users.len()}.stream()
	request := body(func(dst []byte, n int) []byte {
		return appendAll(dst, `{"fields":{"email":"`, keys.at(n), `","ip":"198.51.100.23"}}`)
	})
	printHeader("Interface", "Overrides, resets", "Decisions/s", "Server CPU µs each", "More CPU")
	for _, size := range []int{1, batchSize} {
		name, post := "HTTP", request.toRollcap("default", "allow")
		if size > 1 {
			name, post = "HTTP, batches of 100", request.batch(size).toRollcap("default", "batch")
		}
		rates := interleave(manyCallers, plain.httpWorkload(name, post), amended.httpWorkload(name, post))
		for i, inForce := range []string{"none", fmt.Sprint(overrides, ", ", resets)} {
			path{name: name, allowed: true}.verify(inForce, sample{allowed: rates[i].allowed})
			r, more := rates[i].times(size), 100*(rates[i].cpuMicros/rates[0].cpuMicros-1)
			printRow(name, inForce, fixed(r.perSecond, 0), fixed(r.cpuMicros, 2), fixed(more, 0)+"%")
		}
	}
}
