package oracle

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

const (
	rackLabel = "rack"
	hugePages = v1.ResourceHugePagesPrefix + "2Mi"
)

var (
	zones = []string{"a", "b", "c", "d"}

	taints = []v1.Taint{
		{Key: "dedicated", Value: "batch", Effect: v1.TaintEffectNoSchedule},
		{Key: "draining", Effect: v1.TaintEffectNoExecute},
		{Key: "spot", Value: "true", Effect: v1.TaintEffectPreferNoSchedule},
		{Key: "noisy", Effect: v1.TaintEffectPreferNoSchedule},
	}

	// A name has one size on all nodes. Where sizes differ, upstream keeps the
	// one it happened to see first.
	images = []v1.ContainerImage{
		{Names: []string{"example.com/tiny:1"}, SizeBytes: 30 << 20},
		{Names: []string{"example.com/web:latest", "example.com/web:2"}, SizeBytes: 400 << 20},
		{Names: []string{"example.com/db:3"}, SizeBytes: 900 << 20},
		{Names: []string{"example.com:5000/model:latest"}, SizeBytes: 3 << 30},
	}
)

// nodeTraits each draw one aspect of a node anew.
var nodeTraits = []func(*world, *v1.Node){
	(*world).drawSize,
	(*world).drawTopology,
	(*world).drawLabels,
	(*world).drawTaints,
	func(w *world, node *v1.Node) { node.Status.Images = some(w.dice, 40, images...) },
	func(w *world, node *v1.Node) { node.Spec.Unschedulable = w.chance(w.oddness) },
	func(w *world, node *v1.Node) {
		node.Status.DeclaredFeatures = some(w.dice, 60, "RestartAllContainersOnContainerExits")
	},
}

func (w *world) drawSize(node *v1.Node) {
	clear(node.Status.Allocatable)
	cpu, memory, pods := "8", "32Gi", "110"
	if !w.uniform {
		cpu, memory, pods = pick(w.dice, "3920m", "8", "8", "16"), pick(w.dice, "15500Mi", "32Gi", "64Gi"), pick(w.dice, "5", "12", "110")
	}
	fixture.Has(v1.ResourceCPU, cpu)(node)
	fixture.Has(v1.ResourceMemory, memory)(node)
	fixture.Has(v1.ResourcePods, pods)(node)
	if w.chance(90) {
		fixture.Has(v1.ResourceEphemeralStorage, "100Gi")(node)
	}
	if w.deviceClass == gpuClass && w.chance(60) {
		fixture.Has(fixture.GPU, pick(w.dice, "0", "2", "4", "8"))(node)
	}
	if w.chance(50) {
		fixture.Has(hugePages, "1Gi")(node)
	}
}

// drawTopology also makes nodes that lack a key, have it empty, or share a hostname.
func (w *world) drawTopology(node *v1.Node) {
	node.Labels[v1.LabelHostname] = node.Name
	node.Labels[v1.LabelTopologyZone] = pick(w.dice, w.zones...)
	node.Labels[rackLabel] = w.randomRack()
	for _, key := range some(w.dice, w.oddness, v1.LabelHostname, v1.LabelTopologyZone, rackLabel) {
		switch {
		case w.chance(70):
			delete(node.Labels, key)
		case key == v1.LabelHostname:
			node.Labels[key] = "twin"
		default:
			node.Labels[key] = ""
		}
	}
}

func (w *world) drawLabels(node *v1.Node) {
	node.Labels["generation"] = fmt.Sprint(w.between(1, 5))
	node.Labels["disk"] = pick(w.dice, "ssd", "ssd", "hdd")
	if w.chance(15) {
		delete(node.Labels, "disk")
	}
}

func (w *world) drawTaints(node *v1.Node) {
	node.Spec.Taints = some(w.dice, 2*w.oddness, taints...)
}

func (w *world) randomRack() string { return fmt.Sprint("r", w.IntN(w.racks)) }

// randomNodeName may name a node that does not exist now.
func (w *world) randomNodeName() string { return fmt.Sprint("n", w.IntN(w.size+2)) }

// addNode creates the node unless it exists. It may have existed before.
func (w *world) addNode(name string) {
	if w.node(name) != nil {
		return
	}
	node := fixture.Node(name)
	for _, draw := range nodeTraits {
		draw(w, node)
	}
	w.apply(node)
	w.publishAttachLimit(name)
	w.publishDevices(name)
}

func (w *world) changeNode() {
	update(w.cluster, pick(w.dice, w.nodes...), func(node *v1.Node) { pick(w.dice, nodeTraits...)(w, node) })
}

// removeNode leaves the node's pods behind for a while, as a real deletion does.
func (w *world) removeNode() {
	if len(w.nodes) <= max(2, w.size-2) {
		return
	}
	node := pick(w.dice, w.nodes...)
	w.delete(node)
	if w.chance(50) {
		w.later(func() { w.addNode(node.Name) })
	}
	for _, p := range slices.Clone(w.pods) {
		if p.node == node.Name && w.chance(70) {
			w.later(func() { w.remove(p) })
		}
	}
}
