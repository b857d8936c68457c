// Package faultlog logs errors that may come in floods. When a store is down every
// request fails, so a [Log] writes at most one error a second and drops the rest.
package faultlog

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

// The HTTP middleware and the gRPC interceptors log the same messages, so that one
// alert matches both.
const (
	NotJudged       = "rate limit could not judge a request"
	Degraded        = "rate limit admitted a request unjudged"
	NotRefunded     = "rate limit could not refund a request"
	JudgedLocally   = "rate limit judged a request in this process alone"
	CostNotRecorded = "rate limit could not record a true cost"
	NoReportYet     = "rate limit has a rule that charges afterwards, but no handler has called ReportCost yet"
)

// A Log writes at most one error a second. The zero Log is ready, and is safe for
// concurrent use.
type Log struct {
	// Logger is slog.Default() if nil.
	Logger *slog.Logger
	// lastSecond is the Unix time of the latest call of Error.
	lastSecond atomic.Int64
}

// Error logs an error, unless one has been logged in this second.
func (l *Log) Error(ctx context.Context, message string, err error, attrs ...slog.Attr) {
	now := time.Now().Unix()
	previous := l.lastSecond.Swap(now)
	if previous == now {
		return
	}
	logger := cmp.Or(l.Logger, slog.Default())
	logger.LogAttrs(ctx, slog.LevelError, message, append(attrs, slog.Any("error", err))...)
}
