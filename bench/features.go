package main

import (
	"runtime"
	"strconv"
	"time"

	"github.com/rollcap/rollcap"
)

// A feature is something that a policy or its caller can add to a plain Allow.
type feature struct {
	name    string
	ban, id bool
}

// compareFeatures times what an id and a ban add to Allow in memory.
func compareFeatures() {
	printVariantsHeader("Feature, rules, path", "Plain", "With it")
	id, ban := feature{name: "a new id", id: true}, feature{name: "a ban", ban: true}
	for _, row := range []struct {
		feature
		path
	}{{id, allowedShort}, {ban, allowedShort}, {ban, refused}} {
		for _, rules := range []int{1, 3} {
			name := row.feature.name + ", " + strconv.Itoa(rules) + ", " + row.path.name
			compareVariants(name, feature{}.on(row.path, rules), row.on(row.path, rules))
		}
	}
}

// on returns a variant with some rules on one key, the first of which has the feature's ban.
// Ids are kept for a second, so that their table is large but stays within the cap.
func (f feature) on(p path, rules int) variant {
	return func() (*driver, *rollcap.Limiter) {
		config := rollcap.Config{RepeatWindow: time.Second}
		for i := range rules {
			config.Rules = append(config.Rules, rollcap.Rule{Name: "rule" + strconv.Itoa(i), Limit: p.limit, Window: p.window})
		}
		if f.ban {
			config.Rules[0].Ban = &rollcap.Ban{Lengths: []time.Duration{time.Hour, 24 * time.Hour}}
		}
		l, users, requests := must(rollcap.Open(ctx, config)), spreads[1], int64(0)
		keys := make([]string, rules)
		d := &driver{keys: users.stream(), allow: func(user string) bool {
			for i := range keys {
				keys[i] = user
			}
			if !f.id {
				return must(l.Allow(ctx, keys...)).Allowed
			}
			requests++
			return must(l.WithID(strconv.FormatInt(requests, 16)).Allow(ctx, keys...)).Allowed
		}}
		p.warm(d, users.keys)
		if f.id {
			d.runFor(config.RepeatWindow, 1)
			runtime.GC()
		}
		return d, l
	}
}
