package server

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/server/token"
)

// DefaultAddress is where the server listens unless told otherwise.
const DefaultAddress = "127.0.0.1:8470"

// A Config describes a server.
type Config struct {
	// Listen is the address for HTTP. GRPCListen, if set, is the one for Envoy.
	Listen, GRPCListen string
	// TLSCert and TLSKey are PEM files, for both addresses.
	TLSCert, TLSKey string

	// PolicyFiles are read at the start and whenever they change. Without any, Policy is served.
	PolicyFiles []string
	Policy      *policy.Policy
	// A signal on Reload has the files read at once.
	Reload <-chan os.Signal

	Data   Folder
	Store  StoreConfig
	Memory Memory

	// Token is for decisions. Without one, the server listens only on loopback,
	// unless NoToken is set.
	Token   token.Token
	NoToken bool
	// GRPCToken replaces Token on Envoy's port. With GRPCNoToken, that port needs none.
	GRPCToken   token.Token
	GRPCNoToken bool
	// AdminToken is for operators. Without one, the data folder's is used.
	AdminToken token.Token
	// Each of these, if set, has the tokens in place of the one above. It is followed as it changes.
	TokenFile, GRPCTokenFile, AdminTokenFile string
	// Hosts are further names by which callers without a token reach the server.
	Hosts []string

	Logger *slog.Logger

	// Tests set these to replace the constants of the same names.
	readTime, pollEvery, checkStoreEvery time.Duration
}

// HasToken reports whether decisions need a token.
func (c *Config) HasToken() bool { return c.Token != "" || c.TokenFile != "" }

// HasGRPCToken reports whether Envoy's port has a token of its own.
func (c *Config) HasGRPCToken() bool { return c.GRPCToken != "" || c.GRPCTokenFile != "" }

// Memory says how much each part of the server may take. All must be positive.
type Memory struct {
	// StoreCap is the bytes at which the memory and disk stores take no new entries.
	StoreCap int64
	// StoreLoad is the bytes that the disk store may load at the start.
	StoreLoad int64
	// Fallback is the bytes at which the table for judging locally takes no new entries.
	Fallback int64
	// Connections is the bytes for the connections of both ports.
	Connections int64
	// LargeBodies is the bytes for the large request bodies that are being judged.
	LargeBodies int64
	// BatchRequests is the number of requests in all the batches under way.
	BatchRequests int64
}

// A StoreConfig says where the logs are kept. Zero values are the defaults.
type StoreConfig struct {
	// URL is "disk", "memory", or a server's URL, which may contain a password.
	URL     string
	Secret  []byte
	Timeout time.Duration
	NoSync  bool
}

// The kinds of store.
const (
	disk     = "disk"
	memory   = "memory"
	redis    = "redis"
	postgres = "postgres"
)

// kind returns "" for a URL of no known kind.
func (c StoreConfig) kind() string {
	scheme, _, isURL := strings.Cut(strings.ToLower(c.URL), "://")
	switch {
	case !isURL && (scheme == "" || scheme == disk || scheme == memory):
		return cmp.Or(scheme, disk)
	case isURL && (strings.HasPrefix(scheme, "redis") || strings.HasPrefix(scheme, "valkey")):
		return redis
	case isURL && (scheme == "postgres" || scheme == "postgresql"):
		return postgres
	}
	return ""
}

func (c StoreConfig) shared() bool { return c.kind() == redis || c.kind() == postgres }

var errUnknownStore = errors.New("--store: want disk, memory, a redis:// URL or a postgres:// URL")

// Validate reports settings that the store would ignore. maxMemory is the cap that the
// user asked for, or 0. The error never quotes the URL.
func (c StoreConfig) Validate(maxMemory int64) error {
	kind := c.kind()
	switch {
	case kind == "":
		return errUnknownStore
	case c.NoSync && kind != disk:
		return fmt.Errorf("--no-sync is for the disk store, not for %s", kind)
	case maxMemory != 0 && c.shared():
		return fmt.Errorf("--max-memory is for the disk and memory stores, not for %s", kind)
	}
	return nil
}
