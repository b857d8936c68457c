package replay

import (
	"fmt"
	"slices"

	"github.com/rollcap/rollcap/internal/replay/logfile"
)

// A counter tells the requests that are recorded from those that are only judged. Without
// conditions it counts them all.
type counter struct {
	conditions []logfile.Condition
	// positions has the place in a record of each condition's field.
	positions []int
}

// newCounter also returns the fields to read, with those of the conditions among them.
func newCounter(conditions []logfile.Condition, fields []logfile.Field) (counter, []logfile.Field) {
	c := counter{conditions: conditions}
	for _, condition := range conditions {
		position := slices.IndexFunc(fields, func(f logfile.Field) bool { return f.Name == condition.Field })
		if position < 0 {
			position = len(fields)
			fields = append(fields, logfile.Field{})
		}
		fields[position] = logfile.Field{Name: condition.Field}
		c.positions = append(c.positions, position)
	}
	return c, fields
}

// firstUnmet returns the index of the first condition that a record's values do not meet,
// or -1 if the request is counted.
func (c *counter) firstUnmet(values []string) int {
	for i, position := range c.positions {
		if !c.conditions[i].Matches(values[position]) {
			return i
		}
	}
	return -1
}

// explain says why a request is not counted.
func (c *counter) explain(values []string) string {
	i := c.firstUnmet(values)
	return fmt.Sprintf("has %s %s", logfile.Quote(c.conditions[i].Field), logfile.Quote(values[c.positions[i]]))
}

// uncountedRequests describes the requests that a counter has left out.
type uncountedRequests struct {
	count int
	// first explains the first of them.
	first string
}

func (u *uncountedRequests) merge(later uncountedRequests) {
	if u.count == 0 {
		u.first = later.first
	}
	u.count += later.count
}

// check refuses conditions that no request meets, since no limit would ever be reached.
func (u *uncountedRequests) check(requests int) error {
	if u.count == 0 || u.count < requests {
		return nil
	}
	return fmt.Errorf("--count matches no request, so nothing would be recorded: the first of %s %s", grouped(requests), u.first)
}
