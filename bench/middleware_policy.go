package main

import (
	"fmt"
	"net/http"
	"runtime"

	"github.com/rollcap/rollcap/httplimit"
	"github.com/rollcap/rollcap/policy"
)

// middlewareFromFile has the rule and the headers of the first of middlewares.
var middlewareFromFile = middleware{"from a file", func(p path, next http.Handler) (http.Handler, func()) {
	text := fmt.Sprintf("policies: {api: {rules: [{key: ip, limit: %d, window: %dms, public: true}]}}", p.limit, p.window.Milliseconds())
	l := must(must(policy.Parse("bench.yaml", []byte(text))).Open(ctx, "api", nil))
	return must(httplimit.FromPolicy(l, nil, nil)).Handler(next), func() { exitOn(l.Close()) }
}}

func compareMiddlewareFromFile() {
	printHeader("Clients, path", "Built by hand, ns (allocations)", "From a file, ns (allocations)", "File ÷ hand")
	for _, p := range []path{allowedShort, allowedLong, refused} {
		for _, s := range spreads[:2] {
			name := "policy file, " + s.name + ", " + p.name
			if !selected(name) {
				continue
			}
			addrs := s.remoteAddrs()
			var byHand, fromFile []sample
			for range *rounds {
				runtime.GC()
				byHand = append(byHand, middlewares[0].measure(addrs, p))
				runtime.GC()
				fromFile = append(fromFile, middlewareFromFile.measure(addrs, p))
			}
			cell := func(s []sample) string { return fmt.Sprintf("%.0f (%.0f)", median(s, nanos), median(s, allocs)) }
			printRow(name, cell(byHand), cell(fromFile), fmt.Sprintf("%.2f", median(fromFile, nanos)/median(byHand, nanos)))
		}
	}
}
