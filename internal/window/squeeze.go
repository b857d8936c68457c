package window

// maxRepackBytes bounds the work of repacking a chain, which may be done for every entry.
const maxRepackBytes = 2 << 10

// squeezeIn adds an entry to a log that cannot grow, if expired entries have left it the space.
// Without it, a flood that fills the cap would stop keys that only replace their old entries.
func (l Log) squeezeIn(e Entry, budget *Budget) bool {
	switch l.form() {
	case formRun:
		l.run().compact()
		return l.run().add(e)
	case formChain:
		c := l.chain()
		hasSpace := c.front.start > 0
		return hasSpace && c.bytes() <= maxRepackBytes && l.repackWith(e, budget)
	default:
		return false
	}
}

// repackWith replaces a chain with a copy that takes no more memory, and adds an entry if it
// then fits.
func (l Log) repackWith(e Entry, budget *Budget) (added bool) {
	packed, allowance := Log{new(Head), new(Body)}, &Budget{Max: l.chain().bytes()}
	for old := range l.After(-1) {
		copied := packed.Append(old, allowance)
		if !copied {
			packed.Clear(allowance)
			return false
		}
	}
	added = packed.Append(e, allowance)
	// Only the difference goes back to the budget, so that no other log can take the rest.
	budget.Give(allowance.Max - allowance.Used())
	l.Clear(allowance)
	*l.Head, *l.Body = *packed.Head, *packed.Body
	return added
}
