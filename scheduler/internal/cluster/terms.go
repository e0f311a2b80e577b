package cluster

import (
	"iter"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// Terms are a pod's parsed affinity to other pods. They are never changed.
type Terms struct {
	Affinity, AntiAffinity                   []fwk.AffinityTerm
	PreferredAffinity, PreferredAntiAffinity []fwk.WeightedAffinityTerm
	// Err says which terms do not parse. The others still count.
	Err error
	// ReadsNamespaces is set if a term depends on the labels of namespaces.
	ReadsNamespaces bool

	key string // equal for equal terms in one namespace
}

var noTerms = &Terms{}

// TermsOf parses a pod's terms.
func TermsOf(pod *v1.Pod) *Terms {
	a := pod.Spec.Affinity
	if a == nil || (a.PodAffinity == nil && a.PodAntiAffinity == nil) {
		return noTerms
	}
	info, err := framework.NewPodInfo(pod)
	// Generated marshalling fails only on types that an Affinity does not hold.
	key, _ := (&v1.Affinity{PodAffinity: a.PodAffinity, PodAntiAffinity: a.PodAntiAffinity}).Marshal()
	t := &Terms{
		Affinity:              info.RequiredAffinityTerms,
		AntiAffinity:          info.RequiredAntiAffinityTerms,
		PreferredAffinity:     info.PreferredAffinityTerms,
		PreferredAntiAffinity: info.PreferredAntiAffinityTerms,
		Err:                   err,
		key:                   string(key),
	}
	for term := range t.all() {
		requirements, _ := term.NamespaceSelector.Requirements()
		t.ReadsNamespaces = t.ReadsNamespaces || len(requirements) > 0
	}
	return t
}

// Empty reports whether the pod has no affinity to other pods.
func (t *Terms) Empty() bool { return t == noTerms }

func (t *Terms) all() iter.Seq[*fwk.AffinityTerm] {
	return func(yield func(*fwk.AffinityTerm) bool) {
		for _, terms := range [][]fwk.AffinityTerm{t.Affinity, t.AntiAffinity} {
			for i := range terms {
				if !yield(&terms[i]) {
					return
				}
			}
		}
		for _, terms := range [][]fwk.WeightedAffinityTerm{t.PreferredAffinity, t.PreferredAntiAffinity} {
			for i := range terms {
				if !yield(&terms[i].AffinityTerm) {
					return
				}
			}
		}
	}
}
