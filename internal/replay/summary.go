package replay

import (
	"bytes"
	"encoding/json"
	"io"
	"time"

	"github.com/rollcap/rollcap/internal/reply/escape"
)

// A Summary is what a policy would have done to a log. Its keys, file names and
// causes are raw text, which each way of showing them must escape.
type Summary struct {
	Policy   string `json:"policy"`
	Requests int    `json:"requests"`
	Allowed  int    `json:"allowed"`
	Refused  int    `json:"refused"`
	// WouldRefuse counts the allowed requests that a shadow rule would have
	// refused. It is nil without shadow rules.
	WouldRefuse *int `json:"would_refuse,omitempty"`
	// Span is nil without requests.
	Span    *Span         `json:"span"`
	Logs    []Log         `json:"logs"`
	Skipped Skipped       `json:"skipped"`
	Rules   []RuleSummary `json:"rules"`

	timeline *timeline
}

// WriteJSON writes the summary as one JSON object.
func (s *Summary) WriteJSON(w io.Writer) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(s); err != nil {
		return err
	}
	_, err := w.Write(escape.JSON(text.Bytes()))
	return err
}

// A Log is one input, and how many requests it gave.
type Log struct {
	File     string `json:"file"`
	Requests int    `json:"requests"`
}

// A Span runs from the first to the last of some requests.
type Span struct {
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
}

// A RuleSummary is one rule's part in a Summary.
type RuleSummary struct {
	Name string `json:"name"`
	// Key lists the key's fields.
	Key []string `json:"key"`
	// When has the values that each field must have one of.
	When []Condition `json:"when,omitempty"`
	// Cost names the field that gives the rule its costs, if one does.
	Cost string `json:"cost,omitempty"`
	// Overrides counts the keys that the policy gives a limit of their own.
	Overrides int `json:"overrides,omitempty"`
	// Shadow says that the refused keys are those that the rule would refuse.
	Shadow bool `json:"shadow,omitempty"`
	Outcome
	Keys        int           `json:"keys"`
	MostRefused []KeyRefusals `json:"most_refused"`
	// BusiestWindow counts all keys together, and BusiestKey each one without
	// an override by itself. They are nil if nothing was asked.
	BusiestWindow *Peak `json:"busiest_window"`
	BusiestKey    *Peak `json:"busiest_key"`
	// Compare has the alternatives and the rule itself, by window and limit.
	Compare []Comparison `json:"compare,omitempty"`
}

// A Condition is a field and the values for which a rule applies.
type Condition struct {
	Field  string   `json:"field"`
	Values []string `json:"values"`
}

// An Outcome is what a rule refused at some limit and window.
type Outcome struct {
	Limit   int    `json:"limit"`
	Window  string `json:"window"`
	Refused int    `json:"refused"`
	// WouldRefuse takes the place of Refused, which is then 0, for a shadow rule.
	WouldRefuse *int `json:"would_refuse,omitempty"`
	KeysRefused int  `json:"keys_refused"`
	// Units is nil unless the rule's costs come from a field.
	Units *Units `json:"units,omitempty"`

	window time.Duration
}

// Units sums the costs of a rule's requests, and of those that it refused or as a shadow
// would have.
type Units struct {
	Asked   uint64 `json:"asked"`
	Refused uint64 `json:"refused"`
	// AtLeast says that a cost was too large to count in full, so these are lower bounds.
	AtLeast bool `json:"at_least,omitempty"`
}

// Refusals returns how many requests the rule refused, or as a shadow would have.
func (o Outcome) Refusals() int {
	if o.WouldRefuse != nil {
		return *o.WouldRefuse
	}
	return o.Refused
}

// A Comparison is the outcome of one limit within the whole policy.
type Comparison struct {
	Outcome
	// PolicyRefused counts the requests that any rule refused.
	PolicyRefused int  `json:"policy_refused"`
	Current       bool `json:"current"`
}

// KeyRefusals counts one key's requests and how many the rule refused.
type KeyRefusals struct {
	Key      string `json:"key"`
	Requests int    `json:"requests"`
	Refused  int    `json:"refused"`
}

// A Peak is the rolling window in which the most was asked for.
type Peak struct {
	Key string `json:"key,omitempty"`
	// Demand is the total cost of the requests, refused ones included.
	Demand uint64 `json:"demand"`
	// AtLeast says that a cost was too large to count in full, so Demand is a lower bound.
	AtLeast bool `json:"at_least,omitempty"`
	Span
}
