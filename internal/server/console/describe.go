package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcap/rollcap/internal/policy"
)

// details describe a policy as its file has it.
type details struct {
	Name     string   `json:"name"`
	Inputs   []input  `json:"inputs"`
	Rules    []rule   `json:"rules"`
	Settings []string `json:"settings"`
	// Outage is what becomes of requests while the store is away: "refuse", "allow" or "local".
	Outage string `json:"outage"`
}

// An input is a field for which a form has a box.
type input struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Role is the first of roles that the field has in any rule.
	Role string `json:"role"`
}

// roles say what a field is for. Only an operator can give a derived field, as part of a key.
var roles = []string{"key", "derived", "condition", "cost"}

type rule struct {
	Name      string   `json:"name"`
	Key       []string `json:"key"`
	Limit     int      `json:"limit"`
	Window    string   `json:"window"`
	WindowMS  float64  `json:"window_ms"`
	CostField string   `json:"cost_field"`
	Shadow    bool     `json:"shadow"`
	// Scope says in words which requests the rule is for, and is "" if it is for all.
	Scope    string   `json:"scope"`
	Settings []string `json:"settings"`
}

func describePolicy(p *policy.Policy) *details {
	d := &details{Name: p.Name, Inputs: inputsOf(p), Rules: each(p.Rules, describeRule), Settings: orEmpty(p.Details()), Outage: "refuse"}
	switch {
	case p.FailOpen:
		d.Outage = "allow"
	case p.JudgesLocally:
		d.Outage = "local"
	}
	return d
}

func inputsOf(p *policy.Policy) []input {
	inputs := each(p.Inputs(), func(f policy.Field) input { return input{f.Name, f.Kind.String(), "cost"} })
	give := func(field policy.Field, name, role string) {
		at := slices.IndexFunc(inputs, func(in input) bool { return strings.EqualFold(in.Name, name) })
		if at < 0 {
			inputs = append(inputs, input{name, field.Kind.String(), role})
		} else if slices.Index(roles, role) < slices.Index(roles, inputs[at].Role) {
			inputs[at].Role = role
		}
	}
	for i := range p.Rules {
		for _, use := range p.Rules[i].Uses() {
			switch use.Role {
			case policy.RoleCost:
			case policy.RoleKey:
				give(use.Field, use.Source(), "key")
				give(use.Field, use.Name, "derived")
			default:
				give(use.Field, use.Source(), "condition")
			}
		}
	}
	return inputs
}

func describeRule(r policy.Rule) rule {
	var scope []string
	if len(r.When) > 0 {
		scope = append(scope, fmt.Sprint("when ", r.When))
	}
	if len(r.Unless) > 0 {
		scope = append(scope, fmt.Sprint("unless ", r.Unless))
	}
	return rule{
		Name: r.Name, Key: each(r.Key, func(f policy.Field) string { return f.Name }), Limit: r.Limit,
		Window: policy.FormatWindow(r.Window), WindowMS: r.Window.Seconds() * 1000,
		CostField: r.CostField, Shadow: r.Shadow, Scope: strings.Join(scope, ", "), Settings: orEmpty(r.Details()),
	}
}
