package main

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/policy/operator"
	"github.com/rollcap/rollcap/internal/server/jsonapi"
)

func newAuditCommand() *cobra.Command {
	var f clientFlags
	var count int
	command := &cobra.Command{
		Use:   "audit [POLICY]",
		Short: "List the resets and overrides on a running server, newest first",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if count < 1 || count > operator.MaxEvents {
				return fmt.Errorf("--last %d: want 1 to %d", count, operator.MaxEvents)
			}
			name := append(args, "")[0]
			query := url.Values{"policy": {name}, "count": {strconv.Itoa(count)}}
			return list(&f, command, name, "v1/audit?"+query.Encode(), "no resets or overrides", describeAudit)
		},
	}
	command.Flags().IntVar(&count, "last", jsonapi.DefaultEvents, "how many to list, as a `NUMBER`")
	f.register(command)
	return command
}

func describeAudit(reply jsonapi.Audit) [][]string {
	rows := [][]string{{"WHEN", "WHO", "WHAT", "POLICY", "RULES", "KEY", "REASON"}}
	for _, e := range reply.Events {
		what := string(e.Action)
		if e.Action == operator.ActionOverride {
			what = describeLimit(e.Limit) + " for " + policy.FormatWindow(time.Duration(e.ForMS)*time.Millisecond)
		}
		rows = append(rows, []string{describeTime(e.At), e.By, what, e.Policy, strings.Join(e.Rules, ","), describeFields(e.Fields), e.Reason})
	}
	return rows
}
