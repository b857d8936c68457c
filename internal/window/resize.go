package window

import "unsafe"

// grow makes space for more entries, if the budget allows.
func (l Log) grow(budget *Budget) bool {
	switch form := l.form(); {
	case form == formChain:
		return l.chain().grow(budget)
	case form != formRun:
		return l.startRun(budget)
	case l.run().bytes() < maxRunBytes:
		return l.resizeRun(min(2*l.run().bytes(), maxRunBytes), budget)
	default:
		return l.startChain(budget)
	}
}

// startChain turns a run of the largest size into a chain.
func (l Log) startChain(budget *Budget) bool {
	granted := budget.Take(chainBytes - maxRunBytes)
	if !granted {
		return false
	}
	c := newChain(l.run())
	recycleRun(l.run())
	l.setBody(unsafe.Pointer(c), formChain)
	return true
}

// startRun turns an inline log into a run.
func (l Log) startRun(budget *Budget) bool {
	if l.Body.p == nil {
		granted := budget.Take(minRunBytes)
		if !granted {
			return false
		}
		l.Body.p = unsafe.Pointer(newRun(minRunBytes).runHeader)
	}
	r := l.run()
	*r.runHeader = emptyHeader(r.bytes())
	l.eachInline(-1, r.add)
	l.setBody(unsafe.Pointer(r.runHeader), formRun)
	return true
}

// resizeRun moves a run's entries to one of a size that they fit, if the budget allows.
func (l Log) resizeRun(bytes int, budget *Budget) bool {
	old := l.run()
	granted := budget.Take(int64(bytes - old.bytes()))
	if !granted {
		return false
	}
	r := newRun(bytes)
	old.copyTo(r)
	recycleRun(old)
	l.Body.p = unsafe.Pointer(r.runHeader)
	return true
}

// Shrink gives back the memory that a log with entries has outlived.
func (l Log) Shrink(budget *Budget) {
	switch l.form() {
	case formRun:
		if r := l.run(); runBytesFor(r.used()) < r.bytes() {
			l.resizeRun(runBytesFor(r.used()), budget)
		}
	case formChain:
		c := l.chain()
		bytes := runBytesFor(c.front.used() + c.back.used())
		if c.middle != nil || bytes == maxRunBytes || c.total() > maxRunUnits {
			return
		}
		r := newRun(bytes)
		c.each(-1, r.add)
		c.free(budget)
		budget.Give(-int64(bytes))
		l.setBody(unsafe.Pointer(r.runHeader), formRun)
	default:
		l.freeBody(budget)
	}
}

// Clear empties the log and gives back all its memory.
func (l Log) Clear(budget *Budget) {
	l.freeBody(budget)
	*l.Head = Head{}
}

func (l Log) freeBody(budget *Budget) {
	if l.Body == nil || l.Body.p == nil {
		return
	}
	if l.form() == formChain {
		l.chain().free(budget)
	} else {
		budget.Give(int64(l.run().bytes()))
		recycleRun(l.run())
	}
	*l.Body = Body{}
}
