package policy

import (
	"fmt"
	"strings"
	"time"

	"github.com/rollcap/rollcap"
)

func decodeBan(n node, rule *Rule) error {
	const want = "the length of a ban, such as 15m, or growing ones, such as [15m, 1h, 24h]"
	items, err := n.oneOrList()
	switch {
	case err != nil:
		return err
	case len(items) == 0 || len(items) > rollcap.MaxBanLengths:
		return n.errorf("the ban has %d lengths: want 1 to %d, such as [15m, 1h, 24h]", len(items), rollcap.MaxBanLengths)
	case rule.Shadow:
		return n.errorf(`a shadow rule refuses nothing, so it cannot ban: remove "ban" or "shadow"`)
	case rule.Limit == 0 && len(rule.Tiers) == 0 && rule.LimitFrom == "" && rule.Overrides() == 0:
		return n.errorf(`a limit of 0 refuses every request and starts no ban: remove "ban", or raise the limit`)
	}
	rule.Ban = new(rollcap.Ban)
	for _, item := range items {
		if strings.Contains(item.Value, ",") {
			return item.mismatch(want)
		}
		length, err := decodeScalar(item, want, func(text string) (time.Duration, error) { return parseDurationUpTo(rollcap.MaxBan, "ban", text) })
		if err != nil {
			return err
		}
		rule.Ban.Lengths = append(rule.Ban.Lengths, length)
	}
	return nil
}

func decodeRemember(n node, rule *Rule) (err error) {
	if rule.Ban == nil {
		return n.errorf(`"remember" is how long bans are remembered: add a "ban", or remove it`)
	}
	rule.Ban.Remember, err = decodeDuration(n, "remember", "a length of time, such as 7d")
	if err != nil {
		return err
	}
	if err := rule.Validate(); err != nil {
		return n.errorf("%s", strings.TrimPrefix(err.Error(), fmt.Sprint(rollcap.ErrInvalid, ": ")))
	}
	return nil
}

func decodeDuration(n node, setting, want string) (time.Duration, error) {
	return decodeScalar(n, want, func(text string) (time.Duration, error) { return ParseDuration(setting, text) })
}
