package run

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/election"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/controllers/nodeshard"
	"github.com/stencil-scheduler/stencil/internal/peers"
	"github.com/stencil-scheduler/stencil/internal/served"
	"github.com/stencil-scheduler/stencil/internal/shard"
)

// addComponents sets up what the components share, and then each of them. lock is nil if none leads.
func addComponents(ctx context.Context, mgr manager.Manager, p process, chosen []component, lock *election.Lock) error {
	if lock != nil {
		client, err := kubernetes.NewForConfigAndClient(kube.Protobuf(mgr.GetConfig()), mgr.GetHTTPClient())
		if err != nil {
			return err
		}
		var apisErr, peersErr error
		p.apis, apisErr = served.NewFollower(mgr)
		p.peers, peersErr = peers.New(client, lock.Identity(), clock.RealClock{})
		if err := errors.Join(apisErr, peersErr); err != nil {
			return err
		}
		if err := mgr.Add(p.peers); err != nil {
			return err
		}
		p.shards, p.gangs = shard.NewSource(p.apis), newGangs(mgr, p, chosen)
	}
	for _, c := range chosen {
		host := mgr
		if c.once {
			host = &onceManager{Manager: mgr, peers: p.peers, component: c.name}
		}
		if err := c.add(ctx, host, p); err != nil {
			return fmt.Errorf("setting up the %s: %w", c.name, err)
		}
	}
	return nil
}

func addShards(_ context.Context, mgr manager.Manager, p process) error {
	return nodeshard.Add(mgr, nodeshard.Options{
		Config: p.config.Shards, Shards: p.shards, APIs: p.apis, Peers: p.peers,
		Events: mgr.GetEventRecorder(p.schedulerName), Metrics: p.metrics,
	})
}

// onceManager starts a component in a leader only when no other leader runs it.
// Each component is a job of its own, since instances may turn off different ones.
type onceManager struct {
	manager.Manager
	peers     *peers.Peers
	component string
	inherit   sync.Once
}

func (m *onceManager) Add(r manager.Runnable) error {
	return m.Manager.Add(manager.RunnableFunc(func(ctx context.Context) error {
		m.inherit.Do(func() {
			if cache.WaitForCacheSync(ctx.Done(), m.peers.HasSynced) && m.peers.Job("component", m.component).Inherit(ctx) == nil {
				m.GetLogger().Info("Running a component for the whole cluster", "component", m.component)
			}
		})
		select {
		case <-ctx.Done():
			return nil
		default:
			return r.Start(ctx)
		}
	}))
}
