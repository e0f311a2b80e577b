package synthetic

import (
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
)

// The shape of an untidy cluster.
const (
	appsPerNamespace = 10
	podsPerNeighbour = 3

	allImages, imagesPerNode, imagesPerPod = 60, 30, 4
	imageSize                              = 300_000_000
	features                               = 6
)

// featureWeights are those of the features that pods prefer.
var featureWeights = []int32{1, 10, 50}

// namespaceOf returns that of an app, and adds it to the workload if it is new.
func (g *generator) namespaceOf(w *Workload, app int) string {
	if !w.Spec.Scattered {
		return Namespace
	}
	name := func(i int) string { return fmt.Sprintf("team-%04d", i) }
	for ; g.namespaces <= app/appsPerNamespace; g.namespaces++ {
		w.Others = append(w.Others, g.namespace(name(g.namespaces)))
	}
	return name(app / appsPerNamespace)
}

// addNeighbours adds running pods of small StatefulSets, each with a label of its own.
func (g *generator) addNeighbours(w *Workload) {
	for i := range w.Spec.Neighbours {
		app, index := i/podsPerNeighbour, i%podsPerNeighbour
		t := template{namespace: g.namespaceOf(w, app), name: fmt.Sprintf("db-%05d", app)}
		t.pod = podTemplate(t.name, requests(100, 128))
		t.pod.Labels[appsv1.PodIndexLabel] = strconv.Itoa(index)
		w.Spec.Constraint.apply(&t.pod.Spec, t.name)
		w.Placed = append(w.Placed, running(g.pod(t, fmt.Sprint(t.name, "-", index)), w.Nodes[i%len(w.Nodes)]))
	}
}

// vary gives a node images, soft taints and features at random.
func (g *generator) vary(node *v1.Node) {
	for _, image := range g.random.Perm(allImages)[:imagesPerNode] {
		node.Status.Images = append(node.Status.Images, v1.ContainerImage{Names: []string{sharedImage(image)}, SizeBytes: imageSize})
	}
	for i := range g.random.IntN(3) {
		node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: fmt.Sprint("example.com/flaw-", i), Effect: v1.TaintEffectPreferNoSchedule})
	}
	for i := range features {
		node.Labels[feature(i)] = strconv.FormatBool(g.random.IntN(2) == 0)
	}
}

// prefer gives a pod a container for each of some images that nodes have, and a liking for some features.
func (g *generator) prefer(spec *v1.PodSpec) {
	main := spec.Containers[0]
	main.Resources.Requests = requests(main.Resources.Requests.Cpu().MilliValue()/imagesPerPod, 64)
	spec.Containers = nil
	for i, image := range g.random.Perm(allImages)[:imagesPerPod] {
		main.Name, main.Image = fmt.Sprint("part-", i), sharedImage(image)
		spec.Containers = append(spec.Containers, main)
	}
	var terms []v1.PreferredSchedulingTerm
	for i, weight := range featureWeights {
		has := v1.NodeSelectorRequirement{Key: feature(i), Operator: v1.NodeSelectorOpIn, Values: []string{"true"}}
		terms = append(terms, v1.PreferredSchedulingTerm{Weight: weight, Preference: v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{has}}})
	}
	spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: terms}}
}

func sharedImage(i int) string { return fmt.Sprintf("registry.example.com/shared-%02d:1.0", i) }
func feature(i int) string     { return fmt.Sprint("example.com/feature-", i) }
