package get

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/internal/queuetree"
)

// place is a queue's in the tree. The parent is empty at the top, and where it is missing or part of a cycle.
type place struct{ name, parent string }

// inTreeOrder returns the queues and those of some other names, each before its children, and siblings by name.
func inTreeOrder(objects queuetree.Queues, others sets.Set[string]) []place {
	children := map[string][]string{}
	for _, name := range sets.List(sets.KeySet(objects).Union(others)) {
		parent := ""
		if lineage := objects.Lineage(name).Queues; len(lineage) > 1 {
			parent = lineage[1].Name
		}
		children[parent] = append(children[parent], name)
	}
	var places []place
	var descend func(parent string)
	descend = func(parent string) {
		for _, name := range children[parent] {
			places = append(places, place{name, parent})
			descend(name)
		}
	}
	descend("")
	return places
}

// queueLabels returns the labels of each Queue, by its name.
func (v *view) queueLabels() map[string]labels.Set {
	all := map[string]labels.Set{}
	for _, obj := range slices.Backward(v.objects) { // Stencil's come first, and hide Volcano's.
		if q, ok := queuetree.QueueOf(obj); ok {
			all[q.Name] = obj.GetLabels()
		}
	}
	return all
}
