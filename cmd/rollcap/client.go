package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rollcap/rollcap/internal/policy"
	"github.com/rollcap/rollcap/internal/reply/escape"
	"github.com/rollcap/rollcap/internal/server"
	"github.com/rollcap/rollcap/internal/server/jsonapi"
	"github.com/rollcap/rollcap/internal/server/service"
	"github.com/rollcap/rollcap/internal/server/token"
)

// clientFlags are the flags of the commands that talk to a running server.
type clientFlags struct {
	server, data, ca  string
	token, adminToken secretFlag
	json              bool
}

func (f *clientFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.server, "server", "http://"+server.DefaultAddress, "the server's `URL`")
	flags.StringVar(&f.ca, "tls-ca", "", "trust the certificates in a PEM `FILE`, instead of the system's")
	f.adminToken.register(flags, "admin-token", "the admin `TOKEN` (default: the one in --data, for a server on loopback)")
	flags.StringVar(&f.data, "data", string(server.DefaultFolder()), "the server's data `DIR`")
	flags.BoolVar(&f.json, "json", false, "print the server's reply as it is")
}

// ask posts a request about the policy and fields in args, and decodes the reply.
func ask[Reply jsonapi.Reply](f *clientFlags, command *cobra.Command, action string, args []string, request jsonapi.Request, show func(Reply) string) (err error) {
	named := len(args) > 0 && !strings.Contains(args[0], "=")
	if !named {
		args = append([]string{policy.DefaultName}, args...)
	}
	request.Fields, err = parseFields(args[1:])
	if err != nil {
		return err
	}
	client, err := f.client()
	if err != nil {
		return err
	}
	reply, raw, err := jsonapi.Call[Reply](command.Context(), client, args[0], action, request)
	if !named && errors.Is(err, service.ErrUnknownPolicy) {
		err = fmt.Errorf("%w: put the name of one in the server's file before the fields", err)
	}
	if err != nil {
		return failed(err)
	}
	if f.json {
		_, err = command.OutOrStdout().Write(escape.JSON(raw))
	} else {
		_, err = fmt.Fprintln(command.OutOrStdout(), escape.Printable(show(reply)))
	}
	return failed(err)
}

// list gets a list about a policy, and prints its rows under their heading, or else a text for none.
func list[Reply jsonapi.Reply](f *clientFlags, command *cobra.Command, policy, path, none string, rowsOf func(Reply) [][]string) error {
	client, err := f.client()
	if err != nil {
		return err
	}
	reply, raw, err := jsonapi.Get[Reply](command.Context(), client, policy, path)
	if err != nil {
		return failed(err)
	}
	if f.json {
		_, err = command.OutOrStdout().Write(escape.JSON(raw))
		return failed(err)
	}
	rows := rowsOf(reply)
	if len(rows) == 1 {
		rows = [][]string{{none}}
	}
	table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = escape.Printable(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t")) // Flush reports any error
	}
	return failed(table.Flush())
}

func parseFields(args []string) (map[string]string, error) {
	fields := map[string]string{}
	for _, arg := range args {
		name, value, ok := strings.Cut(arg, "=")
		if !ok || name == "" || value == "" {
			return nil, fmt.Errorf("%q is not FIELD=VALUE, such as email=kai@mail.test", arg)
		}
		if fields[name] != "" {
			return nil, fmt.Errorf("field %q is given twice", name)
		}
		fields[name] = value
	}
	return fields, nil
}

func (f *clientFlags) client() (jsonapi.Client, error) {
	address := f.server
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	to, err := url.Parse(address)
	if err != nil || to.Host == "" || to.Scheme != "http" && to.Scheme != "https" {
		return jsonapi.Client{}, errors.New("--server: want a URL such as http://" + server.DefaultAddress)
	}
	bearer, err := f.tokenFor(to.Hostname())
	return jsonapi.Client{URL: to, Token: bearer, CAFile: f.ca}, err
}

// tokenFor returns the token from the flags. Without one, it takes the admin token in the
// data folder, but never for another machine.
func (f *clientFlags) tokenFor(host string) (token.Token, error) {
	admin, err := f.adminToken.token()
	if err != nil {
		return "", err
	}
	client, err := f.token.token()
	if err != nil {
		return "", err
	}
	given := cmp.Or(client, admin)
	address, _ := netip.ParseAddr(host) // a name gives an address that is not loopback
	if given != "" || !address.IsLoopback() && host != "localhost" {
		return given, nil
	}
	stored, _ := server.Folder(f.data).AdminToken() // the server says if it needs one
	return stored, nil
}
