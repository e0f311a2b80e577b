package class

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// watchedLabels counts, for each label key, the live selectors that read it. A
// label that none reads has no bearing on placement, so it does not divide classes.
// That keeps the pods of a StatefulSet or an Indexed Job in one class.
type watchedLabels struct {
	readers map[scopedKey]int
	// fresh are the keys that have gained their first reader.
	fresh []string
}

// scopedKey has no namespace for an affinity term, which may select in any.
type scopedKey struct{ namespace, key string }

func (w *watchedLabels) has(namespace, key string) bool {
	return w.readers[scopedKey{namespace, key}] > 0 || w.readers[scopedKey{key: key}] > 0
}

func (w *watchedLabels) countKey(namespace, key string, delta int) {
	scoped := scopedKey{namespace, key}
	before := w.readers[scoped]
	if before+delta <= 0 {
		delete(w.readers, scoped)
		return
	}
	w.readers[scoped] = before + delta
	if before == 0 {
		w.fresh = append(w.fresh, key)
	}
}

func (w *watchedLabels) countSelector(namespace string, selector *metav1.LabelSelector, delta int) {
	if selector == nil {
		return
	}
	for key := range selector.MatchLabels {
		w.countKey(namespace, key, delta)
	}
	for _, e := range selector.MatchExpressions {
		w.countKey(namespace, e.Key, delta)
	}
}

func (w *watchedLabels) countPod(pod *v1.Pod, delta int) {
	for i := range pod.Spec.TopologySpreadConstraints {
		c := &pod.Spec.TopologySpreadConstraints[i]
		w.countSelector(pod.Namespace, c.LabelSelector, delta)
		for _, key := range c.MatchLabelKeys {
			w.countKey(pod.Namespace, key, delta)
		}
	}
	if pod.Spec.Affinity == nil {
		return
	}
	if a := pod.Spec.Affinity.PodAffinity; a != nil {
		w.countTerms(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution, delta)
	}
	if a := pod.Spec.Affinity.PodAntiAffinity; a != nil {
		w.countTerms(a.RequiredDuringSchedulingIgnoredDuringExecution, a.PreferredDuringSchedulingIgnoredDuringExecution, delta)
	}
}

func (w *watchedLabels) countTerms(required []v1.PodAffinityTerm, preferred []v1.WeightedPodAffinityTerm, delta int) {
	for i := range required {
		w.countSelector("", required[i].LabelSelector, delta)
	}
	for i := range preferred {
		w.countSelector("", preferred[i].PodAffinityTerm.LabelSelector, delta)
	}
}
