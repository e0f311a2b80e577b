package run

import (
	"cmp"
	"context"
	"os"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/election"
	"github.com/stencil-scheduler/stencil/controllers/bypassed"
	"github.com/stencil-scheduler/stencil/controllers/gpulock"
	"github.com/stencil-scheduler/stencil/controllers/liverules"
	"github.com/stencil-scheduler/stencil/internal/peers"
	"github.com/stencil-scheduler/stencil/internal/served"
	"github.com/stencil-scheduler/stencil/internal/shard"
	"github.com/stencil-scheduler/stencil/scheduler"
	"github.com/stencil-scheduler/stencil/webhook"
)

// component is a part of the control plane that --components turns on or off.
type component struct {
	name string
	// roles hold the rights that it needs. They are roles of deploy/install.yaml, and some are optional.
	roles []string
	// leads says that it acts only while the process is a leader, and once that
	// only one of the leaders of all instances runs it.
	leads, once bool
	// needs names the component without which it has nothing to do, if any.
	needs string
	// wanted, if set, says whether the config has its feature on.
	wanted feature
	add    func(context.Context, manager.Manager, process) error
}

// process is what the components of one process share.
type process struct {
	options
	config   configv1alpha1.Configuration
	metrics  prometheus.Registerer
	webhooks *webhook.Server

	// The rest is set only if a component leads.
	elector *election.Elector
	apis    *served.Follower
	peers   *peers.Peers
	shards  *shard.Source
	gangs   gangs
	arbiter *scheduler.Arbiter
}

// schedulerNames are all that the process answers to.
func (p process) schedulerNames() []string {
	return append([]string{p.schedulerName}, p.config.Scheduler.Aliases...)
}

const (
	schedulerComponent   = "scheduler"
	groupStatusComponent = "podgroup-status"
)

var components = []component{
	{name: schedulerComponent, roles: []string{"stencil:scheduler", nodesRole}, leads: true, add: func(ctx context.Context, mgr manager.Manager, p process) error {
		return scheduler.Add(ctx, mgr, scheduler.Options{
			Name: p.schedulerName, Config: p.config.Scheduler, Deadline: p.elector.Deadline, Metrics: p.metrics,
			Gangs: p.gangs.source, Statuses: p.gangs.statuses, APIs: p.apis, Arbiter: p.arbiter,
			Shards: p.shards, Peers: p.peers, ExactQueueCaps: *p.config.Shards.ExactQueueCaps,
		})
	}},
	{name: "workload-groups", roles: []string{"stencil:workload-groups"}, leads: true, needs: schedulerComponent, add: addWorkloadGroups},
	{name: groupStatusComponent, roles: []string{"stencil:gang-status", volcanoStatusRole}, leads: true, needs: schedulerComponent, add: addGroupStatus},
	{name: "queue-status", roles: []string{"stencil:gang-status", volcanoStatusRole}, leads: true, once: true, needs: schedulerComponent, add: addQueueStatus},
	{name: "unhonoured-fields", leads: true, once: true, needs: schedulerComponent, add: addUnhonouredFields},
	{name: "live-rules", wanted: hasLiveRules, roles: []string{"stencil:live-rules"}, leads: true, once: true, needs: schedulerComponent, add: func(ctx context.Context, mgr manager.Manager, p process) error {
		return liverules.Add(ctx, mgr, p.gangs.source)
	}},
	{name: "bypassed-pods", leads: true, once: true, needs: schedulerComponent, add: func(ctx context.Context, mgr manager.Manager, p process) error {
		return bypassed.Add(ctx, mgr, p.gangs.source, p.metrics)
	}},
	{name: "gpu-lock", wanted: sharesGPUs, leads: true, needs: schedulerComponent, add: func(ctx context.Context, mgr manager.Manager, p process) error {
		return gpulock.Add(ctx, mgr, gpulock.Options{
			SchedulerNames: p.schedulerNames(),
			StallAfter:     p.config.Scheduler.GPULockTimeout.Duration, Events: p.gangs.events, Metrics: p.metrics,
		})
	}},
	{name: "shards", wanted: hasShards, roles: []string{"stencil:shards", nodesRole, volcanoShardsRole}, leads: true, once: true, add: addShards},
	// The webhooks list no roles: each is dormant unless installed, and without its rights it stays so.
	{name: "webhook", add: func(_ context.Context, mgr manager.Manager, p process) error {
		return p.webhooks.AddMutation(mgr)
	}},
	{name: "arbiter", leads: true, needs: schedulerComponent, add: func(_ context.Context, mgr manager.Manager, p process) error {
		host, _ := os.Hostname() // The elector has needed it already.
		return p.webhooks.AddArbiter(mgr, webhook.ArbiterOptions{
			SchedulerName: p.schedulerName, Judge: p.arbiter, Host: cmp.Or(os.Getenv("POD_IP"), host),
		})
	}},
}
