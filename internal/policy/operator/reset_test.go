package operator

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAResetReachesEveryRuleWhoseKeyIncludesItsFields(t *testing.T) {
	in := newFleet(t, "").start(`{key: [account, ip], limit: 1, window: 1h}, {key: account, limit: 9, window: 1h},
      {key: [game, account, ip], limit: 9, window: 1h}, {key: game, limit: 9, window: 1h}, {limit: 99, window: 1h}`)
	for fields, want := range map[string]string{
		"account=kai":              "account+ip account game+account+ip",
		"IP=192.0.2.1":             "account+ip game+account+ip",
		"ip=192.0.2.1 account=kai": "account+ip game+account+ip",
		"game=7 account=kai":       "game+account+ip",
	} {
		if got := strings.Join(in.reset(fields), " "); got != want {
			t.Errorf("%s reset %s, want %s", fields, got, want)
		}
	}
	in.reset("", "all")
	in.reset("account=kai game=7", "account")
	for cause, bad := range map[string]Order{
		"no fields":               order(""),
		"has all of those fields": order("account=kai address=192.0.2.1"),
		"none of those rules":     order("account=kai address=192.0.2.1", "account+ip"),
		`"game"`:                  order("account=kai", "game"),
		`"ip"`:                    order("ip=10.0.0.0/8"),
	} {
		_, err := in.Reset(t.Context(), "ana", bad, in.limiter)
		expectInvalid(t, err, cause)
	}
}

func TestAResetByAnyPartFreesJustThoseKeys(t *testing.T) {
	const rules = "{key: [a, b, c], limit: 1, window: 1h, ban: [2h, 9h]}"
	keyOf := func(bits int) string { return fmt.Sprintf("a=%d b=%d c=%d", bits&1, bits>>1&1, bits>>2&1) }
	for subset := 1; subset < 8; subset++ {
		eachSecret(t, func(_ *testing.T, f *fleet) {
			one, other := f.start(rules), f.start(rules)
			for bits := range 8 {
				other.expect(keyOf(bits), true, false)
			}
			var given string
			for i, name := range []string{"a", "b", "c"} {
				if subset>>i&1 == 1 {
					given += name + "=1 "
				}
			}
			one.reset(given)
			for bits := range 8 {
				other.expect(keyOf(bits), bits&subset == subset, false)
			}
			// The bans' history has gone too, so the new ones have the first length.
			f.pass(2 * time.Hour)
			other.expect(keyOf(7), true)
		})
	}
}

func TestAResetLastsWhenTheWindowGrowsLater(t *testing.T) {
	f := newFleet(t, "")
	in := f.start("{key: [account, ip], limit: 1, window: 1m}")
	in.expect("account=kai ip=192.0.2.1", true, false)
	in.expect("account=kim ip=192.0.2.1", true, false)
	in.reset("account=kai")
	later := f.start("{key: [account, ip], limit: 1, window: 366d}")
	f.pass(365 * 24 * time.Hour)
	later.expect("account=kim ip=192.0.2.1", false)
	later.expect("account=kai ip=192.0.2.1", true, false)
}

func TestOnlyResetsThatHideNothingMakeRoom(t *testing.T) {
	f := newFleet(t, "")
	in := f.start("{key: [account, ip], limit: 1, window: 1h}")
	in.desk.maxResets = 2
	in.expect("account=a ip=192.0.2.1", true)
	in.reset("account=a")
	in.reset("account=b")
	in.load("{key: [account, ip], limit: 1, window: 1d}")
	f.pass(23 * time.Hour)
	_, err := in.Reset(t.Context(), "ana", order("account=c"), in.limiter)
	expectInvalid(t, err, "its limit of 2 resets")
	in.reset("account=b")
	in.reset("account=c ip=192.0.2.1")
	in.expect("account=a ip=192.0.2.1", true)
	f.pass(3 * time.Hour)
	in.reset("account=c")
	if _, resets := in.desk.count(); resets != 2 {
		t.Errorf("the store has %d resets, want 2", resets)
	}
}

func TestResetsOfWholeKeysLeaveRoomForTheOthers(t *testing.T) {
	in := newFleet(t, "").start("{key: [account, ip], limit: 1, window: 1h}")
	in.described.JudgesLocally = true
	in.desk.maxResets = 2
	in.expect("account=kai ip=192.0.2.1", true, false)
	for i := range 5 { // as a program does after each good login
		in.reset(fmt.Sprint("ip=192.0.2.1 account=", i))
	}
	in.reset("account=kai")
	in.reset("account=kim")
	in.expect("account=0 ip=192.0.2.1", true, false)
	in.reset("account=0 ip=192.0.2.1")
	in.expect("account=0 ip=192.0.2.1", true)
	in.expect("account=kai ip=192.0.2.1", true)
}
