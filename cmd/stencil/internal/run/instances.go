package run

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/controllers/nodeshard"
	"github.com/stencil-scheduler/stencil/internal/peers"
	"github.com/stencil-scheduler/stencil/internal/served"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/scheduler"
	"github.com/stencil-scheduler/stencil/webhook"
)

// addComponents sets up what the components share, and then each of them.
func addComponents(ctx context.Context, mgr manager.Manager, p process, chosen []component) (err error) {
	if p.webhooks, err = webhook.NewServer(mgr, webhook.Options{Address: p.config.Admission.Webhook.Address, Metrics: p.metrics}); err != nil {
		return err
	}
	if p.elector != nil {
		client, err := kubernetes.NewForConfigAndClient(kube.Protobuf(mgr.GetConfig()), mgr.GetHTTPClient())
		if err != nil {
			return err
		}
		var apisErr, peersErr error
		p.apis, apisErr = served.NewFollower(mgr)
		p.peers, peersErr = peers.New(client, p.elector.Identity, clock.RealClock{})
		if err := errors.Join(apisErr, peersErr); err != nil {
			return err
		}
		if err := errors.Join(mgr.Add(p.peers), mgr.Add(p.elector), mgr.AddHealthzCheck("lease", p.elector.Healthy)); err != nil {
			return err
		}
		p.shards, p.gangs, p.arbiter = shard.NewSource(p.apis), newGangs(mgr, p, chosen), &scheduler.Arbiter{}
	}
	for _, c := range chosen {
		host := mgr
		if c.leads {
			leader := &leaderManager{Manager: mgr, component: c, elector: p.elector, peers: p.peers}
			p.elector.Add(manager.RunnableFunc(leader.lead))
			host = leader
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
