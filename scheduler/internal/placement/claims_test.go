package placement_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
)

var localClass = &storagev1.StorageClass{
	ObjectMeta: metav1.ObjectMeta{Name: "local"}, Provisioner: volume.NotSupportedProvisioner, VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer),
}

func localVolume(node string) *v1.PersistentVolume {
	here := v1.NodeSelectorRequirement{Key: v1.LabelHostname, Operator: v1.NodeSelectorOpIn, Values: []string{node}}
	return &v1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: node, ResourceVersion: "1", Labels: map[string]string{"node": node}},
		Spec: v1.PersistentVolumeSpec{
			StorageClassName: localClass.Name, Capacity: ct.List("storage=1Gi"),
			NodeAffinity: &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{here}}}}},
		},
		Status: v1.PersistentVolumeStatus{Phase: v1.VolumeAvailable},
	}
}

// withVolume returns a pod and its claim, which is bound if it names a volume.
func withVolume(name, volumeName string) []any {
	claim := &v1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: ct.Namespace, Name: name, ResourceVersion: "1"},
		Spec: v1.PersistentVolumeClaimSpec{
			StorageClassName: &localClass.Name, VolumeName: volumeName, Resources: v1.VolumeResourceRequirements{Requests: ct.List("storage=1Gi")},
		},
	}
	if volumeName != "" {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
	}
	return []any{claim, ct.Pod(name, "cpu=1", func(p *v1.Pod) {
		p.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: name}}}}
	})}
}

// setAside returns the volume of node small-N, for the claim pN.
func setAside(node string) any {
	pv := localVolume(node)
	pv.Spec.ClaimRef = &v1.ObjectReference{Namespace: ct.Namespace, Name: strings.Replace(node, "small-", "p", 1)}
	return pv
}

func selecting(name, node string) []any {
	objects := withVolume(name, "")
	// No two selectors are the same, so the pods share no answers.
	unlike := metav1.LabelSelectorRequirement{Key: name, Operator: metav1.LabelSelectorOpDoesNotExist}
	objects[0].(*v1.PersistentVolumeClaim).Spec.Selector = &metav1.LabelSelector{
		MatchLabels: map[string]string{"node": node}, MatchExpressions: []metav1.LabelSelectorRequirement{unlike},
	}
	return objects
}

func TestThePluginsAreAskedAboutNoNodeThatCannotServeAClaim(t *testing.T) {
	const nodes, pods = 300, 20
	for name, c := range map[string]struct {
		supply func(node string) any
		pod    func(name, node string) []any
		// placed is how many of twice the pods find a node. Those that share a bound volume all do.
		placed int
	}{
		"bound volumes":     {func(node string) any { return localVolume(node) }, withVolume, 2 * pods},
		"free volumes":      {func(node string) any { return localVolume(node) }, func(name, _ string) []any { return withVolume(name, "") }, pods},
		"volumes set aside": {setAside, func(name, _ string) []any { return withVolume(name, "") }, pods},
		"selected volumes":  {func(node string) any { return localVolume(node) }, selecting, pods},
		"devices":           {func(node string) any { return ct.Devices(node, 1) }, func(name, _ string) []any { return ct.WithDevice(name, "cpu=1") }, pods},
	} {
		// The nodes that have nothing to offer are the larger, and so would come first.
		w, small := ct.New(t, ct.Nodes(nodes, "cpu=64"), localClass), func(i int) string { return fmt.Sprint("small-", i%pods) }
		for i := range pods {
			w.Apply(ct.Node(small(i), "cpu=4"), c.supply(small(i)))
		}
		placed, asked := 0, 0
		for i := range 2 * pods {
			w.Apply(c.pod(fmt.Sprint("p", i), small(i)))
			w.Settle()
			s := w.Search(fmt.Sprint("p", i), nil)
			if plan := s.Find(placement.Approach{}); plan != nil {
				plan.Commit(t.Context())
				placed++
			}
			asked += s.Asked()
		}
		ct.Expect(t, name+": placed", placed, c.placed)
		if asked > 3*pods {
			t.Errorf("%s: the plugins were asked about %d nodes for %d pods", name, asked, 2*pods)
		}
	}
}

func TestTheNodeWhoseVolumeScoresBestIsFoundWithoutAskingTheRest(t *testing.T) {
	w := ct.New(t, localClass)
	for i := range 300 {
		name := fmt.Sprint("n", i)
		pv := localVolume(name)
		if i == 123 {
			pv.Spec.Capacity = ct.List("storage=100Gi")
		}
		w.Apply(ct.Node(name, fmt.Sprint("cpu=", 64-i%2)), pv)
	}
	w.Apply(withVolume("p", ""))
	w.Settle()
	s := w.Search("p", nil)
	ct.Expect(t, "node", s.Find(placement.Approach{}).Assignments[0].Node.Name, "n123")
	if s.Asked() > 3 {
		t.Errorf("the plugins were asked about %d nodes", s.Asked())
	}
}
