package rollcap_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rollcap/rollcap"
)

func banning(r rollcap.Rule, remember time.Duration, lengths ...time.Duration) rollcap.Rule {
	r.Ban = &rollcap.Ban{Lengths: lengths, Remember: remember}
	return r
}

var tokensRule = rollcap.Rule{Name: "tokens", Limit: 1000, Window: time.Minute, ChargeAfter: true}

func TestBadSettingsForIDsBansAndOutages(t *testing.T) {
	one := func(r rollcap.Rule) rollcap.Config { return rollcap.Config{Rules: []rollcap.Rule{r}} }
	rules, inMemory := []rollcap.Rule{threeAnHour}, newMemoryStore(t, 1<<20)
	for mention, config := range map[string]rollcap.Config{
		"a ban of 999µs":         one(banning(threeAnHour, 0, 999*time.Microsecond)),
		"a ban of 8784h":         one(banning(threeAnHour, 0, rollcap.MaxWindow)),
		"a ban with 0 lengths":   one(banning(threeAnHour, 0)),
		"remember does nothing":  one(banning(threeAnHour, time.Hour, time.Minute)),
		"ends during the ban":    one(banning(threeAnHour, time.Minute, time.Minute, time.Hour)),
		"at most 366 days":       one(banning(threeAnHour, rollcap.MaxWindow+1, time.Minute, time.Hour)),
		"keeps for itself":       one(rollcap.Rule{Name: "user\x00ban", Limit: 1, Window: time.Hour}),
		"repeat window -1s":      {Rules: rules, RepeatWindow: -time.Second},
		"needs a Store":          {Rules: rules, Fallback: inMemory},
		"FailOpen and Fallback":  {Name: "p", Rules: rules, Store: newFarStore(t), Fallback: inMemory, FailOpen: true},
		"not support bans":       {Name: "p", Rules: []rollcap.Rule{banning(threeAnHour, 0, time.Hour)}, Store: newFarStore(t)},
		"not support charging":   {Name: "p", Rules: []rollcap.Rule{tokensRule}, Store: newFarStore(t)},
		"not support request id": {Name: "p", Rules: rules, Store: newFarStore(t), RepeatWindow: time.Minute},
	} {
		_, err := rollcap.Open(t.Context(), config)
		got(rollcap.Decision{}, err).fails(t, rollcap.ErrInvalid, mention)
	}
}

func TestBadIDsAndTrueCostsChangeNothing(t *testing.T) {
	l, ctx := newLimiter(t, userRule), t.Context()
	_, r, _ := l.Reserve(ctx, "kai")
	_, twice := r.SettleEach(ctx, []rollcap.TrueCost{{Rule: "user", Cost: 1}, {Rule: "user", Cost: 2}})
	charge := rollcap.Request{Checks: []rollcap.Check{{Rule: "tokens", Key: "kai", Cost: 1}}, Charge: true, Peek: true}
	for mention, a := range map[string]answer{
		"the id has 129 bytes": got(l.WithID(strings.Repeat("i", 129)).Allow(ctx, "kai")),
		"true cost -1":         {err: r.Settle(ctx, -1)},
		"no rule has that":     {err: r.Settle(ctx, 1, "usr")},
		"two true costs":       {err: twice},
		"nothing to charge":    got(l.Charge(ctx, "kai")),
		"neither peek":         do(ctx, newLimiter(t, tokensRule), charge),
	} {
		a.fails(t, rollcap.ErrInvalid, mention)
	}
	got(l.Peek(ctx, "kai")).allows(t, 1)
	got(rollcap.Decision{}, r.Settle(ctx, 0)).is(t, rollcap.Decision{})
	got(l.Peek(ctx, "kai")).allows(t, 2)
}

func TestAStoreWithoutModesFailsOnlyTheCallsThatNeedThem(t *testing.T) {
	ctx := t.Context()
	l := open(t, rollcap.Config{Name: "p", Rules: []rollcap.Rule{threeAnHour}, Store: newFarStore(t)})
	d, r, err := l.Reserve(ctx, "kai")
	got(d, err).allows(t, 2)
	got(l.WithID("1").Allow(ctx, "kai")).fails(t, rollcap.ErrInvalid, "not support request ids")
	answer{err: r.Settle(ctx, 2)}.fails(t, rollcap.ErrInvalid, "not support settling")
	do(ctx, l, rollcap.Request{Checks: []rollcap.Check{{Key: "kai", Cost: 1, Since: &noon}}}).fails(t, rollcap.ErrInvalid, "Since")
	got(l.Peek(ctx, "kai")).allows(t, 2)
}

func TestAnotherProcessSettlesAMarshalledReservation(t *testing.T) {
	ctx := t.Context()
	config := rollcap.Config{Name: "p", Rules: []rollcap.Rule{userRule, tokensRule}, Store: newMemoryStore(t, 1<<20)}
	_, r, _ := open(t, config).WithID("1").Reserve(ctx, "kai", "kai")
	data, _ := r.MarshalBinary()

	config.Rules = []rollcap.Rule{tokensRule, gameRule}
	other := open(t, config)
	r, err := other.UnmarshalReservation(data)
	for _, repeated := range []bool{false, true} {
		s, settleErr := r.SettleEach(ctx, []rollcap.TrueCost{{Rule: "tokens", Cost: 998}, {Rule: "game", Cost: 1}})
		if errors.Join(err, settleErr) != nil || fmt.Sprint(s) != fmt.Sprint(rollcap.Settlement{Rules: []string{"tokens"}, Repeated: repeated}) {
			t.Fatalf("got %+v, errors %v and %v", s, err, settleErr)
		}
	}
	got(other.Peek(ctx, "kai", "kai")).allows(t, 2)
}

func TestTheMostRulesEachWithABanAndAnID(t *testing.T) {
	rules, keys := namedRules(rollcap.MaxRules), make([]string, rollcap.MaxRules)
	for i := range rules {
		rules[i].Window = time.Minute
		rules[i], keys[i] = banning(rules[i], 0, time.Hour), "kai"
	}
	l := newLimiter(t, rules...)
	got(l.WithID("1").AllowAt(t.Context(), noon, keys...)).allows(t, 0)
	got(l.WithID("2").AllowAt(t.Context(), noon, keys...)).is(t, rollcap.Decision{RetryAfter: time.Hour, Marks: rollcap.Marks{Banned: true}})
}

func TestAFullStoreForgetsNoIDOrBanAndStillRefuses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, s := t.Context(), newMemoryStore(t, 256<<10)
		l := open(t, rollcap.Config{Name: "p", Rules: []rollcap.Rule{banning(userRule, 0, time.Hour)}, Store: s})
		s.SetRulesInUse(map[string][]string{"p": {"user"}})
		whole, ban := l.WithCost(2), rollcap.Decision{RetryAfter: time.Hour, Marks: rollcap.Marks{Banned: true}}
		got(whole.WithID("first").Allow(ctx, "kai")).allows(t, 0)
		got(l.Allow(ctx, "kai")).is(t, ban)

		var users []string
		for i, failed := 0, 0; failed < 1000; i++ {
			user := fmt.Sprint(i)
			_, err := whole.WithID(user).Allow(ctx, user)
			if err == nil {
				users = append(users, user)
				continue
			}
			failed++
			answer{err: err}.fails(t, rollcap.ErrMemoryCap, "")
			got(l.Peek(ctx, user)).allows(t, 2)
		}
		unbanned := 0
		for _, user := range users {
			d, err := l.Allow(ctx, user)
			if !d.Banned {
				unbanned++
				got(d, err).refuses(t, time.Minute)
			}
		}
		if unbanned == 0 {
			t.Error("every ban found space, so the store was not full")
		}
		got(l.Allow(ctx, "kai")).is(t, ban)
		got(whole.WithID("first").Allow(ctx, "kai")).is(t, rollcap.Decision{Allowed: true, Marks: rollcap.Marks{Repeated: true}})
	})
}

func TestAnEstimateOfNothingIsAnotherRequestThanOneOfAUnit(t *testing.T) {
	l := newLimiter(t, userRule).WithID("1")
	reserve := func(noCost bool) answer {
		return do(t.Context(), l, rollcap.Request{Checks: []rollcap.Check{{Rule: "user", Key: "kai", Cost: 1, NoCost: noCost}}, Reserve: true})
	}
	reserve(true).allows(t, 2)
	reserve(false).is(t, rollcap.Decision{Allowed: true, Remaining: 1})
}
