package core

import (
	"cmp"
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/share"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// Filing returns a pod's queue and gang.
func (c *Core) Filing(ctx context.Context, uid types.UID) (f verdict.Filing) {
	r := c.pods[uid]
	if r == nil || r.queue == nil {
		return f
	}
	c.catchUp(ctx, c.Clock.Now())
	f.Queue, f.Priority = r.queue.Name, r.priority(corev1helpers.PodPriority(r.object))
	if r.gang != nil {
		f.Gang = r.gang.key
	}
	return f
}

// Fit judges every node for a pod, known or not, as its turn would.
func (c *Core) Fit(ctx context.Context, pod *v1.Pod) verdict.Fit {
	var scope *ranking.Scope
	if r := c.pods[pod.UID]; r != nil {
		c.setAside(r, true)
		defer c.setAside(r, false)
		if r.gang != nil {
			scope = r.gang.scope
		}
	}
	return c.fit(ctx, pod, scope)
}

func (c *Core) fit(ctx context.Context, pod *v1.Pod, scope *ranking.Scope) verdict.Fit {
	cl, leave := c.visit(ctx, pod)
	defer leave()
	a := attempt{class: cl, refusal: cl.Refusal}
	if a.refusal == nil && cl.HasClaims {
		a.claims, a.refusal = c.Plugins.BeginClaims(ctx, pod)
	}
	if a.refusal != nil {
		return verdict.Fit{Pod: pod, Refusal: a.refusal.Message()}
	}
	r, _ := c.rankings.For(ctx, cl, scope, c.Clock.Now())
	fit := verdict.Fit{Pod: pod, Nodes: make([]verdict.Node, 0, c.cluster.Size())}
	for n := range c.cluster.Nodes() {
		v := r.Try(n).Verdict()
		if len(v.Reasons) == 0 && a.claims != nil {
			if status := a.claimsOn(ctx, n).Filter(ctx); status != nil {
				v.Reasons = status.Reasons()
			}
		}
		fit.Nodes = append(fit.Nodes, v)
	}
	return fit
}

// visit returns the class of a pod that stands in no line, which is kept until leave.
func (c *Core) visit(ctx context.Context, pod *v1.Pod) (cl *class.Class, leave func()) {
	c.classes.Watch(pod)
	cl = c.classes.Join(ctx, pod)
	c.classes.Refresh(cl)
	return cl, func() {
		c.classes.Leave(cl, c.Clock)
		c.classes.Unwatch(pod)
	}
}

// GangFit is Fit for the first member that finds no node while the others hold theirs.
func (c *Core) GangFit(ctx context.Context, member types.UID) (verdict.Fit, bool) {
	c.catchUp(ctx, c.Clock.Now())
	r := c.pods[member]
	if r == nil || r.gang == nil || r.gang.group == nil {
		return verdict.Fit{}, false
	}
	g := r.gang
	line := c.queue.Line(g.lineKey())
	if line == nil || g.need() == 0 || len(line.Pods()) < g.need() {
		return verdict.Fit{}, false
	}
	b := c.newBid(g, line, c.Clock.Now())
	for _, r := range b.members {
		c.setAside(r, true)
		defer c.setAside(r, false)
	}
	t := c.transact(ctx, b, &transaction{approach: approach{scope: c.roomiestDomain(ctx, b)}}, nil, nil)
	defer c.undo(ctx, t)
	if t.refused == nil || t.refused.overCap {
		return verdict.Fit{}, false
	}
	fit := c.fit(ctx, t.refused.object, t.scope)
	fit.Fitted, fit.Needed = len(t.placed), b.need
	return fit, true
}

// roomiestDomain is the scope in which a gang comes closest.
func (c *Core) roomiestDomain(ctx context.Context, b *bid) *ranking.Scope {
	key := b.gang.group.TopologyKey
	if key == "" || b.gang.scope != nil || b.lead.Refusal != nil {
		return b.gang.scope
	}
	best := &domainRoom{} // If no node has the label, none is in its scope.
	if rooms := c.roomByDomain(ctx, b, key, nil); len(rooms) > 0 {
		best = slices.MaxFunc(rooms, func(x, y *domainRoom) int { return cmp.Compare(x.free, y.free) })
	}
	return &ranking.Scope{Key: key, Value: best.value}
}

// Scores takes a pod off its node, and scores that node and all others that could take it.
func (c *Core) Scores(ctx context.Context, uid types.UID) ([]verdict.Score, error) {
	r := c.pods[uid]
	if r == nil || r.placed == nil {
		return nil, errors.New("the pod holds no room")
	}
	c.cluster.Lift(r.placed)
	defer c.cluster.Restore(r.placed)
	pod := *r.object
	pod.Spec.NodeName = ""
	candidates := sets.New(r.placed.Node.Name)
	for _, n := range c.fit(ctx, &pod, nil).Nodes {
		if len(n.Reasons) == 0 {
			candidates.Insert(n.Object.Name)
		}
	}
	cl, leave := c.visit(ctx, &pod)
	defer leave()
	// The exemplar has no claims, whose scores Stencil does not use.
	q := upstream.Question{Pod: cl.Pod, Cluster: c.cluster.Snapshot(), Selectors: c.classes.Selectors(pod.Namespace)}
	return c.Plugins.Scores(ctx, q, candidates)
}

// Holdings adds up the pods that hold room.
func (c *Core) Holdings(ctx context.Context) verdict.Holdings {
	c.catchUp(ctx, c.Clock.Now())
	h := verdict.Holdings{Queues: map[string]v1.ResourceList{}, Nodes: map[string]v1.ResourceList{}, Capacities: map[string]v1.ResourceList{}}
	for n := range c.cluster.Nodes() {
		held := cluster.Amounts{}
		for _, p := range n.Pods {
			held.Add(p.Request.Demand, 1)
		}
		if h.Nodes[n.Name], h.Capacities[n.Name] = held.List(), n.Capacity(); n.Outside {
			h.Capacities[n.Name] = n.Object.Status.Allocatable
		}
	}
	byQueue := map[*share.Queue]cluster.Amounts{}
	for _, r := range c.pods {
		if r.queue == nil || r.placed == nil {
			continue
		}
		if byQueue[r.queue] == nil {
			byQueue[r.queue] = cluster.Amounts{}
		}
		byQueue[r.queue].Add(r.placed.Request.Demand, 1)
	}
	for q, held := range byQueue {
		h.Queues[q.Name] = held.List()
	}
	return h
}
