package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"

	"github.com/wneessen/go-mail"
)

type smtpConfig struct {
	server, from       string
	username, password string
	// security is "starttls", "tls", or "" to choose by the server's address.
	security string
}

// A relay delivers mail through an SMTP server.
type relay struct {
	client *mail.Client
	from   string
}

func newRelay(cfg smtpConfig) (*relay, error) {
	host, portText, splitErr := net.SplitHostPort(cfg.server)
	port, portErr := strconv.Atoi(portText)
	if splitErr != nil || portErr != nil {
		return nil, errors.New("-smtp must be HOST:PORT")
	}
	if err := mail.NewMsg().From(cfg.from); err != nil {
		return nil, fmt.Errorf("-from: %w", err)
	}

	policy, auth := mail.TLSMandatory, mail.SMTPAuthAutoDiscover
	if isLoopback(cfg.server) && cfg.security == "" {
		policy, auth = mail.NoTLS, mail.SMTPAuthPlainNoEnc
	}
	options := []mail.Option{mail.WithPort(port), mail.WithTLSPolicy(policy)}
	if cfg.security == "tls" || cfg.security == "" && port == mail.DefaultPortSSL {
		options = append(options, mail.WithSSL())
	}
	if cfg.username != "" {
		options = append(options, mail.WithSMTPAuth(auth), mail.WithUsername(cfg.username), mail.WithPassword(cfg.password))
	}
	client, err := mail.NewClient(host, options...)
	if err != nil {
		return nil, fmt.Errorf("-smtp: %w", err)
	}
	return &relay{client, cfg.from}, nil
}

func (r *relay) deliver(ctx context.Context, m message) error {
	email := mail.NewMsg()
	if err := errors.Join(email.From(r.from), email.To(m.To)); err != nil {
		return errors.New("the stored address is not valid")
	}
	email.Subject(m.Subject)
	email.SetBodyString(mail.TypeTextPlain, m.Text+"\n\n"+m.Link+"\n")

	connection, err := r.client.DialToSMTPClientWithContext(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", errTryLater, err)
	}
	defer func() { _ = r.client.CloseWithSMTPClient(connection) }() // It changes nothing about the mail.
	err = r.client.SendWithSMTPClient(connection, email)
	rejection, isRejection := errors.AsType[*mail.SendError](err)
	switch {
	case email.IsDelivered():
		return nil
	case !isRejection:
		return err
	}
	// The error's own text would name the recipient.
	err = fmt.Errorf("%v: SMTP code %d", rejection.Reason, rejection.ErrorCode())
	// A connection that broke at the very end may have delivered the mail, so it is not sent again.
	brokeEarly := rejection.ErrorCode() == 0 && rejection.Reason != mail.ErrSMTPDataClose
	if rejection.IsTemp() || brokeEarly {
		return fmt.Errorf("%w: %w", errTryLater, err)
	}
	return err
}
