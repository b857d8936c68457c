package main

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/policy"
)

const manyRanges = 10_000

// ruleOn returns a line of a policy file, with a rule that admits every call.
func ruleOn(name, key, settings string) string {
	return fmt.Sprintf("      - {name: %s, key: %s, limit: %d, window: %v, %s}\n", name, key, allowedShort.limit, allowedShort.window, settings)
}

// threeRules returns the rules that apply in every row, each with its own settings.
func threeRules(onIP, onAccount, onGame string) string {
	return ruleOn("ip", "ip", onIP) + ruleOn("account", "account", onAccount) + ruleOn("game", "game", onGame)
}

// mostRules returns three rules with one condition, among as many with others as a policy holds.
func mostRules(met, othersFormat string) string {
	var rules strings.Builder
	for i := range rollcap.MaxRules - 3 {
		rules.WriteString(ruleOn(fmt.Sprint("other", i), "account", fmt.Sprintf(othersFormat, i)))
	}
	return rules.String() + threeRules(met, met, met)
}

// randomRanges lists distinct ranges of several sizes, each followed by suffix. They lie
// among the clients' addresses, or else just beside them.
func randomRanges(suffix string, amongClients bool) string {
	random, ranges := rand.New(rand.NewPCG(1, 1)), []string{}
	for taken := map[netip.Prefix]bool{}; len(ranges) < manyRanges; {
		addr := [4]byte{198, byte(100 + random.IntN(4)), byte(random.IntN(256)), byte(random.IntN(256))}
		bits := 22 + random.IntN(11)
		if !amongClients {
			addr[3], bits = byte(random.IntN(96)), max(bits, 27) // A client's last number is 100 or more.
		}
		network := netip.PrefixFrom(netip.AddrFrom4(addr), bits).Masked()
		if !taken[network] {
			taken[network] = true
			ranges = append(ranges, network.String()+suffix)
		}
	}
	return strings.Join(ranges, ", ")
}

// comparePolicies times policies that differ in size, of which the same three rules apply.
func comparePolicies() {
	exempt := "unless: {ip: [" + randomRanges("", false) + "]}"
	rows := []struct{ name, rules string }{
		{"3 plain rules", threeRules("", "", "")},
		{"10,000 ranges in `unless`", threeRules(exempt, "", "")},
		{"10,000 ranges in the `unless` of each rule", threeRules(exempt, exempt, exempt)},
		{"10,000 ranges in `overrides`", threeRules("overrides: {"+randomRanges(": 999999", true)+"}", "", "")},
		{"256 rules, by a field's value", mostRules("when: {plan: pro}", "when: {plan: plan%d}")},
		{"256 rules, by range", mostRules("when: {ip: 198.0.0.0/8}", "when: {ip: 10.%d.0.0/16}")},
		{"256 rules, by path pattern", mostRules(`when: {path: "/v1/orders/{id}"}`, `when: {path: "/v1/route%d/{id}"}`) + "    fields: {path: path}\n"},
	}
	clients := spreads[1].remoteAddrs()
	drivers := make([]*driver, len(rows))
	for i, row := range rows {
		file := must(policy.Parse(row.name, []byte("policies:\n  api:\n    rules:\n"+row.rules)))
		limiter := must(file.Open(ctx, "api", nil))
		defer func() { exitOn(limiter.Close()) }()
		fields := policy.Fields{"account": "kai", "game": "chess", "plan": "pro", "path": "/v1/orders/4711"}
		drivers[i] = &driver{keys: clients, allow: func(addr string) bool {
			fields["ip"] = addr
			return must(limiter.Allow(ctx, fields)).Allowed
		}}
		drivers[i].runOnce(1)
	}
	samples := make([][]sample, len(rows))
	for range *rounds {
		for i, d := range drivers {
			samples[i] = append(samples[i], allowedShort.verify(rows[i].name, d.runFor(sampleTime, 1)))
		}
	}
	printHeader("Policy, of which 3 rules apply", "ns", "Allocations", "÷ plain")
	for i, row := range rows {
		cost := median(samples[i], nanos)
		printRow(row.name, fixed(cost, 0), fixed(median(samples[i], allocs), 1), fixed(cost/median(samples[0], nanos), 2))
	}
}
