package redisstore

import (
	"context"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/rollcap/rollcap/store"
)

// An endpoint is what a URL says about reaching the servers.
type endpoint struct{ redis.UniversalOptions }

// connect returns a client of the right kind, which only a server can tell.
func (e *endpoint) connect(ctx context.Context, b *backend) (redis.UniversalClient, error) {
	e.DialTimeout, e.ReadTimeout, e.WriteTimeout = b.timeout, b.timeout, b.timeout
	e.ContextTimeoutEnabled = true
	e.MaxRetries, e.DialerRetries = -1, 1 // a refused connection fails a call at once
	e.Protocol = 2
	e.DisableIdentity = true
	e.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	if e.TLSConfig != nil {
		e.Dialer = e.dialTLS
	}
	if e.MasterName != "" {
		return redis.NewFailoverClient(e.Failover()), nil
	}

	var err error
	for _, address := range e.Addrs {
		var clustered bool
		clustered, err = e.isCluster(ctx, b, address)
		switch {
		case errors.Is(err, store.ErrUnavailable): // try the next address
		case err != nil:
			return nil, err
		case clustered && e.DB != 0:
			return nil, badURL("names a database, but on a cluster rollcap uses only database 0")
		case clustered:
			return redis.NewClusterClient(e.Cluster()), nil
		case len(e.Addrs) > 1:
			return nil, badURL("has addr, which is only for a cluster or with sentinel=PRIMARY_NAME")
		default:
			return redis.NewClient(e.Simple()), nil
		}
	}
	return nil, err
}

// diagnose returns the error of a failed start, or the mistake in the URL that made
// it look like an outage.
func (e *endpoint) diagnose(ctx context.Context, b *backend, err error) error {
	_, answered := errors.AsType[redis.Error](err)
	if answered || !errors.Is(err, store.ErrUnavailable) {
		return err
	}
	mistake := b.withTimeoutOf(ctx, min(b.timeout, 5*time.Second), func(ctx context.Context) error { return e.checkScheme(ctx, e.Addrs[0]) })
	if errors.Is(mistake, store.ErrInvalid) {
		return mistake
	}
	return err
}

func (e *endpoint) sentinelOptions(address string) *redis.Options {
	options := e.Simple()
	options.Addr, options.DB = address, 0
	options.Username, options.Password = e.SentinelUsername, e.SentinelPassword
	return options
}

func (e *endpoint) isCluster(ctx context.Context, b *backend, address string) (bool, error) {
	options := e.Simple()
	options.Addr, options.DB = address, 0
	probe := redis.NewClient(options)
	defer probe.Close()
	var info map[string]string
	err := b.withTimeout(ctx, func(ctx context.Context) (err error) {
		info, err = readInfo(ctx, probe)
		return err
	})
	return err == nil && info["cluster_enabled"] == "1", err
}
