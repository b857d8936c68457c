package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/reply/escape"
)

func newCheckCommand() *cobra.Command {
	var configs []string
	command := &cobra.Command{
		Use:   "check [FILE]...",
		Short: "Validate policy files",
		Long:  "Validate each FILE by itself, and the files of --config together, as serve loads them.",
		Example: `  rollcap check policies.yaml
  rollcap check --config login.yaml --config api.yaml`,
		RunE: func(command *cobra.Command, paths []string) error {
			var groups [][]string
			for _, path := range paths {
				groups = append(groups, []string{path})
			}
			replaced := len(paths) > 0 && setByVariable(command.Flags().Lookup("config"))
			if len(configs) > 0 && !replaced {
				groups = append(groups, configs)
			}
			if len(groups) == 0 {
				return errors.New("no file: name a policy file")
			}
			var report strings.Builder
			for _, group := range groups {
				file, err := policy.Load(group...)
				if err != nil {
					return failed(err)
				}
				describePolicies(&report, group, file)
			}
			_, err := io.WriteString(command.OutOrStdout(), report.String())
			return failed(err)
		},
	}
	command.Flags().StringArrayVar(&configs, "config", nil, "a policy `FILE`, as for serve; repeatable")
	return command
}

func describePolicies(report *strings.Builder, paths []string, file *policy.File) {
	for _, path := range paths {
		fmt.Fprintf(report, "%s is valid\n", escape.Printable(path))
	}
	for _, p := range file.Policies {
		for _, detail := range p.Details() {
			fmt.Fprintf(report, "  %s: %s\n", p.Name, escape.Printable(detail))
		}
		for _, rule := range p.Rules {
			fmt.Fprintf(report, "  %s: %s allows %d/%s by %s\n", p.Name, rule.Name, rule.Limit, policy.FormatWindow(rule.Window), rule.KeyName())
			for _, detail := range rule.Details() {
				fmt.Fprintf(report, "    %s\n", escape.Printable(detail))
			}
		}
	}
}
