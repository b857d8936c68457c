//go:build unix

package redisstore_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/testutil/faulttest"
	"github.com/rollcap/rollcap/internal/testutil/redistest"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
	"github.com/rollcap/rollcap/internal/testutil/testproc"
	"github.com/rollcap/rollcap/store/redisstore"
)

func TestServerThatMayLoseCountsIsRefused(t *testing.T) {
	t.Parallel()
	for setting, remedy := range map[string]string{
		"appendonly no":                 "set appendonly to yes",
		"maxmemory-policy volatile-lru": "set maxmemory-policy to noeviction",
		`rename-command WAIT ""`:        "enable WAIT",
	} {
		t.Run(remedy, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t, setting)
			server.StartReplica()
			expectRefusal(t, server.URL, patient, rollcap.ErrInvalid, remedy+", or accept lost counts with volatile=true")
			useEveryCommand(t, open(t, server.URL+"?volatile=true", patient))
			open(t, server.URL, redisstore.Options{Timeout: patient.Timeout, Volatile: true})
		})
	}
}

func TestWaitIsNeededOnlyWithReplicas(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, `rename-command WAIT ""`)
	l := faulttest.Open(t, open(t, server.URL, patient), "p", hourly(1))
	expect(t, l, true, 0, "kai")
	server.StartReplica()
	awaitError(t, l, "no WAIT")
}

func TestReplicaThatMayBePromotedIsChecked(t *testing.T) {
	t.Parallel()
	primary, cluster := redistest.Start(t), redistest.StartCluster(t)
	watched := primary.StartReplica()
	for url, replica := range map[string]*redistest.Server{
		primary.StartSentinel().URL: watched,
		cluster.URL:                 cluster.AddReplica(cluster.Shards[1]),
	} {
		replica.Do("config", "set", "appendonly", "no")
		expectRefusal(t, url, patient, rollcap.ErrInvalid, replica.Address+", which a failover may promote, has no append-only file")
	}
	open(t, primary.URL, patient) // nothing promotes it here
}

// loneShard makes a cluster node a whole cluster.
func loneShard(t *testing.T, start func(testkit.T, ...string) *redistest.Server, settings ...string) *redistest.Server {
	server := start(t, append(settings, "cluster-enabled yes", fmt.Sprint("cluster-port ", testproc.FreePort(t)))...)
	server.Do("cluster", "addslotsrange", 0, 16383)
	testkit.Eventually(t, "the cluster", func() error { return server.Client.Exists(t.Context(), "key").Err() })
	return server
}

func TestShardsBehindOneEndpointAreRefused(t *testing.T) {
	t.Parallel()
	client := editingInfo(t, loneShard(t, redistest.Start), "cluster_enabled:1", "cluster_enabled:0")
	_, err := redisstore.New(t.Context(), client, patient)
	expectError(t, err, rollcap.ErrInvalid, "several shards behind one endpoint")
}

func TestCompatibleServers(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	_, err := redisstore.New(t.Context(), editingInfo(t, server, "# Server", "dragonfly_version:df-v1.30.0"), patient)
	expectError(t, err, rollcap.ErrInvalid, "is Dragonfly")

	terse := editingInfo(t, server, "(maxmemory_policy|aof_enabled|server_time_usec|evicted_keys):.*", "")
	_, err = redisstore.New(t.Context(), terse, patient)
	expectError(t, err, rollcap.ErrInvalid, "volatile=true")
	useEveryCommand(t, keep(t)(redisstore.New(t.Context(), terse, redisstore.Options{Timeout: patient.Timeout, Volatile: true})))
}

func TestClusterAnnouncesAnAddressThatItsCertificateLacks(t *testing.T) {
	t.Parallel()
	server := loneShard(t, redistest.StartTLS,
		"tls-cluster yes", "cluster-announce-hostname localhost", "cluster-preferred-endpoint-type hostname")
	useEveryCommand(t, open(t, server.URL, patient))
	expectRefusal(t, strings.Replace(server.URL, "127.0.0.1", "localhost", 1), patient, nil, "certificate")
}

func TestAWrongSchemeIsNamedThoughTheHandshakeIsSlow(t *testing.T) {
	t.Parallel()
	const tlsHandshake = 0x16 // the first byte of such a record
	address, _, _ := strings.Cut(strings.TrimPrefix(redistest.StartTLS(t).URL, "rediss://"), "?")
	relay := testproc.NewRelay(t, address)
	delay := sync.OnceFunc(func() { time.Sleep(1200 * time.Millisecond) })
	relay.LoseReplies(func(sent []byte) bool {
		if sent[0] == tlsHandshake {
			delay()
		}
		return false
	})
	expectRefusal(t, "redis://"+relay.Address, patient, rollcap.ErrInvalid, "must begin rediss://")
}

func TestOnlyAnOutageAtStartIsUnavailable(t *testing.T) {
	t.Parallel()
	primary, secure, cluster := redistest.Start(t), redistest.StartTLS(t), redistest.StartCluster(t)
	replica := primary.StartReplica()
	sentinel := primary.StartSentinel()
	web := httptest.NewServer(http.NotFoundHandler())
	defer web.Close()

	for _, c := range []struct {
		url  string
		kind error
		text string
	}{
		{replica.URL, rollcap.ErrInvalid, "is a replica"},
		{"redis://" + web.Listener.Addr().String(), nil, "does not speak Redis"},
		{primary.URL + "?sentinel=main", nil, "unknown command"},
		{primary.URL + "/99", nil, "out of range"},
		{sentinel.URL + "&sentinel_username=kai&sentinel_password=" + password, nil, "check the user and password"},
		{redistest.As(sentinel.URL, "kai", password), nil, "check the user and password"},
		{redistest.As(cluster.URL, "kai", password), nil, "check the user and password"},
	} {
		t.Run(c.text, func(t *testing.T) { expectRefusal(t, c.url, patient, c.kind, c.text) })
	}
	// Whether the server answers a handshake depends on its random bytes.
	_, err := redisstore.Open(t.Context(), "rediss://"+primary.Address, hasty)
	if mismatch(err, nil, "check the scheme") != nil {
		expectError(t, err, rollcap.ErrInvalid, "must begin redis://")
	}

	for _, c := range []struct {
		dies *redistest.Server
		url  string
	}{
		{replica, replica.URL}, {primary, sentinel.URL}, {sentinel, sentinel.URL}, {secure, secure.URL},
		{cluster.Shards[2], cluster.URL}, {cluster.Shards[0], cluster.URL},
	} {
		c.dies.Kill()
		expectRefusal(t, c.url, hasty, rollcap.ErrUnavailable, "")
	}
}
