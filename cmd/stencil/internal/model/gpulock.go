package model

import (
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/hami"
)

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
