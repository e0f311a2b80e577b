package ranking

// Scored is the number of nodes that have been scored one by one.
func (r *Ranking) Scored() int { return r.groups.linked }

// Counted is the number of times that a placed pod has been counted.
func (r *Ranking) Counted() int { return r.rules.counted }
