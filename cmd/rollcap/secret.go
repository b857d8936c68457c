package main

import (
	"fmt"

	"github.com/spf13/pflag"

	"github.com/rollcap/rollcap/internal/server/token"
)

// A secretFlag is a pair of flags: one with a value, and one with a file that has
// it, which keeps it out of the list of processes.
type secretFlag struct {
	name, value, path string
}

func (f *secretFlag) register(flags *pflag.FlagSet, name, usage string) {
	f.name = name
	flags.StringVar(&f.value, name, "", usage)
	flags.StringVar(&f.path, name+"-file", "", "read --"+name+" from a `FILE`")
}

func (f *secretFlag) checkNotBoth() error {
	if f.path != "" && f.value != "" {
		return fmt.Errorf("--%s and --%[1]s-file are both set: use one of them", f.name)
	}
	return nil
}

// fileError returns nil unless reading the file has failed.
func (f *secretFlag) fileError(err error) error {
	if err == nil {
		return nil
	}
	return failed(fmt.Errorf("--%s-file: %w", f.name, token.WithoutPath(err)))
}

// read returns "" if neither flag is given.
func (f *secretFlag) read() (string, error) {
	if err := f.checkNotBoth(); err != nil || f.path == "" {
		return f.value, err
	}
	secret, err := token.ReadSecret(f.path)
	return secret, f.fileError(err)
}

// tokenOrFile returns the token that is given, or else the path of a file, which it does not read.
func (f *secretFlag) tokenOrFile() (t token.Token, path string, err error) {
	if err := f.checkNotBoth(); err != nil || f.value == "" {
		return "", f.path, err
	}
	t, err = token.Parse(f.value)
	if err != nil {
		return "", "", fmt.Errorf("--%s: %w", f.name, err)
	}
	return t, "", nil
}

// token returns the one to send to a server, or "" if neither flag is given.
func (f *secretFlag) token() (token.Token, error) {
	t, path, err := f.tokenOrFile()
	if err != nil || path == "" {
		return t, err
	}
	t, err = token.ReadOwn(path)
	return t, f.fileError(err)
}
