package pgstore

import (
	"context"

	"github.com/rollcap/rollcap/store/pgstore/internal/paged"
)

// commit stores the logs that have changed. If none has, it sends nothing.
func (tx *transaction) commit(ctx context.Context) error {
	var w writes
	for _, l := range tx.logs {
		if l.changed {
			w.add(l)
		}
	}
	sql := w.sql()
	if sql == "" {
		return nil
	}
	_, err := tx.send(ctx, sql+"COMMIT")
	return err
}

// writes gathers the arguments of the procedures that store rows.
type writes struct {
	dropped        names
	added, updated roots
	parts          struct {
		names
		heights, ids, leaves, dues, datas array
	}
}

type roots struct {
	names
	expiries, floors, heights, datas array
}

func (w *writes) add(l *lockedLog) {
	rows := l.Save()
	switch {
	case rows.Root == nil && l.stored:
		w.dropped.add(l.name) // the sweeper finds its parts
	case rows.Root == nil:
	case l.stored:
		w.updated.add(l, rows)
	default:
		w.added.add(l, rows)
	}
	for _, page := range rows.Pages {
		w.addPart(l, page, page.ID)
	}
	for _, hold := range rows.Holds {
		w.addPart(l, paged.Page{Key: paged.Key{ID: int64(hold.Ticket)}}, hold.Leaf)
	}
}

func (r *roots) add(l *lockedLog, rows paged.Rows) {
	r.names.add(l.name)
	r.expiries.number(l.expires)
	r.floors.number(rows.Floor)
	r.heights.number(int64(rows.Height))
	r.datas.bytes(rows.Root)
}

func (r *roots) call(procedure string) string {
	return call(procedure, r.highs, r.lows, r.expiries, r.floors, r.heights, r.datas)
}

func (w *writes) addPart(l *lockedLog, part paged.Page, leaf int64) {
	w.parts.add(l.name)
	w.parts.heights.number(int64(part.Height))
	w.parts.ids.number(part.ID)
	w.parts.leaves.number(leaf)
	w.parts.dues.number(l.expires)
	w.parts.datas.bytes(part.Data)
}

func (w *writes) sql() string {
	parts := &w.parts
	return call("rollcap_drop_logs", w.dropped.highs, w.dropped.lows) +
		w.added.call("rollcap_add_logs") + w.updated.call("rollcap_put_logs") +
		call("rollcap_put_parts", parts.highs, parts.lows, parts.heights, parts.ids, parts.leaves, parts.dues, parts.datas)
}
