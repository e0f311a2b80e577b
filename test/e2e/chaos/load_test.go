package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/test/internal/harness"
	"github.com/stencil-scheduler/stencil/test/internal/sandbox"
)

// The cluster, at -scale=1. Each round asks for more CPUs and more of the cards than it has.
const (
	cpuNodes, gpuNodes = 5, 2
	nodeMilliCPU       = 8000
	cardsOnANode       = 2

	// The gangs' queue takes its guarantee back from the Deployments, so a gang always starts.
	batchQueue               = "batch"
	batchGuarantee, batchCap = 16, 22
	smallestGang             = 4
)

// slice is an amount of one card.
type slice struct{ slots, memory, cores int }

var wholeCard = slice{slots: 10, memory: 16000, cores: 100}

// load is the nodes, and the workloads of the present round.
type load struct {
	sb        *harness.Sandbox
	random    *rand.Rand
	namespace string
	nodes     []*v1.Node

	round     int
	workloads []workload
}

// workload is a Deployment.
type workload struct {
	name               string
	replicas, milliCPU int
	gpu                slice
	queue              string
	// minimum makes it a gang: by a PodGroup if written is set, else by the annotation.
	minimum int
	written bool
}

func newLoad(t *testing.T, sb *harness.Sandbox, random *rand.Rand) *load {
	l := &load{sb: sb, random: random, nodes: sandbox.Nodes((cpuNodes + gpuNodes) * *scale)}
	for i, node := range l.nodes {
		node.Labels["pool"] = "cpu"
		node.Status.Capacity[v1.ResourceCPU] = *resource.NewMilliQuantity(nodeMilliCPU, resource.DecimalSI)
		if i >= cpuNodes**scale {
			addCards(node)
		}
	}
	sb.MustAddNodes(t, l.nodes...)
	l.namespace = sb.RoutedNamespace(t)
	sb.ExpectRejections(l.namespace) // The auditor sees each, and knows which a fault excuses.
	return l
}

func addCards(node *v1.Node) {
	var cards []string
	for i := range cardsOnANode {
		cards = append(cards, fmt.Sprintf(`{"id":%q,"index":%d,"count":%d,"devmem":%d,"devcore":%d,"type":"NVIDIA T4","mode":"hami-core","health":true}`,
			cardID(node.Name, i), i, wholeCard.slots, wholeCard.memory, wholeCard.cores))
	}
	node.Labels["pool"] = "gpu"
	node.Annotations = map[string]string{"hami.io/node-nvidia-register": "[" + strings.Join(cards, ",") + "]"}
	node.Status.Capacity["nvidia.com/gpu"] = *resource.NewQuantity(int64(cardsOnANode*wholeCard.slots), resource.DecimalSI)
}

func cardID(node string, index int) string { return fmt.Sprintf("GPU-%s-%d", node, index) }

func (l *load) oneNodeOfEachPool(d *dice) []*v1.Node {
	firstGPU := cpuNodes * *scale
	return []*v1.Node{l.nodes[d.between(0, firstGPU-1)], l.nodes[d.between(firstGPU, len(l.nodes)-1)]}
}

func (l *load) someBatchGang(is func(workload) bool) bool {
	return slices.ContainsFunc(l.workloads, func(w workload) bool { return w.queue == batchQueue && is(w) })
}

// prefix is how the names of the present round's workloads begin.
func (l *load) prefix() string { return fmt.Sprintf("r%d-", l.round) }

// nextName is how the names of the next round's workloads of a kind begin.
func (l *load) nextName(kind string) string { return fmt.Sprintf("r%d-%s-", l.round+1, kind) }

// replace makes new workloads and then deletes the old, so the new ones wait for room as it is freed.
func (l *load) replace(t *testing.T) {
	some := func(low, high int) int { return low**scale + l.random.IntN((high-low)**scale+1) }
	train, mpi, pair := some(smallestGang, 6), some(smallestGang, 5), some(2, 4)
	l.workloads = []workload{
		{name: l.nextName("batch") + "train", replicas: train, minimum: train, milliCPU: 2000, queue: batchQueue},
		{name: l.nextName("batch") + "mpi", replicas: mpi + 2, minimum: mpi, written: true, milliCPU: 2000, queue: batchQueue},
		{name: l.nextName("gpu") + "pair", replicas: pair, minimum: pair, milliCPU: 100, gpu: slice{1, 8000, 30}},
		{name: l.nextName("gpu") + "wide", replicas: some(8, 10), milliCPU: 100, gpu: slice{1, 5000, 10}},
		{name: l.nextName("gpu") + "busy", replicas: some(6, 8), milliCPU: 100, gpu: slice{1, 2000, 35}},
		{name: l.nextName("app") + "web", replicas: some(14, 18), milliCPU: 1000},
		{name: l.nextName("app") + "api", replicas: some(8, 10), milliCPU: 1500},
	}
	l.round++
	must(t, l.apply(t.Context()))

	client, err := dynamic.NewForConfig(l.sb.Config())
	must(t, err)
	old := metav1.ListOptions{LabelSelector: fmt.Sprintf("round=%d", l.round-1)}
	must(t, client.Resource(appsv1.SchemeGroupVersion.WithResource("deployments")).Namespace(l.namespace).DeleteCollection(t.Context(), metav1.DeleteOptions{}, old))
	must(t, client.Resource(v1alpha1.GroupVersion.WithResource("podgroups")).Namespace(l.namespace).DeleteCollection(t.Context(), metav1.DeleteOptions{}, old))
}

func (l *load) apply(ctx context.Context) error {
	// Without an object, the Deployments' queue would never be reclaimed from.
	manifests := fmt.Sprintf(`
apiVersion: stencil.sh/v1alpha1
kind: Queue
metadata: {name: default}
---
apiVersion: stencil.sh/v1alpha1
kind: Queue
metadata: {name: %s}
spec: {reclaimable: false, guarantee: {cpu: %d}, capability: {cpu: %d}}
`, batchQueue, batchGuarantee**scale, batchCap**scale)
	for _, w := range l.workloads {
		manifests += w.manifests(l.round)
	}
	return l.sb.Apply(ctx, l.namespace, []byte(manifests))
}

func (w workload) pool() string {
	if w.gpu.slots > 0 {
		return "gpu"
	}
	return "cpu"
}

func (w workload) manifests(round int) string {
	var group, annotations, limits string
	// The last label is for the auditor, which knows the pods alone.
	labels := fmt.Sprintf("app: %s, minimum: '%d'", w.name, w.minimum)
	if w.queue != "" {
		labels += ", " + v1alpha1.QueueLabel + ": " + w.queue
	}
	if w.written {
		labels += ", " + v1alpha1.PodGroupLabel + ": " + w.name
		group = fmt.Sprintf(`---
apiVersion: stencil.sh/v1alpha1
kind: PodGroup
metadata: {name: %s, labels: {round: '%d'}}
spec: {minMember: %d}
`, w.name, round, w.minimum)
	} else if w.minimum > 0 {
		annotations = fmt.Sprintf("%s: '%d'", v1alpha1.MinMemberAnnotation, w.minimum)
	}
	if w.gpu.slots > 0 {
		limits = fmt.Sprintf("nvidia.com/gpu: 1, nvidia.com/gpumem: %d, nvidia.com/gpucores: %d", w.gpu.memory, w.gpu.cores)
	}
	return group + fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, labels: {round: '%[2]d'}, annotations: {%[3]s}}
spec:
  replicas: %[4]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {%[5]s}}
    spec:
      nodeSelector: {pool: %[6]s}
      containers: [{name: main, image: app, resources: {requests: {cpu: %[7]dm}, limits: {%[8]s}}}]
`, w.name, round, annotations, w.replicas, labels, w.pool(), w.milliCPU, limits)
}
