package core

import (
	"cmp"
	"maps"
	"slices"

	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
)

// file finds a pod's gang and queue. The scheduler does so itself, so that a pod
// that admission missed escapes neither. account must follow.
func (c *Core) file(r *record) {
	if !c.answersTo(r.object) {
		c.fileAbroad(r)
		return
	}
	g := c.gangOf(r)
	if g != r.gang {
		c.leaveGang(r)
		c.joinGang(r, g)
	}
	namespace, _ := c.cluster.Namespace(r.object.Namespace)
	var name string
	if g == nil {
		name = gang.QueueName(r.object, nil, namespace)
	} else {
		name = c.queueOfGang(g, gang.QueueName(r.object, g.group, namespace))
	}
	if old := r.queue; old == nil || old.Name != name {
		r.queue = c.ledger.Open(name)
		if old != nil {
			c.ledger.Close(old)
		}
	}
}

// queueOfGang keeps a gang in one queue though its members name several, and in
// the same one whichever member came first.
func (c *Core) queueOfGang(g *gangState, named string) string {
	if q := g.queue; q == nil || named != v1alpha1.DefaultQueue && (q.Name == v1alpha1.DefaultQueue || named < q.Name) {
		g.movedQueue = g.movedQueue || q != nil
		c.forgetQueue(g)
		g.queue = c.ledger.Open(named)
		c.gangs.touch(g)
	}
	return g.queue.Name
}

func (c *Core) gangOf(r *record) *gangState {
	o, owned := c.ownerOf(r)
	if key, named := gang.Named(r.object); named {
		return c.gangs.get(key)
	}
	switch {
	case owned && o.workload.UID != "" && (o.annotated || gang.Annotated(r.object)):
		g := c.gangs.get(o.group)
		if g.workload == nil {
			g.workload = new(o.workload)
		}
		return g
	case r.stray != nil:
		return r.gang // An owner that is deleted first does not set its pods free.
	default:
		return nil
	}
}

func (c *Core) joinGang(r *record, g *gangState) {
	if r.gang = g; g == nil {
		return
	}
	g.members.Insert(r)
	r.standing, r.confirmed = out, false
	g.count[out]++
	if priority := corev1helpers.PodPriority(r.object); len(g.members) == 1 || priority > g.membersPriority {
		g.membersPriority = priority
	}
	c.gangs.touch(g)
}

func (c *Core) leaveGang(r *record) {
	if g := r.gang; g != nil {
		r.gang = nil
		g.members.Delete(r)
		g.count[r.standing]--
		c.gangs.touch(g)
	}
}

// unfile takes a pod that is gone off all books.
func (c *Core) unfile(r *record) {
	c.owners.dropStray(r)
	c.leaveGang(r)
	q := cmp.Or(r.queue, r.abroad)
	r.queue, r.abroad = nil, nil
	c.account(r)
	if q != nil {
		c.ledger.Close(q)
	}
}

// refile files pods again after a change to something other than themselves.
func (c *Core) refile(records []*record) {
	// Sorted, so that a simulation does not depend on the order of a map.
	slices.SortFunc(records, compareNames)
	for _, r := range records {
		c.file(r)
		c.account(r)
		if r.waits() {
			c.route(r)
		}
	}
}

func (c *Core) refileIfAsked() {
	if !c.refileAll {
		return
	}
	c.refileAll = false
	for _, g := range c.gangs.byKey {
		c.forgetQueue(g)
	}
	c.refile(slices.Collect(maps.Values(c.pods)))
}

func (c *Core) forgetQueue(g *gangState) {
	if g.queue != nil {
		c.ledger.Close(g.queue)
		g.queue = nil
	}
}

func compareNames(a, b *record) int { return cmp.Compare(a.object.Name, b.object.Name) }
