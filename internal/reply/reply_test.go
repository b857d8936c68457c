package reply

import (
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
)

func TestDecisionMembers(t *testing.T) {
	encoder := NewDecisionEncoder([]rollcap.Rule{{Name: "ip"}, {Name: "user"}, {Name: `a"b`}})
	for _, c := range []struct {
		decision  rollcap.Decision
		refusedBy RuleSet
		want      string
	}{
		{rollcap.Decision{Allowed: true, Remaining: 2}, RuleSet{}, `"allowed":true,"remaining":2,"retry_after_ms":0,"refused_by":[]`},
		{rollcap.Decision{Allowed: true, Remaining: rollcap.Unlimited}, RuleSet{}, `"allowed":true,"remaining":null,"retry_after_ms":0,"refused_by":[]`},
		{rollcap.Decision{RetryAfter: time.Microsecond}, RuleSet{0b010}, `"allowed":false,"remaining":0,"retry_after_ms":1,"refused_by":["user"]`},
		{rollcap.Decision{RetryAfter: time.Second}, RuleSet{0b101}, `"allowed":false,"remaining":0,"retry_after_ms":1000,"refused_by":["ip","a\"b"]`},
		{rollcap.Decision{Remaining: 1, RetryAfter: rollcap.Never}, RuleSet{0b001}, `"allowed":false,"remaining":1,"retry_after_ms":null,"refused_by":["ip"]`},
	} {
		got := string(encoder.AppendMembers(nil, c.decision, c.refusedBy, RuleSet{}))
		if got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestShadowsAndDegradedAreReportedApart(t *testing.T) {
	encoder := NewDecisionEncoder([]rollcap.Rule{{Name: "a"}, {Name: "b"}, {Name: "c"}, {Name: "d"}})
	refusedBy, wouldRefuse := RuleSet{0b0010}, RuleSet{0b1001}
	got := string(encoder.AppendMembers(nil, rollcap.Decision{}, refusedBy, wouldRefuse))
	if want := `"refused_by":["b"],"would_refuse":["a","d"]`; !strings.HasSuffix(got, want) {
		t.Errorf("got %s, want it to end in %s", got, want)
	}
	got = string(encoder.AppendMembers(nil, rollcap.Decision{Allowed: true, Marks: rollcap.Marks{Degraded: true}}, RuleSet{}, RuleSet{}))
	if want := `"refused_by":[],"degraded":true`; !strings.HasSuffix(got, want) {
		t.Errorf("got %s, want it to end in %s", got, want)
	}
}
