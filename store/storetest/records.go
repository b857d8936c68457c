package storetest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/store"
)

// testRecords is for a store that is a [store.RecordKeeper].
func (s Subject) testRecords(t *testing.T) {
	if s.ExplicitTimes {
		t.Skip("records take their time from the clock")
	}
	for name, test := range map[string]func(*fixture, store.RecordKeeper){
		"model": recordsAgreeWithAModel, "unedited set": uneditedSetIsNotReadAgain, "race": racingRecordEditsAreWhole, "apart": recordsAreApartFromLogs,
	} {
		t.Run(name, func(t *testing.T) {
			f := s.start(t)
			keeper, ok := f.store.(store.RecordKeeper)
			if !ok {
				t.Skip("the store keeps no records")
			}
			f.setTime(50 * 365 * 24 * time.Hour)
			test(f, keeper)
		})
	}
}

func (f *fixture) editRecords(keeper store.RecordKeeper, edits ...store.RecordEdit) {
	f.t.Helper()
	now, err := keeper.EditRecords(f.ctx, edits)
	if err != nil || now != f.now.Load() {
		f.t.Errorf("an edit got the time %d and error %v, want %d", now, err, f.now.Load())
	}
}

func (f *fixture) listRecords(keeper store.RecordKeeper, sets ...*store.RecordSet) {
	f.t.Helper()
	now, err := keeper.ListRecords(f.ctx, sets)
	if err != nil || now != f.now.Load() {
		f.t.Errorf("a list got the time %d and error %v, want %d", now, err, f.now.Load())
	}
}

// A recordModel is a set as it should be.
type recordModel map[store.RecordID]modelRecord

type modelRecord struct {
	value       string
	at, expires int64
}

func modelOf(set *store.RecordSet) recordModel {
	m := recordModel{}
	for _, r := range set.Records {
		m[r.ID] = modelRecord{string(r.Value), r.At, r.Expires}
	}
	return m
}

func (m recordModel) liveAt(now int64) recordModel {
	maps.DeleteFunc(m, func(_ store.RecordID, r modelRecord) bool { return r.expires <= now })
	return m
}

// recordsAgreeWithAModel compares both new copies, and ones that are kept up to date.
func recordsAgreeWithAModel(f *fixture, keeper store.RecordKeeper) {
	random := rand.New(rand.NewPCG(1, 2))
	values := []string{"", "plain", "\x00\xff'\"\\{,}", strings.Repeat("long", 5000)}
	lives := []int64{0, 1, 3, 10, store.MaxWindow.Microseconds()}
	ids := []store.RecordID{{}, {0: 0xff}, {15: 1}, {8: 0x80}}
	kept := []*store.RecordSet{{Name: "a"}, {Name: "b"}, {Name: "a b"}}
	models := map[string]recordModel{"a": {}, "b": {}, "a b": {}}
	for step := range 100 {
		now := f.now.Add(random.Int64N(3))
		var edits []store.RecordEdit
		for _, i := range random.Perm(len(ids))[:1+random.IntN(2)] {
			set, value, life := kept[random.IntN(len(kept))].Name, values[random.IntN(len(values))], lives[random.IntN(len(lives))]
			edits = append(edits, store.RecordEdit{Set: set, ID: ids[i], Value: []byte(value), Life: life})
			models[set][ids[i]] = modelRecord{value, now, now + life}
		}
		f.editRecords(keeper, edits...)
		now = f.now.Add(random.Int64N(2))
		f.listRecords(keeper, kept...)
		for _, set := range kept {
			fresh, want := &store.RecordSet{Name: set.Name}, models[set.Name].liveAt(now)
			f.listRecords(keeper, fresh)
			if !maps.Equal(modelOf(fresh), want) || !maps.Equal(modelOf(set).liveAt(now), want) {
				f.t.Fatalf("step %d: set %q has %.20v, and its older copy %.20v, want %.20v", step, set.Name, modelOf(fresh), modelOf(set), want)
			}
		}
	}
}

func uneditedSetIsNotReadAgain(f *fixture, keeper store.RecordKeeper) {
	const hour = 3_600_000_000
	set := &store.RecordSet{Name: "quiet"}
	f.editRecords(keeper, store.RecordEdit{Set: "quiet", Life: hour})
	f.listRecords(keeper, set)
	set.Records = nil
	f.editRecords(keeper, store.RecordEdit{Set: "busy", Life: hour})
	f.listRecords(keeper, set)
	if set.Records != nil {
		f.t.Error("a set that nobody had edited was read again")
	}
}

func racingRecordEditsAreWhole(f *fixture, keeper store.RecordKeeper) {
	const writers, rounds, hour = 4, 10, 3_600_000_000
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			names := []string{"left", "right"}
			first, second := &store.RecordSet{Name: names[writer%2]}, &store.RecordSet{Name: names[1-writer%2]}
			for round := range rounds {
				value := fmt.Append(nil, writer, round)
				f.editRecords(keeper, store.RecordEdit{Set: first.Name, Value: value, Life: hour}, store.RecordEdit{Set: second.Name, Value: value, Life: hour})
				f.listRecords(keeper, first, second)
				if len(first.Records) != 1 || !maps.Equal(modelOf(first), modelOf(second)) {
					f.t.Errorf("two sets that are always edited together have %v and %v", modelOf(first), modelOf(second))
				}
			}
		})
	}
	group.Wait()
}

func recordsAreApartFromLogs(f *fixture, keeper store.RecordKeeper) {
	l := f.open("p", rollcap.Rule{Limit: 1, Window: time.Hour})
	f.expect(l, allowed(0), "p")
	f.editRecords(keeper, store.RecordEdit{Set: "p", Life: 1})
	f.expect(l, refused(time.Hour), "p")
	f.noError(l.Reset(f.ctx, "p"))
	set := &store.RecordSet{Name: "p"}
	f.listRecords(keeper, set)
	if len(set.Records) != 1 {
		f.t.Errorf("after a reset the set has %v, want its record", set.Records)
	}
}
