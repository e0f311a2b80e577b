package decision

// Outbox holds the decisions that are made but not yet handed over. Its zero value is empty.
type Outbox struct {
	decisions []Decision
	taken     int
}

// Add puts a decision last.
func (o *Outbox) Add(d Decision) { o.decisions = append(o.decisions, d) }

// Empty reports whether Take would return nil.
func (o *Outbox) Empty() bool { return len(o.decisions) == 0 }

// Take returns the oldest decision, or nil.
func (o *Outbox) Take() Decision {
	if o.Empty() {
		return nil
	}
	d := o.decisions[o.taken]
	o.decisions[o.taken] = nil
	o.taken++
	if o.taken == len(o.decisions) {
		o.decisions, o.taken = o.decisions[:0], 0
	}
	return d
}
