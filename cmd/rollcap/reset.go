package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcap/rollcap/internal/server/jsonapi"
)

func newResetCommand() *cobra.Command {
	var f clientFlags
	var request jsonapi.Request
	command := &cobra.Command{
		Use:   "reset [POLICY] FIELD=VALUE...",
		Short: "Unblock a key on a running server",
		Long: `Have a running server forget entries and bans, in every rule whose key includes
all the fields given. An account is thus freed from every address, and
unblocking a user never clears a game's log.`,
		Example: `  rollcap reset login account=kai --reason "ticket 4411"
  rollcap reset login account=kai ip=192.0.2.1 --in source --in account`,
		RunE: func(command *cobra.Command, args []string) error {
			return ask(&f, command, "reset", args, request, describeReset)
		},
	}
	registerOrder(command, &request)
	f.register(command)
	return command
}

func describeReset(r jsonapi.ResetReply) string {
	text := "reset in " + strings.Join(r.Rules, ", ")
	if len(r.StillBlockedIn) > 0 {
		text += ", but an override still blocks the key in " + strings.Join(r.StillBlockedIn, ", ")
	}
	return text
}

// registerOrder adds the flags that a reset and an override share.
func registerOrder(command *cobra.Command, request *jsonapi.Request) {
	command.Flags().StringVar(&request.Reason, "reason", "", "a `TEXT` for the audit trail")
	command.Flags().StringArrayVar(&request.Rules, "in", nil, "act in the rule of this `NAME` instead; repeatable")
}
