package window

// Slide is Trim, Judge and AppendInPlace in one, for a log that is kept no longer than its
// window. If the cost fits and is recorded, it returns the room left and the oldest time.
func (l Log) Slide(now, window, limit, cost int64, budget *Budget) (room, oldest int64, recorded bool) {
	if cost > limit { // a huge cost would overflow the sums below
		return 0, 0, false
	}
	cutoff, e := now-window, Entry{At: now, Units: cost}
	switch l.form() {
	case formReserved:
		return 0, 0, false
	case formRun:
		l.dropNote()
		r := l.run()
		oldest = r.trim(cutoff)
		room = limit - r.total() - cost
		if r.empty() {
			return room, now, room >= 0 && l.AppendInPlace(e)
		}
		return room, oldest, room >= 0 && r.add(e)
	case formChain:
		l.dropNote()
		l.prefetchEnds()
		c := l.chain()
		oldest = c.frontRun().trim(cutoff)
		if c.front.empty() {
			oldest = c.trim(cutoff, budget)
		}
		room = limit - c.total() - cost
		recorded = room >= 0 && !c.front.empty() && c.backRun().add(e)
		l.markEnds()
		return room, oldest, recorded
	}
	in, fits := l.inline().trim(cutoff).add(now, cost)
	if !fits || in.units > limit {
		return 0, 0, false
	}
	l.setInline(in)
	return limit - in.units, in.oldest, true
}

// AppendInPlace is Append for an entry that needs no more memory. The log need not have a Body.
func (l Log) AppendInPlace(e Entry) bool {
	switch form := l.form(); {
	case form == formRun && l.run().empty() && e.Units == 1 && e.ID == 0:
		// The inline form is quicker. The run stays in the Body, in case it is needed again.
		l.setInline(inline{units: 1, oldest: e.At})
		return true
	case form == formRun:
		l.dropNote()
		return l.run().add(e)
	case form == formChain:
		l.dropNote()
		return l.chain().add(e)
	case form == 0 && e.ID != 0 && e.Units == 1:
		l.setStamp(e.At, formReserved)
		l.rest = e.ID
		return true
	case form == formReserved || e.ID != 0:
		return false
	}
	in, fits := l.inline().add(e.At, e.Units)
	if fits {
		l.setInline(in)
	}
	return fits
}

// Append records an entry of at most store.MaxLimit units, moving to a larger form if it
// must. An id other than 0 makes it refundable, and must exceed every id before it. Append
// reports false, with the entries unchanged, if the budget lacks the memory.
//
// The log needs a Body.
func (l Log) Append(e Entry, budget *Budget) bool {
	for {
		appended := l.AppendInPlace(e)
		if appended {
			return true
		}
		grown := l.grow(budget)
		if !grown {
			return l.squeezeIn(e, budget)
		}
	}
}

// Undo reverses the latest Append or AppendInPlace, whose entry had so many units.
func (l Log) Undo(units int64) {
	switch form := l.form(); form {
	case formChain:
		l.dropNote()
		l.chain().undo(units)
	case formRun:
		l.dropNote()
		l.run().undo(units)
	case formReserved:
		*l.Head = Head{}
	default:
		l.setInline(l.inline().oldestUnits(form - units))
	}
}

// Refund removes the entry with an id, and returns it. It has no units if there is none.
func (l Log) Refund(id uint64, budget *Budget) (e Entry) {
	switch form := l.form(); {
	case id == 0:
	case form == formChain:
		l.dropNote()
		return l.chain().refund(id, budget)
	case form == formRun:
		l.dropNote()
		return l.run().refund(id)
	case form == formReserved && l.rest == id:
		e, *l.Head = l.reservedUnit(), Head{}
	}
	return e
}

// Trim removes the entries made at or before cutoff, and sums up the rest.
func (l Log) Trim(cutoff int64, budget *Budget) Summary {
	form := l.form()
	if form <= maxInline {
		in := l.inline().trim(cutoff)
		l.setInline(in)
		return Summary{in.oldest, in.units}
	}
	if noted := l.noted(); noted.Total != noNote && noted.Oldest > cutoff {
		return noted
	}
	if form == formReserved {
		*l.Head = Head{}
		return Summary{}
	}
	l.dropNote()
	if form == formRun {
		oldest := l.run().trim(cutoff)
		return Summary{oldest, l.run().total()}
	}
	oldest := l.chain().trim(cutoff, budget)
	return Summary{oldest, l.chain().total()}
}
