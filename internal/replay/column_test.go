package replay

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/rollcap/rollcap/internal/decision"
	"github.com/rollcap/rollcap/internal/testutil/testkit"
)

func TestOnlyRulesThatRecordAlikeShareAColumn(t *testing.T) {
	const user = "name: first, key: user, limit: 3, window: 1s"
	for other, want := range map[string][]int{
		"key: user":                                          {0, 0},
		"key: game":                                          {0, 1},
		"key: user, optional: true":                          {0, 1},
		"key: user, shadow: true":                            {0, 1},
		"key: user, cost: n":                                 {0, 1},
		"key: user, when: {game: chess}":                     {0, 1},
		"key: user, overrides: {kai: 5}":                     {0, 1},
		"key: user, unless: {game: go}":                      {0, 1},
		"key: user, limit_from: quota":                       {0, 1},
		"key: user, ban: 1h":                                 {0, 1},
		"key: user, charge: after":                           {0, 1},
		"key: user, public: true":                            {0, 0},
		"key: user, tiers: [{when: {plan: pro}, limit: 99}]": {0, 1},
	} {
		_, got := columnsFor(optionsInFile(t, user, other+", limit: 9, window: 1m").Policy)
		if !slices.Equal(got, want) {
			t.Errorf("beside {%s}: columns %v, want %v", other, got, want)
		}
	}
	_, got := columnsFor(optionsFor(t, "a:user=3/1s", "b:user=9/1m").Policy)
	if !slices.Equal(got, []int{0, 0}) {
		t.Errorf("from flags: columns %v, want one", got)
	}
}

func TestRulesThatSkipARequestTakeOneBitOfItsRow(t *testing.T) {
	table, err := load(t.Context(), writeLogs(t, "time,user,game\n2,u7,chess\n1,kai,chess\n"), optionsInFile(t, ruleForEachUser()...), false)
	testkit.Must(t, err)
	words := 0
	for _, column := range table.sparse {
		words += len(slices.Concat(table.columns[column].rows.pages...))
	}
	const wantWidth, wantWords = timeWords + 1 + 256/wordBits, 4 * (timeWords + 2)
	if table.rows.width != wantWidth || words != wantWords {
		t.Errorf("rows of %d words, and %d words in the sparse columns; want %d and %d", table.rows.width, words, wantWidth, wantWords)
	}
}

func TestRulesThatShareALogRecordAndUndoOnce(t *testing.T) {
	const now, limit = 100, 10
	set := newLogSet(&keySet{count: 1})
	logs := []decision.Log{set.forRule(1000), set.forRule(2000)}
	spend := func(cost int64) {
		set.begin(1, now, true)
		for _, log := range logs {
			log.Append(now, cost, 0, false)
		}
	}
	wantRoom := func(want int64) {
		t.Helper()
		for i, log := range logs {
			if room, _ := log.Judge(now, limit, 1); room != want {
				t.Errorf("rule %d has room %d, want %d", i, room, want)
			}
		}
	}
	spend(4)
	spend(2)
	wantRoom(4)
	for _, log := range logs {
		log.Undo(2)
	}
	wantRoom(6)
}

func TestAnUnpackedLogJudgesAsThePackedOne(t *testing.T) {
	set, random := newLogSet(&keySet{count: 1}), rand.New(rand.NewPCG(1, 2))
	var logs []ruleLog
	for i := range int64(manyWindows) {
		logs = append(logs, set.forRule(100*(i+1)))
	}
	var now int64
	unpacked := 0
	for range 2000 {
		now += random.Int64N(25)
		set.begin(1, now, true)
		if set.isUnpacked {
			unpacked++
		}
		for _, log := range logs {
			limit, cost := random.Int64N(70), 1+random.Int64N(5)
			room, wait := log.Judge(now, limit, cost)
			wantRoom, wantWait := set.current.Judge(now, log.window, limit, cost)
			if room != wantRoom || wait != wantWait {
				t.Fatalf("at %d in a window of %d: room %d, wait %d; want %d, %d", now, log.window, room, wait, wantRoom, wantWait)
			}
			if random.IntN(3) == 0 {
				log.Append(now, 1+random.Int64N(3), 0, false)
			}
		}
	}
	if unpacked < 500 || unpacked == 2000 {
		t.Errorf("%d of 2000 logs were unpacked, want both kinds", unpacked)
	}
}
