package workload

import "time"

// reconfirmPause is the wait before a gang's minimum is read again.
const reconfirmPause = time.Second

// BeginConfirming notes the members above the minimum for which it is about to be
// read from the API server: it may have been raised just before they were created.
// It reports false if a read is under way.
func (g *Gang) BeginConfirming(members []*Pod) bool {
	if g.confirming != nil {
		return false
	}
	g.confirming = members
	return true
}

// Confirmed takes the minimum that was read. If it has not risen, those members go singly from now on.
func (r *Registry) Confirmed(g *Gang, minimum int, err error, now time.Time) {
	members := g.confirming
	g.confirming = nil
	if err != nil || g.Group == nil || minimum > g.Group.MinMember {
		g.ConfirmAfter = now.Add(reconfirmPause)
		return
	}
	for _, p := range members {
		if p.Gang == g && p.State == Waiting && g.Need() == 0 {
			p.confirmed = true
			r.Touch(p)
		}
	}
}
