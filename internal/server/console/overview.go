package console

import (
	"net/http"
	"slices"
	"time"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/server/service"
)

type overview struct {
	NowMS    int64     `json:"now_ms"`
	StepMS   int64     `json:"step_ms"`
	Policies []summary `json:"policies"`
	Selected *details  `json:"selected"`
}

type summary struct {
	Name    string   `json:"name"`
	History []column `json:"history"`
	// Waiting counts the selected policy's recent refusals whose wait is not over.
	Waiting int `json:"waiting"`
}

type details struct {
	summary
	Inputs   []input   `json:"inputs"`
	Rules    []rule    `json:"rules"`
	Refusals []refusal `json:"refusals"`
	Unlisted int       `json:"unlisted"`
}

// An input is a field that a request may bring.
type input struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
	// Role is "key" if any rule is keyed on it, and otherwise "cost" or "condition".
	Role string `json:"role"`
}

type rule struct {
	Name      string      `json:"name"`
	Key       []string    `json:"key"`
	Limit     int         `json:"limit"`
	Window    string      `json:"window"`
	WindowMS  float64     `json:"window_ms"`
	When      []condition `json:"when"`
	CostField string      `json:"cost_field"`
	Overrides int         `json:"overrides"`
	Optional  bool        `json:"optional"`
	Shadow    bool        `json:"shadow"`
}

type condition struct {
	Field  string   `json:"field"`
	Values []string `json:"values"`
}

// overview gives the details of the policy in the query, or else of the first.
func (c *Console) overview(r *http.Request) (overview, error) {
	o := overview{NowMS: time.Now().UnixMilli(), StepMS: step.Milliseconds(), Policies: []summary{}}
	policies := c.service.Policies()
	wanted := r.URL.Query().Get("policy")
	selected := max(slices.IndexFunc(policies, func(p *service.Policy) bool { return p.Name == wanted }), 0)
	for i, p := range policies {
		s := summary{Name: p.Name, History: c.history.of(p)}
		if i == selected {
			refused, err := p.Refused(r.Context())
			if err != nil {
				return o, err
			}
			for _, refusal := range refused.Recent {
				if refusal.Now != nil && refusal.Now.Refused {
					s.Waiting++
				}
			}
			o.Selected = &details{summary: s, Inputs: inputsOf(p.Policy), Rules: each(p.Rules, describeRule), Refusals: each(refused.Recent, describeRefusal), Unlisted: refused.Unlisted}
		}
		o.Policies = append(o.Policies, s)
	}
	return o, nil
}

func inputsOf(p *policy.Policy) []input {
	return each(p.Inputs(), func(field policy.Field) input {
		in := input{field.Name, field.Kind.String(), "condition"}
		for i := range p.Rules {
			if slices.ContainsFunc(p.Rules[i].Key, func(part policy.Field) bool { return part.Named(field.Name) }) {
				in.Role = "key"
				break
			}
			if field.Named(p.Rules[i].CostField) {
				in.Role = "cost"
			}
		}
		return in
	})
}

func describeRule(r policy.Rule) rule {
	return rule{
		Name: r.Name, Limit: r.Limit, Window: policy.FormatWindow(r.Window), WindowMS: r.Window.Seconds() * 1000,
		CostField: r.CostField, Overrides: r.Overrides(), Optional: r.Optional, Shadow: r.Shadow,
		Key:  each(r.Key, fieldName),
		When: each(r.When, func(c policy.Condition) condition { return condition{c.Field.Name, each(c.Values, spell)} }),
	}
}

// each converts a list. The result is never nil, which JSON would write as null.
func each[From, To any](list []From, convert func(From) To) []To {
	converted := make([]To, len(list))
	for i, item := range list {
		converted[i] = convert(item)
	}
	return converted
}
