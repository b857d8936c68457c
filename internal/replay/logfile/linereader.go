package logfile

import (
	"fmt"
	"slices"
	"strings"
)

// The parts that come first in every line format, so that one policy fits them all.
// Those from partMethod to partProtocol are cut from the request, if a format has one.
const (
	partUser = iota
	partStatus
	partMethod
	partPath
	partURL
	partQuery
	partProtocol
)

// A lineFormat is a compiled [lineSpec].
type lineFormat struct {
	lineSpec
	names     []string
	templates [][]template // by section
	// sectionOf has the last section that may give each part.
	sectionOf []int
	// request, ip, forwardedFor and peer are the positions of those parts, or absent.
	request, ip, forwardedFor, peer int
}

func (spec lineSpec) compile() *lineFormat {
	f := &lineFormat{lineSpec: spec, names: []string{"user", "status", "method", "path"}}
	if strings.Contains(strings.Join(slices.Concat(spec.sections...), ""), "<request>") {
		f.names = append(f.names, "url", "query", "protocol")
	}
	if !spec.isChoice {
		addName(&f.names, "ip")
	}
	for _, section := range spec.sections {
		var templates []template
		for _, text := range section {
			templates = append(templates, compileTemplate(text, &f.names))
		}
		f.templates = append(f.templates, templates)
	}
	f.request, f.ip = slices.Index(f.names, "request"), slices.Index(f.names, "ip")
	f.forwardedFor, f.peer = slices.Index(f.names, "forwarded_for"), slices.Index(f.names, "peer")
	f.sectionOf = make([]int, len(f.names))
	for i, templates := range f.templates {
		for _, s := range slices.Concat(templates...) {
			if s.part != absent {
				f.sectionOf[s.part] = i
			}
		}
	}
	for part := partMethod; f.request != absent && part <= partProtocol; part++ {
		f.sectionOf[part] = f.sectionOf[f.request]
	}
	if spec.forwarded {
		f.sectionOf[f.ip] = f.sectionOf[f.forwardedFor]
	}
	return f
}

// read matches a line's sections up to the last one given, and returns the first that
// fails, or absent, and where it stopped. A line may end after any section.
func (f *lineFormat) read(text string, lastSection int, parts []string) (failed, at int) {
	for i, templates := range f.templates[:lastSection+1] {
		if i > 0 && at == len(text) {
			break
		}
		end := invalid
		for _, t := range templates {
			end = t.match(text, at, parts)
			if end != invalid {
				break
			}
		}
		if end == invalid {
			return i, at
		}
		at = end
	}
	return absent, at
}

// showing returns the lines that start as the format's do: with two good sections, or
// with one and then a quote.
func (f *lineFormat) showing(lines []sampleLine) []sampleLine {
	parts, hasFirstTemplate := make([]string, len(f.names)), false
	lines = showing(lines, func(line string) bool {
		line = strings.TrimSpace(line)
		hasFirstTemplate = hasFirstTemplate || f.isChoice && f.templates[0][0].match(line, 0, parts) != invalid
		failed, at := f.read(line, min(1, len(f.templates)-1), parts)
		return failed == absent || failed == 1 && strings.HasPrefix(line[at:], ` "`)
	})
	if f.isChoice && !hasFirstTemplate {
		return nil
	}
	return lines
}

func (f *lineFormat) layout(s sample) (*layout, error) {
	b, err := s.plan.bind(catalog{names: f.names, stamped: s.wrapped})
	if err != nil && !s.wrapped && !slices.Contains(f.names, "time") {
		return nil, fmt.Errorf("these lines of %s have no time; take them from syslog, the journal or a container's log", f.title)
	}
	if err != nil {
		return nil, fmt.Errorf("in %s %w", f.title, err)
	}
	reader := lineReader{lineFormat: f, wanted: b.positions, notInFormat: errOtherLine}
	if !f.hasOtherLines && !s.wrapped {
		reader.notInFormat = fmt.Errorf("not a line of %s, which starts like %s", f.title, f.example)
	}
	for slot, part := range b.positions {
		if part == absent {
			continue
		}
		reader.lastWanted = max(reader.lastWanted, f.sectionOf[part])
		if !s.plan.lenient(slot) {
			reader.lastNeeded = max(reader.lastNeeded, f.sectionOf[part])
		}
		reader.splitsRequest = reader.splitsRequest || f.request != absent && partMethod <= part && part <= partProtocol
		if f.forwarded && part == f.ip {
			reader.lastWanted = max(reader.lastWanted, f.sectionOf[f.peer])
		}
	}
	return &layout{
		binding: b, knownFields: true, literalDash: f.literalDash,
		newExtractor: func() extractor {
			r := reader
			r.parts = make([]string, len(f.names))
			return &r
		},
	}, nil
}

// A lineReader extracts values from the lines of any [lineFormat]. It reads a line only
// as far as the last wanted part, so damage after that is harmless.
type lineReader struct {
	*lineFormat
	wanted []int // each slot's part, or absent
	// lastWanted is the last section to read, and lastNeeded the last whose damage makes
	// the line bad.
	lastWanted, lastNeeded int
	splitsRequest          bool
	notInFormat            error
	parts                  []string
}

func (r *lineReader) extract(text string, slots []string) error {
	clear(r.parts)
	switch failed, _ := r.read(strings.TrimSpace(text), r.lastWanted, r.parts); {
	case failed == 0:
		return r.notInFormat
	case failed != absent && failed <= r.lastNeeded:
		return r.damage(failed)
	}
	if r.splitsRequest {
		r.splitRequest()
	}
	if r.forwarded {
		r.parts[r.ip] = firstOfList(r.parts[r.forwardedFor])
		if r.parts[r.ip] == "" || r.parts[r.ip] == "-" {
			r.parts[r.ip] = r.parts[r.peer]
		}
	}
	if r.parts[partUser] == `""` && !r.literalDash { // as Apache writes an empty name
		r.parts[partUser] = ""
	}
	for slot, part := range r.wanted {
		slots[slot] = ""
		if part != absent {
			slots[slot] = r.parts[part]
		}
	}
	return nil
}

// damage names the first field of a section that failed.
func (r *lineReader) damage(section int) error {
	steps := slices.Concat(r.templates[section]...)
	first := steps[slices.IndexFunc(steps, func(s step) bool { return s.part != absent })]
	return fmt.Errorf("the line is cut off or damaged in or after its field %q; if that is its format, describe it with --pattern", r.names[first.part])
}

// splitRequest sets the parts of the request line.
func (r *lineReader) splitRequest() {
	method, url, protocol := splitRequestLine(r.parts[r.request])
	r.parts[partMethod], r.parts[partURL], r.parts[partProtocol] = method, url, protocol
	r.parts[partPath], r.parts[partQuery] = splitURL(url)
}
