package forwardauth

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/guard"
	"github.com/rollcap/rollcap/internal/policy"
)

// usualChecks is room for the rules that apply to most requests, however many a policy has.
const usualChecks = 8

// A reader turns a proxy's headers into one policy's checks.
type reader struct {
	policy *policy.Policy
	fields []field
	// unknown names the policy's fields that have no source.
	unknown []string
	// mistakes say why some fields cannot be read as they should.
	mistakes []error
	// fatal is one of them that would let a client get round a rule other than a shadow.
	fatal error
}

type field struct {
	name string
	read source
	// enforced is false if only shadow rules read the field, since they must not
	// affect the outcome.
	enforced bool
}

func newReader(p *policy.Policy) *reader {
	r := &reader{policy: p}
	for _, input := range p.Inputs() {
		read := sourceOf(input.Name, slices.ContainsFunc(p.ProxySets, input.Named))
		if read == nil {
			r.unknown = append(r.unknown, input.Name)
			r.mistakes = append(r.mistakes, noSuchField(input.Name))
			continue
		}
		r.fields = append(r.fields, field{input.Name, read, p.Enforces(input.Name)})
	}
	for i := range p.Rules {
		for _, input := range p.Rules[i].Uses() {
			if err := input.CheckHTTPKind(); err != nil {
				r.addMistake(setupError(err.Error()), !p.Rules[i].Shadow)
			}
		}
	}
	if err := p.CheckHostTrusted(); err != nil {
		r.addMistake(setupError(err.Error()), true)
	}
	for _, name := range p.ProxySets {
		if !settableField.MatchString(name) {
			r.addMistake(setupError(fmt.Sprintf("proxy_sets has %q, which a proxy and a client may spell differently: "+
				"use a header whose name has only letters, digits and -", name)), p.Enforces(name))
		}
	}
	return r
}

var settableField = regexp.MustCompile(`(?i)^(host|header\.[a-z0-9-]+)$`)

func (r *reader) addMistake(mistake error, fatal bool) {
	if !slices.Contains(r.mistakes, mistake) {
		r.mistakes = append(r.mistakes, mistake)
	}
	if fatal && r.fatal == nil {
		r.fatal = mistake
	}
}

// checks takes the reader's policy, or a copy that amends claims in another way.
func (r *reader) checks(p *policy.Policy, request *http.Request) ([]rollcap.Check, error) {
	if r.fatal != nil {
		return nil, r.fatal
	}
	values := make(policy.Values, 0, len(r.fields))
	for _, f := range r.fields {
		text, err := f.read(request)
		if err == nil {
			values = append(values, policy.Value{Name: f.name, Text: text})
		} else if f.enforced {
			return nil, fmt.Errorf("field %q: %w", f.name, err)
		}
	}
	checks, err := p.AppendChecks(make([]rollcap.Check, 0, min(len(p.Rules), usualChecks)), values, 1)
	if bad, ok := errors.AsType[*policy.FieldError](err); ok {
		if slices.ContainsFunc(r.unknown, func(name string) bool { return strings.EqualFold(name, bad.Field) }) {
			err = noSuchField(bad.Field)
		}
	}
	return checks, err
}

func noSuchField(name string) error {
	return setupError(fmt.Sprintf("forward-auth has no field %q: use ip, method, path, host or %sNAME in the policy", name, guard.HeaderPrefix))
}
