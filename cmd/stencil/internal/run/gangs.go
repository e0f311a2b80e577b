package run

import (
	"context"
	"slices"

	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/stencil-scheduler/stencil/controllers/groupstatus"
	"github.com/stencil-scheduler/stencil/controllers/queuestatus"
	"github.com/stencil-scheduler/stencil/controllers/unhonoured"
	"github.com/stencil-scheduler/stencil/controllers/workloadgroup"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// gangs is what the scheduler shares with the controllers of gangs and queues.
type gangs struct {
	source   *gang.Source
	statuses *verdict.Store
	events   events.EventRecorder
	// statusKept are the APIs whose groups' status this process writes.
	statusKept []gang.API
}

// newGangs returns nothing for a process that runs no scheduler.
func newGangs(mgr manager.Manager, p process, chosen []component) (g gangs) {
	if !slices.Contains(namesOf(chosen), schedulerComponent) {
		return g
	}
	config := p.config.Gangs
	var apis []gang.API
	for api, on := range map[gang.API]bool{gang.Volcano: *config.Volcano, gang.Coscheduling: *config.Coscheduling, gang.Native: *config.Native} {
		if on {
			apis = append(apis, api)
		}
	}
	if slices.Contains(namesOf(chosen), groupStatusComponent) {
		g.statusKept = []gang.API{gang.Stencil, gang.Native}
		if config.WriteVolcanoStatus {
			g.statusKept = append(g.statusKept, gang.Volcano)
		}
	}
	g.statuses, g.events = verdict.NewStore(), mgr.GetEventRecorder(p.schedulerName)
	g.source = gang.NewSource(mgr, p.apis, gang.Options{APIs: apis, StatusKept: g.statusKept, Unreadable: unhonoured.Unreadable(g.events)})
	return g
}

func addWorkloadGroups(ctx context.Context, mgr manager.Manager, p process) error {
	return workloadgroup.Add(ctx, mgr, workloadgroup.Options{
		Gangs: p.gangs.source, Events: p.gangs.events,
		SchedulerNames: p.schedulerNames(),
	})
}

func addGroupStatus(ctx context.Context, mgr manager.Manager, p process) error {
	return groupstatus.Add(ctx, mgr, groupstatus.Options{Gangs: p.gangs.source, Statuses: p.gangs.statuses, APIs: p.gangs.statusKept})
}

func addQueueStatus(_ context.Context, mgr manager.Manager, p process) error {
	return queuestatus.Add(mgr, queuestatus.Options{
		Gangs: p.gangs.source, Statuses: p.gangs.statuses,
		Interval: p.config.Gangs.QueueStatusInterval.Duration, Volcano: p.config.Gangs.WriteVolcanoStatus,
	})
}

func addUnhonouredFields(_ context.Context, mgr manager.Manager, p process) error {
	return unhonoured.Add(mgr, unhonoured.Options{
		Gangs: p.gangs.source, Events: p.gangs.events, IsInstance: p.peers.IsInstance,
		SchedulerNames: p.schedulerNames(),
	})
}
