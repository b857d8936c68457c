package policy

import (
	"fmt"
	"strings"
)

// httpKinds has the parts of an HTTP request that a client can spell in several ways.
var httpKinds = map[string]Kind{"method": Method, "path": Path, "host": Host, "header.host": Host}

// CheckHTTPKinds returns an error if the rule reads an HTTP request's method, path or host
// as another kind. A client could then get round it by spelling the value differently.
func (r *Rule) CheckHTTPKinds() error {
	for _, input := range r.Uses() {
		kind, known := httpKinds[strings.ToLower(input.Source())]
		switch {
		case !known || input.Kind == kind:
		case input.From != "":
			return fmt.Errorf("a client can respell field %q: give it its kind, with fields: {%[1]s: {from: %s, kind: %s}}", input.Name, input.From, kind)
		default:
			return fmt.Errorf("a client can respell field %q: give it its kind, with fields: {%[1]s: %s} or --kind %[1]s=%[2]s", input.Name, kind)
		}
	}
	return nil
}
