package forwardauth

import (
	"strconv"
	"testing"
	"time"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/internal/server/service"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func TestABlockedRangeIsToldWhenToComeBack(t *testing.T) {
	b := startBackend(t, testToken, site("{key: ip, "+once))
	order := operator.Order{Values: policy.Values{{Name: "ip", Text: "192.0.2.0/24"}}}
	_, err := b.service.Policies()[0].SetOverride(t.Context(), service.Operator{Name: "ana"}, order, 0, 24*time.Hour)
	testkit.Must(t, err)
	b.ask(204, "X-Forwarded-For: 192.0.3.1")
	wait := b.ask(429, "X-Forwarded-For: 192.0.2.1").header.Get("Retry-After")
	if seconds, _ := strconv.Atoi(wait); seconds < 86_000 || seconds > 86_401 {
		t.Errorf("Retry-After is %q, want a day", wait)
	}
}
