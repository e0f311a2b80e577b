package core

import (
	"context"
	"slices"

	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

func (c *Core) enqueue(ctx context.Context, r *record) {
	r.pending.Class = c.classes.Join(ctx, r.object)
	c.route(r)
}

func (c *Core) dequeue(p *queue.Pod) {
	if p.Class != nil {
		c.queue.Remove(p)
		c.classes.Leave(p.Class, c.Clock)
		p.Class = nil
	}
}

// route puts a waiting pod in the line where it belongs, unless it stands there.
func (c *Core) route(r *record) {
	p := r.pending
	if c.owners.awaits(r) {
		c.queue.Remove(p)
		return
	}
	key := r.lineKey()
	switch {
	case p.Line() != nil && p.Line().Key == key:
	case key.Gang != nil:
		c.wake(c.queue.Add(p, key), 0)
	case r.nominee != nil:
		c.queue.AddAlone(p, key)
	default:
		if l := c.queue.Add(p, key); l.Asleep() && c.Clock.Since(l.Block.Explained) > messageLifetime {
			c.wake(l, 0)
		}
	}
}

func (r *record) lineKey() queue.Key {
	g := r.gang
	if g != nil && !r.confirmed {
		return g.lineKey()
	}
	key := queue.Key{Class: r.pending.Class, Share: r.queue, Priority: r.priority(r.pending.Class.Priority)}
	if g != nil {
		key.Scope = g.scope
	}
	return key
}

func (c *Core) reclassify(ctx context.Context, r *record) {
	c.dequeue(r.pending)
	c.enqueue(ctx, r)
}

// reclassifyByLabels moves the pods that a selector has begun to tell apart.
func (c *Core) reclassifyByLabels(ctx context.Context) {
	keys := c.classes.NewlyWatched()
	if len(keys) == 0 {
		return
	}
	slices.Sort(keys)
	keys = slices.Compact(keys)
	pods := c.queue.Pods()
	for _, m := range c.owners.missing {
		for r := range m.pods {
			if r.waits() && r.pending.Line() == nil {
				pods = append(pods, r.pending)
			}
		}
	}
	for _, p := range pods {
		hasKey := slices.ContainsFunc(keys, func(key string) bool { _, ok := p.Object.Labels[key]; return ok })
		if hasKey && !c.classes.Describes(p.Class, p.Object) {
			c.reclassify(ctx, c.pods[p.Object.UID])
		}
	}
}
