package paged

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rollcap/rollcap/store"
)

// fill does what a server does with a template.
func fill(t *Template, now int64) []byte {
	root, gap := slices.Clone(t.Body), now-t.Previous
	var sum uint32
	for i, blank := range []struct {
		offset int
		value  int64
	}{{1, now & 127}, {2, now >> 7 & 127}, {t.Gap, gap & 127}, {t.Gap + 1, gap >> 7 & 127}} {
		root[blank.offset] |= byte(blank.value)
		sum ^= binary.BigEndian.Uint32(t.Sums[4*(128*i+int(blank.value)):])
	}
	return binary.BigEndian.AppendUint32(root, sum)
}

func TestAFilledTemplateIsTheRootAtThatTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	span := func() int64 { return random.Int64N(1 << random.IntN(46)) }
	made := 0
	for range 3000 {
		var before Log
		for range random.IntN(2) * random.IntN(pageItems+2) {
			before.Append(before.Latest+span(), 1+random.Int64N(1000), store.Ticket(random.IntN(2)))
		}
		cost, ticket := 1+span()%store.MaxLimit, store.Ticket(random.IntN(2)*random.Int())
		admitted := func(now int64) *Log {
			l := &Log{root: slices.Clone(before.root)}
			l.Append(now, cost, ticket)
			return l
		}
		earliest := before.Latest + 1 + span()
		guess := earliest + span() - 10
		template := admitted(earliest).Template(guess)
		if template == nil {
			continue
		}
		made++
		if template.From < earliest || template.From > guess || template.To < guess {
			t.Fatalf("the template is for %d to %d, want %d and nothing before %d", template.From, template.To, guess, earliest)
		}
		for _, now := range []int64{template.From, guess, template.To, template.From + random.Int64N(template.To-template.From+1)} {
			if got, want := fill(template, now), admitted(now).Save().Root; !bytes.Equal(got, want) {
				t.Fatalf("at %d the root is %x, want %x", now, got, want)
			}
		}
	}
	if made < 2000 {
		t.Errorf("only %d logs had a template", made)
	}
}
