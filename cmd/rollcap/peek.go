package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcap/rollcap/internal/server/jsonapi"
)

func newPeekCommand() *cobra.Command {
	var f clientFlags
	var request jsonapi.Request
	command := &cobra.Command{
		Use:     "peek [POLICY] FIELD=VALUE...",
		Short:   "Ask a running server how it would judge a request",
		Example: "  rollcap peek password-reset email=kai@mail.test ip=192.0.2.1",
		RunE: func(command *cobra.Command, args []string) error {
			if request.Cost < 1 {
				return fmt.Errorf("--cost %d: want 1 or more", request.Cost)
			}
			return ask(&f, command, "peek", args, request, describeDecision)
		},
	}
	command.Flags().IntVar(&request.Cost, "cost", 1, "the request's cost, in `UNITS`")
	f.register(command)
	f.token.register(command.Flags(), "token", "the server's `TOKEN`, in place of the admin token")
	return command
}

func describeDecision(d jsonapi.Decision) (text string) {
	by := strings.Join(d.RefusedBy, ", ")
	if d.Banned {
		by += ", under a ban"
	}
	switch {
	case d.Degraded && d.Remaining == nil:
		return "allowed unjudged: the store is unreachable"
	case d.Allowed && d.Remaining == nil:
		text = "allowed: no rule limits it"
	case d.Allowed:
		text = fmt.Sprintf("allowed: %d remaining", *d.Remaining)
	case d.RetryAfterMS == nil:
		text = fmt.Sprintf("refused by %s: waiting will not help", by)
	default:
		text = fmt.Sprintf("refused by %s: fits in %v", by, time.Duration(*d.RetryAfterMS)*time.Millisecond)
	}
	if len(d.WouldRefuse) > 0 {
		text += "; in shadow, " + strings.Join(d.WouldRefuse, ", ") + " would refuse"
	}
	if d.Degraded {
		text += "; judged locally, since the store is unreachable"
	}
	return text
}
