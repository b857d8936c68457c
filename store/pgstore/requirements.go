package pgstore

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
)

// routines are the functions and procedures that schema.sql creates.
var routines = []string{
	"rollcap_now", "rollcap_path", "rollcap_lock", "rollcap_get_pages", "rollcap_add_logs",
	"rollcap_put_logs", "rollcap_put_parts", "rollcap_drop_logs", "rollcap_sweep",
}

// checkRole fails if the role lacks anything that some later call will need.
func (s *session) checkRole(ctx context.Context) error {
	rows, err := s.send(ctx, `
		SELECT bool_and(has_table_privilege(name, privilege))::integer, has_language_privilege('plpgsql', 'USAGE')::integer, quote_ident(current_user)
		FROM unnest('{rollcap_logs,rollcap_parts,rollcap_leases}'::text[]) name, unnest('{SELECT,INSERT,UPDATE,DELETE}'::text[]) privilege;
		SELECT proname, has_function_privilege(oid, 'EXECUTE')::integer FROM pg_proc
		WHERE proname = ANY ('{`+strings.Join(routines, ",")+`}') AND pg_function_is_visible(oid)`)
	if err != nil {
		return err
	}
	hasTables, hasLanguage, role := rows[0].number(0) == 1, rows[0].number(1) == 1, rows[0][2]
	var forbidden []string
	for _, routine := range routines {
		i := slices.IndexFunc(rows[1:], func(r row) bool { return string(r[0]) == routine })
		if i < 0 {
			return fmt.Errorf("rollcap: PostgreSQL: the routine %s is missing: %s", routine, searchPathAdvice)
		}
		if rows[1+i].number(1) == 0 {
			forbidden = append(forbidden, routine)
		}
	}
	var grants []string
	if !hasTables {
		grants = append(grants, fmt.Sprintf("GRANT SELECT, INSERT, UPDATE, DELETE ON rollcap_logs, rollcap_parts, rollcap_leases TO %s;", role))
	}
	if forbidden != nil {
		grants = append(grants, fmt.Sprintf("GRANT EXECUTE ON ROUTINE %s TO %s;", strings.Join(forbidden, ", "), role))
	}
	if !hasLanguage {
		grants = append(grants, fmt.Sprintf("GRANT USAGE ON LANGUAGE plpgsql TO %s;", role))
	}
	if grants != nil {
		return fmt.Errorf("rollcap: PostgreSQL: the role lacks privileges, which it gets from: %s", strings.Join(grants, " "))
	}
	return nil
}

// checkServer fails unless the server takes writes. It warns of a server that has
// been set to risk all its data.
func (s *session) checkServer(ctx context.Context, logger *slog.Logger) error {
	// rollcap_lock fails on a server that is read-only, even if it is given no log.
	rows, err := s.send(ctx, `SELECT current_setting('fsync'), current_setting('max_locks_per_transaction')::bigint * current_setting('max_connections')::bigint;
		CALL rollcap_lock(`+timeoutLiteral(maintenanceTimeout)+", '{}', '{}', '{}', '{}')")
	if err != nil {
		return err
	}
	if string(rows[0][0]) == "off" {
		cmp.Or(logger, slog.Default()).WarnContext(ctx, "rollcap: PostgreSQL has fsync off, so a crash of its machine can lose counts")
	}
	s.db.lockTable = int(rows[0].number(1))
	return nil
}
