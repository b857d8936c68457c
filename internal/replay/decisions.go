package replay

import (
	"context"
	"io"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/rollcap/rollcap"
	"github.com/rollcap/rollcap/internal/reply"
	"github.com/rollcap/rollcap/internal/reply/escape"
)

// WriteDecisions writes a line of JSON for each request in the logs at paths,
// in the order judged. It writes nothing unless all of them can be read.
func WriteDecisions(ctx context.Context, w io.Writer, paths []string, options Options) (LeftOut, error) {
	t, err := load(ctx, paths, options, true)
	if err != nil {
		return LeftOut{}, err
	}
	return t.leftOut(), t.writeDecisions(ctx, w)
}

// A lineResult is what is written of one request.
type lineResult struct {
	decision               rollcap.Decision
	refusedBy, wouldRefuse reply.RuleSet
	line                   uint32
	counted                bool
}

func (t *requestTable) writeDecisions(ctx context.Context, w io.Writer) error {
	const batchSize, batches = 4096, 4
	t.progress.begin("judging", int64(t.requests))
	// Judging and writing each take a tenth of the processor time, and run side by side.
	// Batches go round between them, and neither channel can fill.
	judged, written := make(chan []lineResult, batches), make(chan []lineResult, batches)
	for range batches - 1 {
		written <- nil
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(judged)
		var batch []lineResult
		err := t.judgeAll(ctx, t.policy, func(r row, res *result) {
			batch = append(batch, lineResult{line: r[t.lineWord], counted: res.counted})
			last := &batch[len(batch)-1]
			last.decision, last.refusedBy, last.wouldRefuse = res.decision()
			if len(batch) < batchSize {
				return
			}
			judged <- batch
			select {
			case batch = <-written:
			case <-ctx.Done(): // judging stops at the end of the page
			}
			batch = batch[:0]
		})
		if err == nil {
			judged <- batch
		}
		return err
	})
	group.Go(func() error {
		encoder := t.newResultEncoder()
		for batch := range judged {
			if _, err := w.Write(encoder.encode(batch)); err != nil {
				return err
			}
			written <- batch
		}
		return nil
	})
	return group.Wait()
}

type resultEncoder struct {
	table     *requestTable
	decisions *reply.DecisionEncoder
	// openings has, for each file, all that precedes a line's number.
	openings []string
	text     []byte
}

func (t *requestTable) newResultEncoder() *resultEncoder {
	e := &resultEncoder{table: t, decisions: reply.NewDecisionEncoder(t.policy.LimiterRules())}
	for _, f := range t.files {
		opening := `{"line":`
		if len(t.files) > 1 {
			opening = `{"file":` + escape.Quote(f.name) + `,"line":`
		}
		e.openings = append(e.openings, opening)
	}
	return e
}

// encode returns text that is valid until the next call.
func (e *resultEncoder) encode(batch []lineResult) []byte {
	text := e.text[:0]
	for i := range batch {
		res := &batch[i]
		file, line := e.table.locateLine(res.line)
		text = strconv.AppendUint(append(text, e.openings[file]...), uint64(line), 10)
		text = e.decisions.AppendMembers(append(text, ','), res.decision, res.refusedBy, res.wouldRefuse)
		if !res.counted {
			text = append(text, `,"uncounted":true`...)
		}
		text = append(text, "}\n"...)
	}
	e.text = text
	return text
}
