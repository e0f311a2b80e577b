package model

import (
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// Queues returns those among the objects that the scheduler reads.
func (s Scheduler) Queues(objects []client.Object) queuetree.Queues {
	queues := queuetree.Queues{}
	for _, obj := range objects {
		if s.Reads(obj) {
			queues.Add(obj)
		}
	}
	return queues
}

// QueueFaults says what keeps a queue from working as its spec reads.
func QueueFaults(q verdict.Queue) (faults []string) {
	if q.Held != nil {
		faults = append(faults, "held: "+q.Held.Message)
	}
	if q.Excess != "" {
		faults = append(faults, q.Excess)
	}
	if q.GuaranteeProblem != nil {
		faults = append(faults, q.GuaranteeProblem.Message)
	}
	for _, u := range q.Unoffered {
		faults = append(faults, u.Message)
	}
	return faults
}

// QueueWarnings tells each fault once, with the queues that have it, since one can hold a whole subtree.
func QueueWarnings(faultsByQueue map[string][]string) []string {
	var warnings []string
	having := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(faultsByQueue)) {
		for _, fault := range faultsByQueue[name] {
			if having[fault] == nil {
				warnings = append(warnings, fault)
			}
			having[fault] = append(having[fault], name)
		}
	}
	for i, fault := range warnings {
		noun := "queue "
		if len(having[fault]) > 1 {
			noun = "queues "
		}
		warnings[i] = noun + term.List(having[fault], 3) + ": " + fault
	}
	return warnings
}
