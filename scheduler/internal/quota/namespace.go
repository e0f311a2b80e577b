package quota

import (
	"fmt"
	"maps"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// quotaPrefix starts the keys of a ResourceQuota that HAMi defines. Kubernetes itself counts nothing for them.
const quotaPrefix = "limits."

var sharedGPUs = []resources.Name{resources.GPUMemory, resources.GPUCores}

// SetResourceQuota takes a ResourceQuota, and reports whether its limits on shared GPUs have changed.
func (t *Tree) SetResourceQuota(obj *v1.ResourceQuota, exists bool) bool {
	hard := v1.ResourceList{}
	for _, name := range sharedGPUs {
		if amount, ok := obj.Spec.Hard[quotaPrefix+name.Value()]; ok && exists {
			hard[name.Value()] = amount
		}
	}
	a, limits := t.openNamespace(obj.Namespace), resources.AmountsOf(hard)
	defer t.closeNamespaceIfUnused(a)
	switch {
	case maps.Equal(a.quotas[obj.Name], limits):
		return false
	case len(limits) == 0:
		delete(a.quotas, obj.Name)
	default:
		a.quotas[obj.Name] = limits
	}
	for _, name := range sharedGPUs {
		l := a.line(name)
		l.capability = Unlimited
		for _, limits := range a.quotas {
			if limit, capped := limits[name]; capped {
				l.capability = min(l.capability, limit)
			}
		}
	}
	return true
}

// Namespace returns a namespace's account, or nil if it has no quota on shared GPUs.
func (t *Tree) Namespace(name string) *Account {
	if a := t.namespaces[name]; a != nil && len(a.quotas) > 0 {
		return a
	}
	return nil
}

func (t *Tree) openNamespace(name string) *Account {
	a := t.namespaces[name]
	if a == nil {
		a = t.newAccount(name, t.namespaceRoot)
		// Being reclaimable frees the account from leaving room for the queues' guarantees.
		a.terms, a.quotas = terms{reclaimable: true, topCapped: a}, map[string]resources.Amounts{}
		t.namespaces[name] = a
	}
	return a
}

func (t *Tree) closeNamespaceIfUnused(a *Account) {
	if a.charges == 0 && len(a.quotas) == 0 {
		delete(t.namespaces, a.Name)
	}
}

// bookGPUs counts the pods of every scheduler, also before their namespace has a quota.
func (t *Tree) bookGPUs(c Charge, sign int) {
	for _, name := range sharedGPUs {
		if amount := c.Demand.Of(name); amount != 0 {
			a := t.openNamespace(c.Namespace)
			a.charges += sign
			a.line(name).committed.add(amount, int64(sign))
			t.closeNamespaceIfUnused(a)
		}
	}
}

// WhyNamespaceIsFull says how a demand would pass a namespace's quota, or is empty.
func (a *Account) WhyNamespaceIsFull(demand resources.Demand, change Change) string {
	if a == nil {
		return ""
	}
	for _, name := range sharedGPUs {
		if wanted := demand.Of(name) + change.at(a.lines[name]); wanted > max(0, a.Room(name, nil)) {
			return fmt.Sprintf("namespace %s is at its GPU quota: %d more would pass %s%s: %d (%d in use)",
				a.Name, wanted, quotaPrefix, name.Value(), a.lines[name].capability, a.lines[name].held())
		}
	}
	return ""
}
