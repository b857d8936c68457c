package envoy

import (
	"strconv"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/internal/server/service"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func TestABlockedKeyIsToldWhenToComeBack(t *testing.T) {
	s := start(t, perUser)
	order := operator.Order{Values: policy.Values{{Name: "user", Text: "kai"}}}
	_, err := s.service.Policies()[0].SetOverride(t.Context(), service.Operator{Name: "ana"}, order, 0, 24*time.Hour)
	testkit.Must(t, err)
	s.ask(ok, entries("user=kim"))
	response := s.ask(over, entries("user=kim"), entries("user=kai"))
	seconds, _ := strconv.ParseInt(header(response, "retry-after"), 10, 64)
	if seconds < 86_000 || seconds > 86_401 || response.Statuses[1].DurationUntilReset.GetSeconds() != seconds {
		t.Errorf("got %v, want a wait of a day", response)
	}
}
