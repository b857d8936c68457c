package redisstore

import (
	"fmt"
	"testing"

	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/digest"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// A release that placed these logs elsewhere would forget the ids and bans that are stored.
func TestHiddenLogsKeepTheirPlaces(t *testing.T) {
	banned := digest.Secret{}.Rule("p", "user")
	for _, c := range []struct {
		layout   layout
		replaces store.Ticket
		want     string
	}{
		{plainLayout, 0, "ffffffff 00000007 00000005 00000002 80000000 "},
		{clusterLayout(24), 0, "80000015 80000017 80000012 8000001c 00000007 00000005 00000002 40000014 "},
		{clusterLayout(24), 24*1000 + 9, "80000019 80000017 80000015 80000012 8000001c 00000007 00000005 00000002 40000014 "},
	} {
		request := remote.NewRequest(remote.Spend, &store.Call{Replaces: c.replaces, Checks: []store.Check{
			{}, {}, {Shadow: true}, {Log: store.Log{Key: "kai"}, Mode: store.Ban}, {Mode: store.Once},
		}})
		for i, d := range []digest.Digest{{3: 7}, {3: 5}, {3: 2}, {0x80}, {0xff, 0xff, 0xff, 0xff}} {
			request.Logs[i].Digest = d
		}
		request.Logs[3].BansOf = &banned
		var got string
		for _, log := range c.layout.place(request) {
			got += fmt.Sprintf("%x ", log.Digest[:4])
		}
		if got != c.want {
			t.Errorf("%d slots, replacing %d: got %q, want %q", len(c.layout), c.replaces, got, c.want)
		}
	}
}
