package server

import (
	"testing"
	"time"
)

func TestTheWaitForAnEstimateOfNothingOutlastsABlock(t *testing.T) {
	config := newConfig(t)
	writePolicies(t, config, `policies: {chat: {rules: [{key: account, limit: 10, window: 1h, cost: tokens}]}}`)
	s := start(t, config)
	const unknown = `{"fields": {"account": "kai", "tokens": 0}}`
	s.expect(s.settle("chat", s.reserve("chat", unknown), `"fields": {"tokens": 50}`), 200)
	s.override("chat", `{"fields": {"account": "kai"}}`, `"limit": 0, "for": "10m"`)
	s.expectWait(s.expect(s.post("chat/reserve", unknown), 429), time.Hour)
	s.expectWait(s.expect(s.post("chat/allow", unknown), 429), 10*time.Minute)
}
