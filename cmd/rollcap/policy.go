package main

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/rollcap/rollcap/internal/policy"
	_ "github.com/rollcap/rollcap/keys/phone" // for the kind phone
)

// policyFlags are the flags that choose one policy.
type policyFlags struct {
	rules, kinds, configs []string
	name                  string
}

func (f *policyFlags) register(flags *pflag.FlagSet) {
	flags.StringArrayVar(&f.rules, "rule", nil, "a `RULE` such as email=3/1h, account+ip=5/15m or 500/1m; repeatable")
	flags.StringArrayVar(&f.configs, "config", nil, "take the rules from a policy `FILE`; repeatable")
	flags.StringVar(&f.name, "policy", "", "the `NAME` of the policy, if there are several")
	flags.StringArrayVar(&f.kinds, "kind", nil, "`FIELD=KIND`: fold a field as "+policy.KindList+"; repeatable")
}

func (f *policyFlags) policy() (*policy.Policy, error) {
	p, err := f.read()
	if err != nil {
		return nil, err
	}
	for _, kind := range f.kinds {
		field, err := policy.ParseField(kind)
		if err == nil {
			err = p.SetKind(field)
		}
		if err != nil {
			return nil, fmt.Errorf("--kind: %w", err)
		}
	}
	return p, nil
}

func (f *policyFlags) read() (*policy.Policy, error) {
	switch {
	case len(f.configs) == 0 && f.name != "":
		return nil, errors.New("--policy picks a policy from a file: add --config FILE")
	case len(f.configs) == 0 && len(f.rules) == 0:
		return nil, errors.New("no rules: give --rule, as in --rule email=3/1h, or --config FILE")
	case len(f.configs) == 0:
		return policy.ParseRules(f.rules)
	case len(f.rules) > 0:
		return nil, errors.New("--rule and --config both give the rules: use one of them")
	}
	file, err := policy.Load(f.configs...)
	if err != nil {
		return nil, failed(err)
	}
	p, err := file.Select(f.name)
	if err != nil {
		return nil, fmt.Errorf("--policy: %w", err)
	}
	return p, nil
}
