package policy

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A declaration is one of the entries under "fields:".
type declaration struct {
	Field
	// hasKind is false for a derived field that leaves its kind out.
	hasKind bool
	at      node
}

func decodeFields(n node, policy *Policy) error {
	members, err := n.members(`fields and their kinds, such as "client: ip"`)
	if err != nil {
		return err
	}
	declared := make(map[string]declaration, len(members))
	sources := map[string]bool{}
	for _, m := range members {
		if _, taken := declared[foldName(m.name)]; taken {
			return m.key.errorf("field %q already has a kind, in another case: remove one", m.name)
		}
		d, err := decodeDeclaration(m)
		if err != nil {
			return err
		}
		declared[foldName(m.name)], sources[foldName(d.From)] = d, true
	}
	for _, m := range members {
		d := declared[foldName(m.name)]
		if err := d.resolveSource(declared); err != nil {
			return err
		}
		err := policy.declare(d)
		if err != nil && !sources[foldName(d.Name)] {
			return d.at.withLine(err)
		}
	}
	return nil
}

func decodeDeclaration(m member) (d declaration, err error) {
	d.at = m.key
	settings := map[string]node{"kind": m.value}
	if m.value.Kind == yaml.MappingNode && len(m.value.Content) > 0 {
		settings, err = m.value.settings("a derived field", "from", "kind")
		if err != nil {
			return d, err
		}
	}
	var kind node
	kind, d.hasKind = settings["kind"]
	if d.hasKind {
		d.Field, err = decodeScalar(kind, "a kind: "+KindList, func(kind string) (Field, error) { return fieldOfKind(m.name, kind) })
	} else {
		d.Field, err = newField(m.name)
		err = m.key.withLine(err)
	}
	from, derived := settings["from"]
	if err != nil || !derived {
		return d, err
	}
	d.From, err = decodeFieldName(from, "the name of one of the request's fields, such as ip")
	if err == nil && d.Named(d.From) {
		return d, from.errorf(`field %q is read from itself: remove "from", or give the new field another name`, d.Name)
	}
	return d, err
}

// resolveSource gives a derived field without a kind of its own that of its source.
func (d *declaration) resolveSource(declared map[string]declaration) error {
	if d.From == "" {
		return nil
	}
	source, ok := declared[foldName(d.From)]
	if !ok {
		source.Field, _ = newField(d.From) // The name has been checked.
	}
	if source.From != "" {
		return d.at.errorf("field %q is read from %q, which is derived too: write from: %s", d.Name, d.From, source.From)
	}
	if !d.hasKind && d.Kind == Text {
		source.Name, source.From = d.Name, d.From
		d.Field = source.Field
	}
	return nil
}

// declare gives a declaration's kind and source to the fields of its name.
func (p *Policy) declare(d declaration) error {
	err := p.changeFields(d.Name, func(f *Field) { *f = d.withName(f.Name, d.From) })
	if d.From == "" {
		return err
	}
	if p.Derived == nil {
		p.Derived = map[string]string{}
	}
	p.Derived[d.Name] = d.From
	for i := range p.Rules {
		for _, number := range []*string{&p.Rules[i].CostField, &p.Rules[i].LimitFrom} {
			if d.Named(*number) {
				*number, err = d.From, nil
			}
		}
	}
	return err
}

func (f Field) withName(name, from string) Field {
	f.Name, f.From = name, from
	return f
}

// SetKind gives the kind of field to every field of that name, in any case, in
// keys and conditions. Having none is an error, since a misspelt name would
// leave values unfolded. After an error the policy must not be used.
func (p *Policy) SetKind(field Field) error {
	if err := p.changeFields(field.Name, func(f *Field) { *f = field.withName(f.Name, f.From) }); err != nil {
		return err
	}
	if err := p.fold(); err != nil {
		return fmt.Errorf("in the policy file, %w", err)
	}
	return nil
}

// changeFields changes every field of a name in keys and conditions. Having none is an error.
func (p *Policy) changeFields(name string, change func(*Field)) error {
	const mostListed = 20
	used := false
	var others []string
	for i := range p.Rules {
		for field := range p.Rules[i].foldedFields() {
			if field.Named(name) {
				change(field)
				used = true
			} else if len(others) < mostListed && !slices.Contains(others, field.Name) {
				others = append(others, field.Name)
			}
		}
	}
	switch {
	case used:
		return nil
	case len(others) > 0:
		return fmt.Errorf("no rule's key or condition has field %q: remove its kind, or name one of %s", name, quoteAll(others))
	}
	return fmt.Errorf("no rule has a key, so field %q is unused: remove its kind", name)
}

// decodeFieldName reads a setting that names a field, and takes a number for a mistake.
func decodeFieldName(n node, want string) (string, error) {
	name, err := n.scalar(want)
	if err != nil {
		return "", err
	}
	if strings.Trim(name, "0123456789._-") == "" {
		return "", n.mismatch(want)
	}
	return name, n.withLine(checkName("field", name))
}
