package redisstore

import (
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/store"
	"github.com/rollcap/rollcap/store/internal/remote"
)

// FuzzURL checks that a password arrives whole if it is encoded and, if it is not,
// reaches neither an error nor a part that errors quote. The scheme is never
// rediss, which would read the files that a fuzzer names.
func FuzzURL(f *testing.F) {
	for _, stray := range []string{"", "@", "/", "?", "#", "%", " ", ":", "[", "\x00"} {
		f.Add(stray, stray, "cache:6379/2")
	}
	f.Add("", "", "[::1]?sentinel=main&addr=b:1&replica_wait=false&cluster_slots=48&tls_ca=")
	f.Fuzz(func(t *testing.T, before, after, rest string) {
		const mark = "hunter2"
		if plain, _ := url.QueryUnescape(rest); strings.Contains(rest+plain, mark) {
			t.Skip()
		}
		password := before + mark + after
		e, err := parseURL("redis://kai:"+password+"@"+rest, new(Options))
		if err != nil && (!errors.Is(err, rollcap.ErrInvalid) || strings.Contains(err.Error(), mark)) {
			t.Fatalf("error %q, want ErrInvalid without the password", err)
		}
		if err == nil && (e.DB < 0 || strings.Contains(strings.Join(e.Addrs, " ")+e.MasterName+e.Username, mark)) {
			t.Fatalf("got database %d, addresses %q, primary %q and user %q", e.DB, e.Addrs, e.MasterName, e.Username)
		}
		e, err = parseURL("redis://"+url.UserPassword("kai", password).String()+"@cache", new(Options))
		if err != nil || e.Password != password {
			t.Errorf("the encoded password %q is lost, error %v", password, err)
		}
	})
}

// FuzzReply checks that a step takes exactly its own bytes of a reply, refuses
// one fewer, and never reads a check that does not fit as one that does.
func FuzzReply(f *testing.F) {
	f.Add(appendNumbers(nil, 2, 7), uint8(remote.Spend), uint8(0), true)
	f.Add(appendNumbers(nil, 0, store.Never, 1, 5, -1), uint8(remote.Peek), uint8(2), false)
	f.Add(appendNumbers(nil, 2, 1, 100, 3, 100), uint8(remote.List), uint8(0), false)
	f.Add(appendNumbers(nil, 1, 0), uint8(release), uint8(1), false)
	f.Fuzz(func(t *testing.T, whole []byte, op, more uint8, wantNext bool) {
		take := func(unread reply) (s *step, rest reply, ok bool) {
			s = &step{op: remote.Op(op) % (void + 1), wantNextFree: wantNext}
			checks := slices.Repeat([]store.Check{{Cost: 2}}, int(1+more%4))
			s.logs = remote.NewRequest(s.op, &store.Call{Checks: checks}).Logs
			ok = s.readAnswers(&unread)
			return s, unread, ok
		}
		s, rest, ok := take(whole)
		if !ok {
			return
		}
		for _, log := range s.logs {
			if min(log.Room, log.Wait, log.NextFree) < 0 || judges(s.op) && !s.damaged && (log.Wait == 0) != (log.Room >= log.Cost) {
				t.Fatalf("got the verdict %+v for a cost of %d", log.Verdict, log.Cost)
			}
		}
		own := whole[:len(whole)-len(rest)]
		if again, _, ok := take(own); !ok || !reflect.DeepEqual(again.logs, s.logs) || !slices.Equal(again.entries, s.entries) {
			t.Errorf("%+v came back as %+v", s, again)
		}
		if _, _, ok := take(own[:len(own)-1]); ok {
			t.Error("a reply that is cut short was taken")
		}
	})
}

// FuzzInfo checks that no other line of INFO hides a setting or a replica.
func FuzzInfo(f *testing.F) {
	f.Add("# Replication\r\nrole:master\r\nmaster_repl_offset:90\r\n", uint32(70))
	f.Add("slave1:ip=::1,port=1,state=wait_bgsave,offset=0,lag=0\r\nslave2:state=online,offset=-1", uint32(0))
	f.Add("master_repl_offset:99999999999999999999\n:\n\r", uint32(1))
	f.Fuzz(func(t *testing.T, others string, offset uint32) {
		info := parseInfo(others + fmt.Sprintf("\r\nmaxmemory_policy:allkeys-lru\r\nslave0:ip=::1,port=2,state=online,offset=%d,lag=0\r\n", offset))
		r := listReplicas(info)
		if info["maxmemory_policy"] != "allkeys-lru" || offset > 0 && r.synced == 0 || offset == 0 && r.online == r.synced ||
			r.online > 1+strings.Count(others, "state=online") {
			t.Errorf("got the policy %q and the replicas %+v", info["maxmemory_policy"], r)
		}
	})
}

// FuzzLeases checks that any lease that is read is within bounds, and that a sound
// one arrives whole after it.
func FuzzLeases(f *testing.F) {
	rule := strings.Repeat("ab", 16)
	for _, name := range []string{rule + " 1000", rule + " 99999999999999999999", rule + " -1", rule + "x 1000", rule, " "} {
		f.Add(name, "600000")
	}
	f.Add(rule+" 1000", "9223372036854775807")
	f.Fuzz(func(t *testing.T, name, left string) {
		sound := remote.Lease{Rule: [16]byte{1}, Window: rollcap.MaxWindow.Microseconds()}
		leases := parseLeases([]string{name, left, leaseName(sound), "5", name})
		if leases[sound] != 5*time.Millisecond {
			t.Errorf("the sound lease is lost from %v", leases)
		}
		for lease, left := range leases {
			if lease.Window <= 0 || lease.Window > sound.Window || left <= 0 || left > remote.LeaseTerm {
				t.Errorf("got %+v with %v left", lease, left)
			}
		}
	})
}
