package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/server/jsonapi"
)

func newOverrideCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "override",
		Short: "Block a key or change its limit for a while, on a running server",
		RunE: func(*cobra.Command, []string) error {
			return errors.New("want rollcap override set, list or lift")
		},
	}
	command.AddCommand(newSetOverrideCommand(), newListOverridesCommand(), newLiftOverrideCommand())
	return command
}

func newSetOverrideCommand() *cobra.Command {
	var f clientFlags
	var request jsonapi.Request
	var limitText string
	command := &cobra.Command{
		Use:   "set [POLICY] FIELD=VALUE... --limit LIMIT --for LENGTH",
		Short: "Give a key its own limit, on every instance",
		Long: `Give a key its own limit for a length of time, in the rules that are keyed on
exactly the fields given. An ip field may have a range.`,
		Example: `  rollcap override set login account=kai --limit 0 --for 24h --reason "ticket 4411"
  rollcap override set api ip=192.0.2.0/24 --limit unlimited --for 1h`,
		RunE: func(command *cobra.Command, args []string) error {
			if limitText == "" || request.For == "" {
				return errors.New("an override needs both --limit and --for, such as --limit 0 --for 24h")
			}
			limit, err := policy.ParseOverrideLimit(limitText)
			if err != nil {
				return fmt.Errorf("--limit: %w", err)
			}
			if _, err := policy.ParseDuration("--for", request.For); err != nil {
				return err
			}
			request.Limit = jsonapi.Limit(limit)
			return ask(&f, command, "override", args, request, describeSetOverrides)
		},
	}
	command.Flags().StringVar(&limitText, "limit", "", "the key's `LIMIT` in each rule's own window: a number, 0 to block it, or unlimited")
	command.Flags().StringVar(&request.For, "for", "", "how long it lasts: a `LENGTH` such as 1h or 7d")
	registerOrder(command, &request)
	f.register(command)
	return command
}

func describeSetOverrides(reply jsonapi.Overrides) string {
	var rules []string
	var last jsonapi.Override
	for _, last = range reply.Overrides {
		rules = append(rules, last.Rule)
	}
	return fmt.Sprintf("%s in %s until %s", describeLimit(last.Limit), strings.Join(rules, ", "), describeTime(last.Until))
}

func newListOverridesCommand() *cobra.Command {
	var f clientFlags
	command := &cobra.Command{
		Use:   "list [POLICY]",
		Short: "List a policy's run-time overrides, newest first",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			name := append(args, policy.DefaultName)[0]
			return list(&f, command, name, jsonapi.PolicyPath(name, "overrides"), "no overrides", func(reply jsonapi.Overrides) [][]string {
				rows := [][]string{{"RULE", "KEY", "OVERRIDE", "UNTIL", "BY", "ID", "REASON"}}
				for _, o := range reply.Overrides {
					limit := describeLimit(o.Limit)
					if o.Idle {
						limit = "none: the rule has changed"
					}
					rows = append(rows, []string{o.Rule, describeFields(o.Fields), limit, describeTime(o.Until), o.By, o.ID, o.Reason})
				}
				return rows
			})
		},
	}
	f.register(command)
	return command
}

func newLiftOverrideCommand() *cobra.Command {
	var f clientFlags
	request := jsonapi.Request{Limit: []byte("null")}
	command := &cobra.Command{
		Use:     "lift [POLICY] FIELD=VALUE...",
		Short:   "End a key's override early",
		Example: `  rollcap override lift login account=kai --reason "ticket 4411 closed"`,
		RunE: func(command *cobra.Command, args []string) error {
			return ask(&f, command, "override", args, request, func(r jsonapi.LiftReply) string { return "lifted in " + strings.Join(r.Rules, ", ") })
		},
	}
	command.Flags().StringVar(&request.OverrideID, "id", "", "lift the override that the list gives this `ID`, in place of fields")
	registerOrder(command, &request)
	f.register(command)
	return command
}

func describeLimit(limit []byte) string {
	switch text := string(limit); text {
	case "0":
		return "blocked"
	case `"unlimited"`:
		return "unlimited"
	default:
		return "limit " + text
	}
}

func describeTime(t time.Time) string { return t.Local().Format(time.RFC3339) }

func describeFields(fields jsonapi.Fields) string {
	if len(fields) == 0 {
		return "(all requests)"
	}
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if fields[name] == nil {
			parts = append(parts, name+" (hidden)")
		} else {
			parts = append(parts, name+"="+*fields[name])
		}
	}
	return strings.Join(parts, " ")
}
