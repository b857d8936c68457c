package logfile

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

func looksLikeJSON(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "{") }

// jsonLayout takes the spelling of each path from the first objects. A field
// that they lack may still come later, so only the time must be among them.
func jsonLayout(s sample) (*layout, error) {
	firstValues := make(map[string]string)
	for _, line := range s.lines {
		collectPaths([]byte(line.text), "", firstValues)
	}
	b, err := s.bindOpen(firstValues)
	if err != nil {
		return nil, err
	}
	template := jsonLines{binding: b, wrapped: s.wrapped}
	for slot, path := range b.names {
		first := slices.Index(b.names, path)
		if first == slot && path != "" {
			template.distinct = append(template.distinct, pathTail{slot, path})
		}
		template.sources = append(template.sources, first)
	}
	return &layout{
		binding: b, verbatim: true,
		newExtractor: func() extractor {
			j := template
			j.scanner.found = make([]string, len(j.names))
			return &j
		},
	}, nil
}

// bindOpen binds a log whose records name their own fields, given a value of each.
func (s sample) bindOpen(values map[string]string) (binding, error) {
	c := catalog{names: slices.Sorted(maps.Keys(values)), open: true, stamped: s.wrapped}
	for _, name := range c.names {
		c.examples = append(c.examples, strings.Trim(values[name], `"`))
	}
	b, err := s.plan.bind(c)
	if err != nil {
		return b, &LineError{s.lines[0].number, err}
	}
	return b, nil
}

// collectPaths adds the dotted path of every member in the upper levels of an
// object, with its value as written unless the path has one already.
func collectPaths(object []byte, prefix string, paths map[string]string) {
	const mostLevels, longestPrefix = 6, 256
	if len(prefix) > longestPrefix || strings.Count(prefix, ".") >= mostLevels {
		return
	}
	var members map[string]json.RawMessage
	if err := json.Unmarshal(object, &members); err != nil {
		return // the line will be reported when it is parsed
	}
	for name, value := range members {
		if value[0] == '{' {
			collectPaths(value, prefix+name+".", paths)
		} else if paths[prefix+name] == "" {
			paths[prefix+name] = string(value)
		}
	}
}

// A jsonLines extracts values from lines that each have a JSON object.
type jsonLines struct {
	binding
	// wrapped says that other lines are passed over.
	wrapped bool
	// distinct has each path once, under the first slot that wants it, and
	// sources maps every slot to that one.
	distinct []pathTail
	sources  []int
	scanner  jsonScanner
}

func (j *jsonLines) extract(text string, slots []string) error {
	if j.wrapped && !looksLikeJSON(text) {
		return errOtherLine
	}
	if err := j.scanner.scan(text, j.distinct); err != nil {
		return err
	}
	for slot, source := range j.sources {
		value := j.scanner.found[source]
		switch {
		case value == "", value == "null":
			slots[slot] = ""
		case value[0] == '{', value[0] == '[', value == givenTwice:
			slots[slot] = ""
			if !j.plan.lenient(slot) {
				return notOneValue(j.names[slot], value)
			}
		case value[0] != '"':
			slots[slot] = value
		case strings.IndexByte(value, '\\') >= 0:
			slots[slot] = unescapeJSON(value)
		default:
			slots[slot] = value[1 : len(value)-1]
		}
	}
	return nil
}

func notOneValue(path, value string) error {
	if value == givenTwice {
		return fmt.Errorf("field %s is given twice; keep one", Quote(path))
	}
	return fmt.Errorf("field %s holds %s, not one value; extend its path with a member's name or an index such as .0", Quote(path), Quote(value))
}
