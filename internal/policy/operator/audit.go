package operator

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/rollcap/rollcap/store"
)

// MaxEvents is how many the audit trail keeps, for up to a year.
const MaxEvents = 10_000

// An Action is what an operator did.
type Action string

// The actions in the audit trail.
const (
	ActionReset    Action = "reset"
	ActionOverride Action = "override"
	ActionLift     Action = "lift"
)

// An Event is one entry of the audit trail.
type Event struct {
	At     time.Time
	By     string
	Action Action
	Policy string
	Rules  []string
	Key    Key
	// Limit and For are those of an override.
	Limit  int
	For    time.Duration
	Reason string
}

type storedEvent struct {
	By     string   `json:"by"`
	Action Action   `json:"action"`
	Policy string   `json:"policy"`
	Rules  []string `json:"rules"`
	storedKey
	Limit  int    `json:"limit,omitempty"`
	For    int64  `json:"for,omitempty"`
	Reason string `json:"reason,omitempty"`
}

type auditedEvent struct {
	Event
	id store.RecordID
}

type auditTrail struct {
	events *mirror[auditedEvent]
	queue  eventQueue

	mu sync.Mutex
	// ownKeys has the keys of this instance's latest events, if the store may not have them.
	// ownOrder lists those events, oldest first.
	ownKeys  map[store.RecordID]Key
	ownOrder []store.RecordID
	// untrimmed counts this instance's events since it last trimmed the trail, at trimmedAt by
	// the desk's elapsed time. hasTrimmed is false until then.
	untrimmed  int
	trimmedAt  int64
	hasTrimmed bool
}

// newEvent describes an action on the key of some amendments.
func (p *Policy) newEvent(action Action, by string, order Order, amendments []*amendment) Event {
	var key Key
	for _, a := range amendments {
		for _, part := range a.key() {
			if !slices.Contains(key, part) {
				key = append(key, part)
			}
		}
	}
	return Event{By: by, Action: action, Policy: p.described.Name, Rules: rulesOf(amendments), Key: key, Reason: p.desk.storedReason(order, key)}
}

// auditEdit returns the edit that adds an event to the trail.
func (d *Desk) auditEdit(e Event) store.RecordEdit {
	id := randomID()
	if d.codec.keys == nil {
		d.audit.rememberKey(id, e.Key)
	}
	stored := storedEvent{e.By, e.Action, e.Policy, e.Rules, d.codec.storeKey(e.Key), storeLimit(e.Limit), e.For.Microseconds(), e.Reason}
	return d.audit.events.edit(id, encode(&d.codec, id, stored), longestLife)
}

func (t *auditTrail) rememberKey(id store.RecordID, key Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ownKeys == nil {
		t.ownKeys = map[store.RecordID]Key{}
	}
	t.ownKeys[id] = storedKey{Fields: key.fields()}.withText(new(key.text())) // a copy, which keeps no request in memory
	t.ownOrder = append(t.ownOrder, id)
	if len(t.ownOrder) > MaxEvents {
		delete(t.ownKeys, t.ownOrder[0])
		t.ownOrder = t.ownOrder[1:]
	}
}

func (d *Desk) decodeEvent(record store.Record) (*auditedEvent, error) {
	e, err := decode[storedEvent](&d.codec, record)
	if err != nil {
		return nil, err
	}
	d.audit.mu.Lock()
	key, own := d.audit.ownKeys[record.ID]
	d.audit.mu.Unlock()
	if !own {
		key = e.withText(d.codec.openKey(e.storedKey))
	}
	return &auditedEvent{Event{time.UnixMicro(record.At), e.By, e.Action, e.Policy, e.Rules, key, loadLimit(e.Limit), duration(e.For), e.Reason}, record.ID}, nil
}

// readAudit returns the whole trail, newest first.
func (d *Desk) readAudit(ctx context.Context) (events []*auditedEvent, err error) {
	err = d.audit.events.read(ctx, func() { events = slices.Collect(d.audit.events.all()) })
	slices.SortFunc(events, newestEventFirst)
	return events, err
}

// splitExcess divides events, which are newest first, into those that the trail has room for and
// the rest. It drops the oldest of the commonest kind, so a program that resets a key at every
// login pushes out only its own events.
func splitExcess(events []*auditedEvent, room int) (kept, excess []*auditedEvent) {
	type kind struct {
		by, policy string
		action     Action
		hasReason  bool
	}
	if len(events) <= room {
		return events, nil
	}
	// An event's rank is how many of its kind are newer.
	counts, ranks, ofRank := map[kind]int{}, make([]int, len(events)), make([]int, len(events))
	for i, e := range events {
		k := kind{e.By, e.Policy, e.Action, e.Reason != ""}
		ranks[i] = counts[k]
		counts[k]++
		ofRank[ranks[i]]++
	}
	// The ranks below last fit whole, and the newest of that rank get the room that is left.
	last := 0
	for ; ofRank[last] <= room; last++ {
		room -= ofRank[last]
	}
	for i, e := range events {
		if ranks[i] == last {
			room--
		}
		if ranks[i] < last || ranks[i] == last && room >= 0 {
			kept = append(kept, e)
		} else {
			excess = append(excess, e)
		}
	}
	return kept, excess
}

func newestEventFirst(a, b *auditedEvent) int {
	return cmp.Or(b.At.Compare(a.At), bytes.Compare(a.id[:], b.id[:]))
}

// Audit returns up to so many of a policy's events, or with "" of all policies', newest first.
func (d *Desk) Audit(ctx context.Context, policy string, most int) (events []Event, err error) {
	all, err := d.readAudit(ctx)
	kept, _ := splitExcess(all, d.maxEvents)
	for _, e := range kept {
		if len(events) < most && (policy == "" || e.Policy == policy) {
			events = append(events, e.Event)
		}
	}
	return events, err
}

// trimAuditIfDue follows each new event.
func (d *Desk) trimAuditIfDue(ctx context.Context) {
	due := d.audit.countEvent(d.maxEvents, d.clock.elapsed())
	if due {
		d.report(ctx, "could not trim the audit trail", d.trimAudit(ctx))
	}
}

// countEvent reports whether to trim the trail. That reads all of it, so it is done for an
// instance's first event, and then each time that it has added a tenth of the trail's length.
// In a flood of events it waits for half of that length.
func (t *auditTrail) countEvent(length int, now int64) (trim bool) {
	const floodTime = 10 * time.Second
	t.mu.Lock()
	defer t.mu.Unlock()
	t.untrimmed++
	due := length / 10
	if duration(now-t.trimmedAt) < floodTime {
		due = length / 2
	}
	if t.hasTrimmed && t.untrimmed < due {
		return false
	}
	t.untrimmed, t.trimmedAt, t.hasTrimmed = 0, now, true
	return true
}

func (d *Desk) trimAudit(ctx context.Context) error {
	const mostAtOnce = 1000 // so that no edit keeps the store busy for long
	all, err := d.readAudit(ctx)
	if err != nil {
		return err
	}
	_, excess := splitExcess(all, d.maxEvents)
	for some := range slices.Chunk(excess, mostAtOnce) {
		edits := []store.RecordEdit{d.audit.events.touch()}
		for _, e := range some {
			edits = append(edits, d.audit.events.edit(e.id, nil, 0))
		}
		if _, err := d.edit(ctx, edits); err != nil {
			return err
		}
	}
	return nil
}
