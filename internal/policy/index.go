package policy

import "slices"

// maxUnindexed is the most rules or tiers that are quicker to try in turn than to look up.
const maxUnindexed = 4

// An index finds which of up to 256 entries, a policy's rules or a rule's tiers, a request
// meets. Its work grows with the request's fields, and not with the entries.
//
// A field that the request has rules out the entries whose condition it fails. A field that
// it lacks is never visited, so another way is needed to rule out the entries that need it.
// Each entry numbers the fields that it needs from 0. For each number, the search collects the
// entries whose field of that number it has seen, and an entry must be in every collection.
type index struct {
	all set
	// fields is nil if there is nothing to look up.
	fields NameMap[*indexedField]
	// needless has, for each number, the entries that need no field of that number.
	needless []set
}

// An indexEntry is met by a request that meets its conditions and has its fields.
type indexEntry struct {
	when   Conditions
	fields []Field
}

// An indexedField is one of the request's own.
type indexedField struct {
	// neededAs has, for each number, the entries whose needed field of that number it is.
	neededAs []set
	// readings has one for the field itself, and one for each field derived from it.
	readings []*indexedReading
}

type indexedReading struct {
	*matcher
	// constrained has the entries with a condition on this reading.
	constrained set
}

func newIndex(entries []indexEntry) *index {
	x := new(index)
	for i := range entries {
		x.all.Add(i)
	}
	if len(entries) <= maxUnindexed {
		return x
	}
	var readings []*indexedReading
	for i, entry := range entries {
		needed := slices.Clone(entry.fields)
		for _, c := range entry.when {
			field := x.field(c.Field.Source())
			at := slices.IndexFunc(field.readings, func(r *indexedReading) bool { return r.field.Named(c.Field.Name) })
			if at < 0 {
				at = len(field.readings)
				field.readings = append(field.readings, &indexedReading{matcher: newMatcher(c.Field)})
				readings = append(readings, field.readings[at])
			}
			field.readings[at].add(i, c.terms)
			field.readings[at].constrained.Add(i)
			if !c.Null {
				needed = append(needed, c.Field)
			}
		}
		for number, field := range needed {
			x.need(i, number, x.field(field.Source()))
		}
	}
	for _, reading := range readings {
		reading.finish()
	}
	return x
}

// field finds or adds a field.
func (x *index) field(name string) *indexedField {
	if x.fields == nil {
		x.fields = NameMap[*indexedField]{}
	}
	field := x.fields.Get(name)
	if field == nil {
		field = new(indexedField)
	}
	x.fields.Set(name, field)
	return field
}

func (x *index) need(entry, number int, field *indexedField) {
	if number == len(x.needless) {
		x.needless = append(x.needless, x.all)
	}
	for len(field.neededAs) <= number {
		field.neededAs = append(field.neededAs, set{})
	}
	field.neededAs[number].Add(entry)
	x.needless[number] = difference(x.needless[number], field.neededAs[number])
}

// find sets entries to those that a request may meet. If it reports true, some reading of the
// request meets each of them. A value that is not of its kind leaves every entry possible,
// so that the caller finds the error.
func (x *index) find(values Values, cache *pathCache, entries *set) (sure bool) {
	*entries = x.all
	return x.fields != nil && x.narrow(values, cache, entries)
}

// narrow is find for an index that has fields. It changes found only if it reports true.
func (x *index) narrow(values Values, cache *pathCache, found *set) (sure bool) {
	entries := x.all
	var few [4]set
	supplied := append(few[:0], x.needless...)
	for i := range values {
		field := x.fields.Get(values[i].Name)
		if field == nil || values[i].Text == "" || values[:i].has(values[i].Name) {
			continue
		}
		for number := range field.neededAs {
			supplied[number] = union(supplied[number], field.neededAs[number])
		}
		for _, reading := range field.readings {
			met, _, err := reading.match(values[i].Text, cache)
			if err != nil {
				return false
			}
			entries = difference(entries, difference(reading.constrained, met))
		}
	}
	for number := range supplied {
		entries = intersection(entries, supplied[number])
	}
	*found = entries
	return true
}
