package simulate

import (
	"bytes"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
)

// mentions is what could tell a StatefulSet's pods apart. Their own labels and
// claims take most of their memory, and decide nothing unless something refers to them.
type mentions struct {
	// ordinals is set if a selector may read the labels that hold a pod's name and index.
	ordinals bool
	// claims are those that a pod or a template mounts by name.
	claims sets.Set[types.NamespacedName]
}

func findMentions(objects []client.Object) mentions {
	m := mentions{claims: sets.New[types.NamespacedName]()}
	for _, obj := range objects {
		switch obj := obj.(type) {
		case *v1.Pod:
			m.addPod(obj.Namespace, &obj.Spec)
		case *v1.Service:
			m.addSelectors(obj.Spec.Marshal())
		case *policyv1.PodDisruptionBudget:
			m.addSelectors(obj.Spec.Marshal())
		default:
			if template := snapshot.TemplateOf(obj); template != nil {
				m.addPod(obj.GetNamespace(), &template.Spec)
			}
		}
	}
	return m
}

func (m *mentions) addPod(namespace string, spec *v1.PodSpec) {
	m.addSelectors((&v1.PodSpec{Affinity: spec.Affinity, TopologySpreadConstraints: spec.TopologySpreadConstraints}).Marshal())
	for _, v := range spec.Volumes {
		if v.PersistentVolumeClaim != nil {
			m.claims.Insert(types.NamespacedName{Namespace: namespace, Name: v.PersistentVolumeClaim.ClaimName})
		}
	}
}

// addSelectors searches the wire form, which has every key as plain text wherever it stands.
func (m *mentions) addSelectors(encoded []byte, err error) {
	m.ordinals = m.ordinals || err != nil ||
		bytes.Contains(encoded, []byte(appsv1.StatefulSetPodNameLabel)) || bytes.Contains(encoded, []byte(appsv1.PodIndexLabel))
}
