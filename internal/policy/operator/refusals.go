package operator

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollcap/rollcap/store"
)

const (
	// MaxListed is the length of a list of refusals, and of those that an instance shares.
	MaxListed = 50

	// An instance makes at most one write of refusals in shareEvery. It has a record for each
	// policy with new ones, up to these bounds, and the policies that have waited longest go first.
	shareEvery                     = time.Second
	maxSharedPolicies, sharedBytes = 16, 256 << 10

	// refusalSets is how many sets a policy's records are spread over, so that none grows large
	// in a large fleet.
	refusalSets = 8
)

// A Refusal is what one rule has refused one key in the last hour.
type Refusal struct {
	// Rule is an index into the policy's.
	Rule  int
	Key   Key
	Count int64
	// Ago is the time since the latest. Cost is what that asked for, and Limit is the one that
	// it had in place of the rule's, or 0.
	Ago         time.Duration
	Cost, Limit int
}

// A storedRow is a row of a tally. It has key text, so it is stored only in a sealed value.
type storedRow struct {
	Rule    string `json:"rule"`
	KeyName string `json:"fields"`
	Key     []byte `json:"key"`
	history
}

func (d *Desk) sharesRefusals() bool { return d.shared && d.codec.values != nil }

func refusalSet(policy string, set int) string { return fmt.Sprint("refusals ", set, " ", policy) }

// Refusals returns the keys that have been refused, newest first. They are those of every
// instance if the desk shares key text. With an error, they are still this instance's.
func (p *Policy) Refusals(ctx context.Context) ([]Refusal, error) {
	others, err := p.othersRefusals(ctx)
	return p.merge(append(p.tally.snapshot(), others...)), err
}

// OwnRefusals is Refusals for this instance alone, and does not ask the store.
func (p *Policy) OwnRefusals() []Refusal { return p.merge(p.tally.snapshot()) }

// merge adds up the rows of each key. It leaves out those of rules that have gone or changed key.
func (p *Policy) merge(rows []storedRow) []Refusal {
	now := p.desk.clock.now()
	slices.SortFunc(rows, newestFirst)
	var refusals []Refusal
	places := map[logName]int{}
	for _, r := range rows {
		rule := p.described.RuleIndex(r.Rule)
		if rule < 0 || p.keyNames[rule] != r.KeyName || r.count(now) == 0 {
			continue
		}
		name := logName{rule: r.Rule, key: string(r.Key)}
		if _, listed := places[name]; !listed {
			places[name] = len(refusals)
			key := KeyOf(&p.described.Rules[rule], name.key)
			refusals = append(refusals, Refusal{Rule: rule, Key: key, Ago: duration(max(now-r.Last, 0)), Cost: r.Cost, Limit: r.Limit})
		}
		refusals[places[name]].Count += r.count(now)
	}
	return refusals
}

func newestFirst(a, b storedRow) int { return cmp.Compare(b.Last, a.Last) }

func (p *Policy) othersRefusals(ctx context.Context) (rows []storedRow, err error) {
	d := p.desk
	if !d.sharesRefusals() {
		return nil, nil
	}
	sets := make([]*store.RecordSet, refusalSets)
	for i := range sets {
		sets[i] = &store.RecordSet{Name: refusalSet(p.described.Name, i)}
	}
	if err := d.list(ctx, sets...); err != nil {
		return nil, err
	}
	for _, set := range sets {
		for _, record := range set.Records {
			if record.ID == p.tally.id {
				continue
			}
			shared, err := decode[[]storedRow](&d.codec, record)
			d.report(ctx, "passing over an instance's refusals", err)
			rows = append(rows, shared...)
		}
	}
	return rows, nil
}

// ShareRefusals writes this instance's new refusals, in one call or none. [Desk.Run] calls it.
func (d *Desk) ShareRefusals(ctx context.Context) error {
	if !d.sharesRefusals() {
		return nil
	}
	var edits []store.RecordEdit
	due, size := d.unsharedTallies(), 0
	for _, u := range due {
		if len(edits) == maxSharedPolicies || size >= sharedBytes {
			break
		}
		u.tally.setUnshared(0)
		id := u.tally.id
		value := encode(&d.codec, id, rowsToShare(u.tally.snapshot(), d.clock.now()))
		edits = append(edits, store.RecordEdit{Set: refusalSet(u.policy, int(id[0])%refusalSets), ID: id, Value: value, Life: periods * period})
		size += len(value)
	}
	if len(edits) == 0 {
		return nil
	}
	_, err := d.edit(ctx, edits)
	if err != nil {
		for _, u := range due[:len(edits)] {
			u.tally.setUnshared(u.since)
		}
	}
	return err
}

type unsharedTally struct {
	policy string
	tally  *tally
	since  int64
}

// unsharedTallies returns those that have changed, with the one that has waited longest first.
func (d *Desk) unsharedTallies() (due []unsharedTally) {
	d.mu.Lock()
	tallies := d.tallies // the map is replaced, and never changed
	d.mu.Unlock()
	for policy, t := range tallies {
		t.mu.Lock()
		if t.unshared != 0 {
			due = append(due, unsharedTally{policy, t, t.unshared})
		}
		t.mu.Unlock()
	}
	slices.SortFunc(due, func(a, b unsharedTally) int { return cmp.Compare(a.since, b.since) })
	return due
}

func (t *tally) setUnshared(since int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.unshared = since
}

// rowsToShare picks the latest rows, and the most refused of the rest.
func rowsToShare(rows []storedRow, now int64) []storedRow {
	slices.SortFunc(rows, newestFirst)
	rest := rows[min(len(rows), MaxListed):]
	slices.SortStableFunc(rest, func(a, b storedRow) int { return cmp.Compare(b.count(now), a.count(now)) })
	return rows[:min(len(rows), 2*MaxListed)]
}
