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
	a, limits := t.open(t.namespaces, obj.Namespace), resources.AmountsOf(hard)
	defer t.closeIfUnused(t.namespaces, a)
	switch {
	case maps.Equal(a.quotas[obj.Name], limits):
		return false
	case len(limits) == 0:
		delete(a.quotas, obj.Name)
	case a.quotas == nil:
		a.quotas = map[string]resources.Amounts{obj.Name: limits}
	default:
		a.quotas[obj.Name] = limits
	}
	// Being reclaimable frees the account from leaving room for the queues' guarantees.
	a.terms = terms{defined: len(a.quotas) > 0, reclaimable: true, capability: resources.Amounts{}}
	for _, limits := range a.quotas {
		for name, limit := range limits {
			if lowest, capped := a.capability[name]; !capped || limit < lowest {
				a.capability[name] = limit
			}
		}
	}
	return true
}

// bookGPUs counts the pods of every scheduler, also before their namespace has a quota.
func (t *Tree) bookGPUs(c Charge, sign int) {
	for _, name := range sharedGPUs {
		if amount := c.Demand.Of(name); amount != 0 {
			a := t.open(t.namespaces, c.Namespace)
			a.charges += sign
			a.held.Add(resources.Demand{{Name: name, Amount: amount}}, int64(sign))
			t.closeIfUnused(t.namespaces, a)
		}
	}
}

// WhyNamespaceIsFull says how a demand would pass a namespace's quota, or is empty.
func (a *Account) WhyNamespaceIsFull(demand resources.Demand) string {
	for _, name := range sharedGPUs {
		if wanted := demand.Of(name); wanted > max(0, a.Room(name, nil)) {
			return fmt.Sprintf("namespace %s is at its GPU quota: %d more would pass %s%s: %d (%d in use)",
				a.Name, wanted, quotaPrefix, name.Value(), a.capability[name], a.held[name])
		}
	}
	return ""
}
