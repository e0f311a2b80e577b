package live

import (
	"context"
	"math/rand/v2"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"

	"github.com/stencil-scheduler/stencil/scheduler/internal/core"
	"github.com/stencil-scheduler/stencil/scheduler/internal/informers"
	"github.com/stencil-scheduler/stencil/scheduler/internal/nodelock"
)

// watchLocks gives the bind pool the nodes' GPU locks. A release goes straight
// to the node's line, however busy the loop is.
func (l *Loop) watchLocks() error {
	nodes := l.Informers.Core().V1().Nodes()
	locks := nodelock.New(nodelock.Options{
		Client: l.Client.CoreV1().Nodes(), Nodes: nodes.Lister(), Lease: l.Lease, Metrics: l.Metrics,
		Random: rand.New(rand.NewPCG(l.Random.Uint64(), l.Random.Uint64())), Timeout: l.Config.GPULockTimeout.Duration,
	})
	l.binds.Locks, l.binds.Pods, l.binds.TimedOut = locks, l.Informers.Core().V1().Pods().Lister(), l.lockTimedOut
	_, err := nodes.Informer().AddEventHandler(informers.Handler(func(before, after runtime.Object) {
		if node, exists := after.(*v1.Node); exists {
			locks.NodeChanged(node.Name, node)
		} else {
			locks.NodeChanged(before.(*v1.Node).Name, nil)
		}
	}))
	return err
}

func (l *Loop) lockTimedOut(d core.Decision, err *nodelock.TimeoutError) {
	l.inbox.put(func(ctx context.Context) {
		klog.FromContext(ctx).V(1).Info("Gave up on a node", "pod", klog.KObj(d.Pod), "err", err)
		// The core shuns the node until its lock changes, so that change must be yet to come.
		if l.binds.Locks.Stuck(err) {
			l.core.LockTimedOut(ctx, d)
		} else {
			l.core.BindFailed(ctx, d, err)
		}
	})
}
