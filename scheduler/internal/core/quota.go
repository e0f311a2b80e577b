package core

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/queue"
)

// The keys of a ResourceQuota that HAMi defines. Kubernetes itself counts nothing for them.
const (
	memoryQuota = "limits." + hami.ResourceMemory
	coresQuota  = "limits." + hami.ResourceCores
)

// quotas holds the limits on shared GPUs, by namespace and by the name of their ResourceQuota.
type quotas map[string]map[string]cards.Budget

func (c *Core) updateQuota(obj *v1.ResourceQuota, exists bool) {
	limit := cards.Unlimited
	if q, ok := obj.Spec.Hard[memoryQuota]; ok && exists {
		limit.Memory = q.Value()
	}
	if q, ok := obj.Spec.Hard[coresQuota]; ok && exists {
		limit.Cores = q.Value()
	}
	byName := c.quotas[obj.Namespace]
	switch old, known := byName[obj.Name]; {
	case known && old == limit, !known && limit == cards.Unlimited:
		return
	case limit != cards.Unlimited && byName == nil:
		c.quotas[obj.Namespace] = map[string]cards.Budget{obj.Name: limit}
	case limit != cards.Unlimited:
		byName[obj.Name] = limit
	case len(byName) == 1:
		delete(c.quotas, obj.Namespace)
	default:
		delete(byName, obj.Name)
	}
	// A pod that lacked room on the nodes may have been kept from preempting by the quota.
	c.wakeAll(queue.All)
}

func (q quotas) limit(namespace string) cards.Budget {
	limit := cards.Unlimited
	for _, b := range q[namespace] {
		limit = cards.Budget{Memory: min(limit.Memory, b.Memory), Cores: min(limit.Cores, b.Cores)}
	}
	return limit
}

func (c *Core) quotaLeft(namespace string) cards.Budget {
	left, held := c.quotas.limit(namespace), c.cluster.CardsHeldBy(namespace)
	if left != cards.Unlimited {
		left.Memory, left.Cores = left.Memory-held.Memory, left.Cores-held.Cores
	}
	return left
}

// explainQuota is empty if a namespace may take that much more.
func (c *Core) explainQuota(namespace string, wanted hami.Load) string {
	const message = "namespace %s is at its GPU quota: %d more would pass %s: %d (%d in use)"
	limit, held := c.quotas.limit(namespace), c.cluster.CardsHeldBy(namespace)
	switch left := c.quotaLeft(namespace); {
	case left.Covers(wanted):
		return ""
	case left.Covers(hami.Load{Cores: wanted.Cores}):
		return fmt.Sprintf(message, namespace, wanted.Memory, memoryQuota, limit.Memory, held.Memory)
	default:
		return fmt.Sprintf(message, namespace, wanted.Cores, coresQuota, limit.Cores, held.Cores)
	}
}

// quotaFull is not "Unschedulable", or autoscalers would buy nodes in vain.
func (c *Core) quotaFull(a *attempt) queue.Block {
	return queue.Block{Reason: v1alpha1.ReasonGPUQuotaExceeded, Message: a.overQuota, Explained: c.Clock.Now(), ByQuota: true}
}

// wakeByQuota wakes the lines of a namespace that has given up some of its cards.
func (c *Core) wakeByQuota(namespace string, before hami.Load) {
	if now := c.cluster.CardsHeldBy(namespace); now.Memory >= before.Memory && now.Cores >= before.Cores {
		return
	}
	for line := range c.queue.Asleep(queue.Quotas) {
		if line.First().Object.Namespace == namespace {
			c.wake(line, 0)
		}
	}
}
