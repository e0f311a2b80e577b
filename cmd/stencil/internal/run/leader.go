package run

import (
	"context"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/election"
	"github.com/stencil-scheduler/stencil/internal/peers"
)

// leaderManager is the manager as a component that leads sees it. It keeps the
// component's leader-only runnables for the Elector, which starts them in every
// term. The real manager could start them only once.
type leaderManager struct {
	manager.Manager
	component component
	elector   *election.Elector
	peers     *peers.Peers
	runnables []manager.Runnable
}

func (m *leaderManager) Add(r manager.Runnable) error {
	if asked, ok := r.(manager.LeaderElectionRunnable); ok && !asked.NeedLeaderElection() {
		return m.Manager.Add(r)
	}
	m.runnables = append(m.runnables, r)
	return nil
}

// AddHealthzCheck also has the process give up the Lease while the check fails,
// so that a standby need not wait for the kubelet to restart it.
func (m *leaderManager) AddHealthzCheck(name string, check healthz.Checker) error {
	m.elector.Require(check)
	return m.Manager.AddHealthzCheck(name, check)
}

// lead runs the component for one term.
func (m *leaderManager) lead(ctx context.Context) error {
	if name := m.component.name; m.component.once {
		if !cache.WaitForCacheSync(ctx.Done(), m.peers.HasSynced) {
			return nil
		}
		// Each component is a job of its own, since instances may turn off different ones.
		if err := m.peers.Job("component", name).Inherit(ctx); err != nil {
			return err
		}
		m.GetLogger().Info("Running a component for the whole cluster", "component", name)
	}
	work, ctx := errgroup.WithContext(ctx)
	for _, r := range m.runnables {
		work.Go(func() error { return r.Start(ctx) })
	}
	return work.Wait()
}
