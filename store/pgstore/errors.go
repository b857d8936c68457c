package pgstore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rollcap/rollcap/store"
)

// SQLSTATE codes, and classes of them.
const (
	classConnection       = "08"
	classIntervention     = "57" // shutting down, starting up, cancelled
	codeProtocol          = "08P01"
	codeReadOnly          = "25006"
	codeIdleTooLong       = "25P03"
	codeNoStatement       = "26000"
	codeUniqueViolation   = "23505"
	codeDeadlock          = "40P01"
	codeDiskFull          = "53100"
	codeOutOfMemory       = "53200" // also sent when the lock table is full
	codeCancelled         = "57014"
	codeUnknownSetting    = "42704"
	codeTooMany           = "53300"
	codeLockTimeout       = "55P03"
	codeNoPrivilege       = "42501"
	codeNoSchema          = "3F000"
	codeUndefinedFunction = "42883"
	codeUndefinedTable    = "42P01"
)

const grantAdvice = "a role that may create in the schema must start the store once; others need SELECT on rollcap_meta, " +
	"SELECT, INSERT, UPDATE and DELETE on rollcap_logs, rollcap_parts and rollcap_leases, and EXECUTE on the rollcap_* routines"

const searchPathAdvice = "the store's tables and routines must all be on the search_path"

var errUnconfirmed = errors.New("the commit's wait for a synchronous standby was cancelled")

// isConflict reports whether the server rolled a transaction back because of what
// another was doing. A lock timeout that fires as its wait ends can show as a
// cancellation.
func isConflict(err error) bool {
	switch sqlState(err) {
	case codeLockTimeout, codeCancelled, codeDeadlock, codeUniqueViolation:
		return true
	default:
		return false
	}
}

// storeError turns an error of pgx into one of the store.
func storeError(err error) error {
	if isOutage(err) {
		return fmt.Errorf("%w: PostgreSQL: %w", store.ErrUnavailable, err)
	}
	switch sqlState(err) {
	case codeDiskFull:
		return fmt.Errorf("%w: PostgreSQL's disk is full: %w", store.ErrMemoryCap, err)
	case codeOutOfMemory:
		return fmt.Errorf("%w: PostgreSQL has no memory left, or no room in its lock table (max_locks_per_transaction): %w", store.ErrOverloaded, err)
	case codeUnknownSetting:
		return fmt.Errorf("rollcap: PostgreSQL: %w: a setting in the URL must be one of libpq, pgxpool or the server", err)
	case codeNoPrivilege, codeNoSchema:
		return fmt.Errorf("rollcap: PostgreSQL: %w: %s", err, grantAdvice)
	case codeUndefinedFunction, codeUndefinedTable:
		return fmt.Errorf("rollcap: PostgreSQL: %w: %s", err, searchPathAdvice)
	default:
		return fmt.Errorf("rollcap: PostgreSQL: %w", err)
	}
}

// sqlState returns the code of an error that the server sent, and "" for any other.
func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// bouncerRefusals are the texts by which PgBouncer refuses a login. It gives them the
// same code as its outages.
var bouncerRefusals = []string{
	"authentication failed", "certificate", "no such", "not allowed", "login rejected",
	"SSL required", "unsupported startup parameter", "wrong password type",
}

// isOutage reports whether the server is out of reach or out of time. A policy
// may admit on such an error, so a fault of configuration must not be one.
func isOutage(err error) bool {
	is := func(target error) bool { return errors.Is(err, target) }
	code := sqlState(err)
	switch code {
	case "":
	case codeProtocol:
		return !slices.ContainsFunc(bouncerRefusals, func(refusal string) bool { return strings.Contains(err.Error(), refusal) })
	case codeReadOnly, codeIdleTooLong, codeTooMany, codeLockTimeout:
		return true
	default:
		return strings.HasPrefix(code, classConnection) || strings.HasPrefix(code, classIntervention)
	}
	// With several hosts, the error may also tell of one that is down.
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		return opErr.Op != "remote error" // a TLS alert
	}
	_, network := errors.AsType[net.Error](err)
	return network || slices.ContainsFunc([]error{
		io.EOF, io.ErrUnexpectedEOF, context.DeadlineExceeded, errUnconfirmed,
		pgconn.ErrConnClosed, pgconn.ErrReadOnlyConnection, pgconn.ErrStandbyConnection,
	}, is)
}
