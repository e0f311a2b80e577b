package state

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

func (s *State) setResourceQuota(obj *v1.ResourceQuota, exists bool) {
	if s.Quota.SetResourceQuota(obj, exists) {
		s.changes.Namespaces = append(s.changes.Namespaces, obj.Namespace)
	}
	s.changes.ResourceQuotas = true
	quotas := s.resourceQuotas[obj.Namespace]
	switch {
	case exists && quotas == nil:
		s.resourceQuotas[obj.Namespace] = map[string]*v1.ResourceQuota{obj.Name: obj}
	case exists:
		quotas[obj.Name] = obj
	default:
		delete(quotas, obj.Name)
		if len(quotas) == 0 {
			delete(s.resourceQuotas, obj.Namespace)
		}
	}
}

// OverQuota reports whether a namespace has more than a ResourceQuota allows, so that a pod which is evicted may not be let in again.
func (s *State) OverQuota(namespace string) bool {
	for _, q := range s.resourceQuotas[namespace] {
		for name, hard := range q.Spec.Hard {
			if hard.Cmp(q.Status.Used[name]) < 0 {
				return true
			}
		}
	}
	return false
}

// WhyQuotaRefuses says why a ResourceQuota would not admit the pods that a unit's minResources
// are for, or is empty. The API server counts only pods, so a tenant could otherwise hold any room, and evict for it.
func (s *State) WhyQuotaRefuses(u *workload.Unit) string {
	quotas := s.resourceQuotas[u.Namespace()]
	if len(u.MinResources) == 0 || len(quotas) == 0 {
		return ""
	}
	exist, promised := resources.Amounts{}, resources.Amounts{}
	for _, set := range u.Sets {
		exist.Add(set.Class.Request.Demand, int64(len(set.Pods)))
	}
	for _, r := range s.Reservations.All() {
		if r.Kind == reservation.MinResources && r.Owner.Gang != u.Gang && r.Owner.Namespace() == u.Namespace() {
			promised.Add(r.Demand(), 1)
		}
	}
	what := "the gang's minResources"
	if len(u.Deferred) > 0 {
		what = "the gang's pods that are yet to come"
	}
	for _, name := range slices.Sorted(maps.Keys(quotas)) {
		q := quotas[name]
		if !slices.ContainsFunc(u.Members, func(p *workload.Pod) bool { return countsPodsLike(q, p.Object) }) {
			continue
		}
		hard, used := resources.AmountsOf(requestsIn(q.Spec.Hard)), resources.AmountsOf(requestsIn(q.Status.Used))
		for _, wanted := range u.MinResources.Beyond(exist).AtLeast(u.DeferredAmounts()).Demand() {
			limit, limited := hard[wanted.Name]
			if left := max(0, limit-used[wanted.Name]-promised[wanted.Name]); limited && wanted.Amount > left {
				return fmt.Sprintf("%s ask for %s beyond its present pods, and ResourceQuota %s has %s left",
					what, wanted, name, resources.Scalar{Name: wanted.Name, Amount: left}.Quantity())
			}
		}
	}
	return ""
}

// requestsIn gives a quota's amounts the names that containers use.
func requestsIn(list v1.ResourceList) v1.ResourceList {
	requests := v1.ResourceList{}
	for _, key := range slices.Sorted(maps.Keys(list)) {
		requests[v1.ResourceName(strings.TrimPrefix(string(key), v1.DefaultResourceRequestsPrefix))] = list[key]
	}
	return requests
}

// countsPodsLike reports whether a quota's scopes take in pods that make requests, and have the priority class and the deadline of one.
func countsPodsLike(q *v1.ResourceQuota, pod *v1.Pod) bool {
	scopes := slices.Clone(ptr.Deref(q.Spec.ScopeSelector, v1.ScopeSelector{}).MatchExpressions)
	for _, scope := range q.Spec.Scopes {
		scopes = append(scopes, v1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: v1.ScopeSelectorOpExists})
	}
	return !slices.ContainsFunc(scopes, func(scope v1.ScopedResourceSelectorRequirement) bool { return !inScope(scope, pod) })
}

func inScope(scope v1.ScopedResourceSelectorRequirement, pod *v1.Pod) bool {
	switch scope.ScopeName {
	case v1.ResourceQuotaScopeNotBestEffort:
		return true
	case v1.ResourceQuotaScopeTerminating:
		return pod.Spec.ActiveDeadlineSeconds != nil
	case v1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	case v1.ResourceQuotaScopePriorityClass:
		class := labels.Set{}
		if name := pod.Spec.PriorityClassName; name != "" {
			class[string(scope.ScopeName)] = name
		}
		selector, err := v1helper.ScopedResourceSelectorRequirementsAsSelector(scope)
		return err == nil && selector.Matches(class)
	default:
		return false
	}
}
