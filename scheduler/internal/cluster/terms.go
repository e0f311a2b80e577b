package cluster

import (
	"iter"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/labelindex"
)

// Terms are a pod's parsed affinity to other pods. They are never changed.
type Terms struct {
	Affinity, AntiAffinity                   []fwk.AffinityTerm
	PreferredAffinity, PreferredAntiAffinity []fwk.WeightedAffinityTerm
	// Err says which terms do not parse. The others still count.
	Err error
	// ReadsNamespaces is set if a term depends on the labels of namespaces.
	ReadsNamespaces bool
	// Selections cover all pods that any term matches.
	Selections []labelindex.Selection

	key string // equal for equal terms in one namespace
}

var noTerms = &Terms{}

// maxIndexedNamespaces is the most that a term is filed under. One that names more is filed under any.
const maxIndexedNamespaces = 4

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
		requirements, selectsNamespaces := term.NamespaceSelector.Requirements()
		t.ReadsNamespaces = t.ReadsNamespaces || len(requirements) > 0
		namespaces := []string{labelindex.AnyNamespace}
		if !selectsNamespaces && len(term.Namespaces) <= maxIndexedNamespaces {
			namespaces = sets.List(term.Namespaces)
		}
		for _, namespace := range namespaces {
			t.Selections = append(t.Selections, labelindex.Selection{Namespace: namespace, Selector: term.Selector})
		}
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
