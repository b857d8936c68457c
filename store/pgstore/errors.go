package pgstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/rollcap/rollcap"
)

// SQLSTATE codes, and classes of them.
const (
	classConnection       = "08"
	classIntervention     = "57" // shutting down, starting up, cancelled
	codeProtocol          = "08P01"
	codeReadOnly          = "25006"
	codeIdleTooLong       = "25P03"
	codeTooMany           = "53300"
	codeLockTimeout       = "55P03"
	codeNoPrivilege       = "42501"
	codeNoSchema          = "3F000"
	codeUndefinedFunction = "42883"
	codeUndefinedTable    = "42P01"
)

const grantMend = "a role that may create in the schema must start the store once; others need SELECT on rollcap_meta, " +
	"and SELECT, INSERT, UPDATE and DELETE on rollcap_logs, rollcap_parts and rollcap_leases"

// explain turns an error of pgx into one of the store.
func explain(err error) error {
	if unavailable(err) {
		return fmt.Errorf("%w: PostgreSQL: %w", rollcap.ErrUnavailable, err)
	}
	switch code(err) {
	case codeNoPrivilege, codeNoSchema:
		return fmt.Errorf("rollcap: PostgreSQL: %w: %s", err, grantMend)
	case codeUndefinedFunction, codeUndefinedTable:
		return fmt.Errorf("rollcap: PostgreSQL: %w: the store's tables and routines must all be on the search_path", err)
	default:
		return fmt.Errorf("rollcap: PostgreSQL: %w", err)
	}
}

func code(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}

// PgBouncer gives one code to its outages and to its refusals, which are these.
var bouncerRefusals = []string{
	"authentication failed", "certificate", "no such", "not allowed", "login rejected",
	"SSL required", "unsupported startup parameter", "wrong password type",
}

// unavailable reports whether the server is out of reach or out of time. A policy
// may admit on such an error, so a fault of configuration must not be one.
func unavailable(err error) bool {
	is := func(target error) bool { return errors.Is(err, target) }
	switch code := code(err); code {
	case "":
	case codeProtocol:
		return !slices.ContainsFunc(bouncerRefusals, func(refusal string) bool { return strings.Contains(err.Error(), refusal) })
	case codeReadOnly, codeIdleTooLong, codeTooMany, codeLockTimeout:
		return true
	default:
		return strings.HasPrefix(code, classConnection) || strings.HasPrefix(code, classIntervention)
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		return opErr.Op != "remote error" // a TLS alert
	}
	_, network := errors.AsType[net.Error](err)
	return network || slices.ContainsFunc([]error{
		io.EOF, io.ErrUnexpectedEOF, context.DeadlineExceeded,
		pgconn.ErrConnClosed, pgconn.ErrReadOnlyConnection, pgconn.ErrStandbyConnection,
	}, is)
}
