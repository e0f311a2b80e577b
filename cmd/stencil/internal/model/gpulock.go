package model

import (
	"time"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler"
)

// AvoidStalledLocks has a simulation keep GPU pods off the nodes where they would wait in vain, and returns those.
func (s Scheduler) AvoidStalledLocks(sim *scheduler.Simulation, objects []client.Object) (stalled map[string]bool) {
	stalled = map[string]bool{}
	for _, node := range snapshot.All[*v1.Node](objects) {
		if s.LockStalled(node, s.Now) {
			stalled[node.Name] = true
			sim.SuspectLock(node.Name)
		}
	}
	return stalled
}

// LockStalled reports whether a node's GPU lock has been held for longer than the
// scheduler's pods wait for one. Only the scheduler knows which it has given up on.
func (s Scheduler) LockStalled(node *v1.Node, now time.Time) bool {
	value, held := node.Annotations[hami.LockAnnotation]
	if !held {
		return false
	}
	lock, err := hami.ParseLock(value)
	return err == nil && now.Sub(lock.Time) > s.Config.Scheduler.GPULockTimeout.Duration
}
