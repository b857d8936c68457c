package policy

import (
	"fmt"
	"strings"
)

// httpKinds has the parts of an HTTP request that a client can spell in several ways.
var httpKinds = map[string]Kind{"method": Method, "path": Path, "host": Host, "header.host": Host}

// CheckHTTPKind returns an error if the field reads an HTTP request's method, path or host
// as another kind. A client could then get round a rule by spelling the value differently.
func (f Field) CheckHTTPKind() error {
	kind, known := httpKinds[strings.ToLower(f.Source())]
	switch {
	case !known || f.Kind == kind:
		return nil
	case f.From != "":
		return fmt.Errorf("a client can respell field %q: give it its kind, with fields: {%[1]s: {from: %s, kind: %s}}", f.Name, f.From, kind)
	}
	return fmt.Errorf("a client can respell field %q: give it its kind, with fields: {%[1]s: %s} or --kind %[1]s=%[2]s", f.Name, kind)
}
