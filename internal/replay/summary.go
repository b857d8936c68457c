package replay

import (
	"bytes"
	"cmp"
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
	// Counting is nil if all requests are counted.
	*Counting
	// Banned counts the refused requests that started a ban or met one. It is nil unless a
	// rule has a ban.
	Banned *int `json:"banned,omitempty"`
	// WouldRefuse counts the allowed requests that a shadow rule would have
	// refused. It is nil without shadow rules.
	WouldRefuse *int `json:"would_refuse,omitempty"`
	// Span is nil without requests.
	Span *Span `json:"span"`
	Logs []Log `json:"logs"`
	LeftOut
	Rules []RuleSummary `json:"rules"`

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

// Counting describes the requests that were judged but not recorded.
type Counting struct {
	// Count has the conditions that the others meet.
	Count            []string `json:"count"`
	Uncounted        int      `json:"uncounted"`
	RefusedUncounted int      `json:"refused_uncounted"`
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
	Settings
	Outcome
	Keys        int           `json:"keys"`
	MostRefused []KeyRefusals `json:"most_refused"`
	// MostRefusedUncounted ranks the keys by their uncounted requests that were refused.
	MostRefusedUncounted []KeyRefusals `json:"most_refused_uncounted,omitzero"`
	// AbsentFields are those that the rule reads and no request has.
	AbsentFields []string `json:"absent_fields,omitempty"`
	// OtherLimits is nil if every request had the rule's limit.
	OtherLimits *OtherLimits `json:"other_limits,omitempty"`
	// BusiestWindow counts all keys together, and BusiestKey each one by itself, where it
	// had the rule's limit. They are nil if nothing was asked.
	BusiestWindow *Peak `json:"busiest_window"`
	BusiestKey    *Peak `json:"busiest_key"`
	// Compare has the alternatives and the rule itself, by window and limit.
	Compare []Comparison `json:"compare,omitempty"`
}

// OtherLimits counts the requests whose limit came from a tier, a field or an override, and
// how many of those the rule refused, or as a shadow would have.
type OtherLimits struct {
	Requests int `json:"requests"`
	Refused  int `json:"refused"`
}

// An Outcome is what a rule refused at some limit and window.
type Outcome struct {
	Limit   int    `json:"limit"`
	Window  string `json:"window"`
	Refused int    `json:"refused"`
	// WouldRefuse takes the place of Refused, which is then 0, for a shadow rule.
	WouldRefuse *int `json:"would_refuse,omitempty"`
	// These are the uncounted requests among the two above. They are nil if all are counted.
	RefusedUncounted     *int `json:"refused_uncounted,omitempty"`
	WouldRefuseUncounted *int `json:"would_refuse_uncounted,omitempty"`
	KeysRefused          int  `json:"keys_refused"`
	// Bans is nil unless the rule has a ban.
	Bans *Bans `json:"bans,omitempty"`
	// Units is nil unless the rule's costs come from a field.
	Units *Units `json:"units,omitempty"`

	window time.Duration
}

// Bans counts the bans that a rule started, the keys that had any, and the requests that it
// refused while they lasted.
type Bans struct {
	Started int `json:"started"`
	Keys    int `json:"keys"`
	Refused int `json:"refused"`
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

// uncountedRefusals returns how many of the Refusals were of uncounted requests.
func (o Outcome) uncountedRefusals() int { return *cmp.Or(o.WouldRefuseUncounted, o.RefusedUncounted) }

// A Comparison is the outcome of one limit within the whole policy.
type Comparison struct {
	Outcome
	// PolicyRefused counts the requests that any rule refused.
	PolicyRefused          int  `json:"policy_refused"`
	PolicyRefusedUncounted *int `json:"policy_refused_uncounted,omitempty"`
	Current                bool `json:"current"`
}

// KeyRefusals counts one key's requests and how many the rule refused.
type KeyRefusals struct {
	Key      string `json:"key"`
	Requests int    `json:"requests"`
	Refused  int    `json:"refused"`
	// RefusedUncounted and Bans are nil when the rule's are.
	RefusedUncounted *int `json:"refused_uncounted,omitempty"`
	Bans             *int `json:"bans,omitempty"`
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
