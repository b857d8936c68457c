package replay

// A peak is the rolling window with the most demand. Of equal ones, it is the
// first to end.
type peak struct {
	// demand is the total cost asked for, whether allowed or not.
	demand      uint64
	first, last int64
	key         keyID
}

// demand is what the requests asked of one rule, whatever its limit.
type demand struct {
	overall, oneKey peak
	keys            []keyDemand // by id
}

type keyDemand struct {
	inWindow uint64
	requests uint32
}

// measureDemand slides a window, in microseconds, over the requests that have
// a key in the column.
func (l *Log) measureDemand(column int, window int64) demand {
	d := demand{keys: make([]keyDemand, l.columns[column].keys.count+1)}
	oldest := cursor{rest: l.pages, width: l.width()}
	var total uint64
	for r := range l.rows() {
		now, id, cost := r.micros(), r.key(column), uint64(l.cost(r))
		if id == noKey {
			continue
		}
		old := oldest.row()
		for ; old.micros() <= now-window || old.key(column) == noKey; old = oldest.row() {
			if oldID := old.key(column); oldID != noKey {
				total -= uint64(l.cost(old))
				d.keys[oldID].inWindow -= uint64(l.cost(old))
			}
			oldest.advance()
		}
		if total += cost; total > d.overall.demand {
			d.overall = peak{demand: total, first: old.micros(), last: now}
		}
		key := &d.keys[id]
		key.requests++
		if key.inWindow += cost; key.inWindow > d.oneKey.demand {
			d.oneKey = peak{demand: key.inWindow, last: now, key: id}
		}
	}
	d.oneKey.first = l.firstUse(column, d.oneKey.key, d.oneKey.last-window)
	return d
}

// firstUse returns the time of a key's first request after a moment.
func (l *Log) firstUse(column int, id keyID, after int64) int64 {
	for r := range l.rows() {
		if r.key(column) == id && r.micros() > after {
			return r.micros()
		}
	}
	return 0
}
