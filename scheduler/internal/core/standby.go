package core

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// Tidy is for a standby, which never calls Next. It drops the work that events
// have put off for pods and gangs that are gone since, and the idle classes. It
// reports whether a later call will have more to drop.
func (c *Core) Tidy(ctx context.Context) (again bool) {
	c.reclassifyByLabels(ctx)
	c.owners.toLookUp = slices.DeleteFunc(c.owners.toLookUp, func(m *missingOwner) bool { return len(m.pods) == 0 })
	c.gangs.touched = slices.DeleteFunc(c.gangs.touched, func(g *gangState) bool {
		if len(g.members) > 0 {
			g.started = g.started && g.ran() > 0
			return false
		}
		c.settle(g, c.Clock.Now())
		// It may start and fall short unsettled, so its group's word must count at a takeover.
		g.touched, g.fresh = false, true
		return true
	})
	c.dropIdle(c.Clock.Now())
	return !c.classes.IdleSince().IsZero()
}

// KnowsBound reports whether the core has been told that a pod is bound.
func (c *Core) KnowsBound(pod *v1.Pod) bool {
	r := c.pods[pod.UID]
	return r != nil && r.object.Spec.NodeName != ""
}
