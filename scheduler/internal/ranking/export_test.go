package ranking

// Scored is the number of nodes that have been scored one by one.
func (r *Ranking) Scored() int { return r.groups.linked }

// Counted is the number of times that a placed pod has been counted.
func (r *Ranking) Counted() int { return r.rules.counted }

// StepsToBest finds the best node, and returns how many branches and nodes that has taken a look at.
func (r *Ranking) StepsToBest() int {
	credit := r.credit
	r.Best()
	return credit - r.credit + r.Scored()
}
