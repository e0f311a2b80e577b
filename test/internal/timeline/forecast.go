package timeline

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/backfill"
	"github.com/stencil-scheduler/stencil/scheduler"
)

// Forecast is what a job was told at a time, and what came of it.
type Forecast struct {
	At time.Duration
	// About and Latest are 0 if it was told none.
	About, Latest time.Duration
	Held, Firm    bool

	// Start is when it next started.
	Start time.Duration
	// Outranked is set if a later job of another tenant took room on its reserved nodes, which only a guarantee or an earlier turn may.
	Outranked bool
}

// forecast asks for the jobs of the sample that have just come, or have just got their first reservation.
func (d *driver) forecast(ctx context.Context) {
	if len(d.asking) == 0 || d.err != nil {
		return
	}
	records := d.core.Reservations()
	reserved := reservedNodes(records)
	var pods []*v1.Pod
	for _, job := range d.asking {
		nodes := reserved[job.pods[0].UID]
		if job.group != nil {
			nodes = reserved[job.group.UID]
		}
		if d.fates[job.index].Forecasts == nil || job.reserved == nil && nodes != nil {
			pods = append(pods, job.pods[0])
		}
		if job.reserved != nil || nodes != nil {
			job.reserved = nodes.Clone()
		}
	}
	if len(pods) == 0 {
		return
	}
	starts, err := d.forecaster(records).Starts(ctx, pods...)
	d.fail(err)
	since := func(t time.Time) time.Duration { return max(0, t.Sub(epoch)) }
	for _, pod := range pods {
		start, fate := starts[pod.UID], &d.fates[d.byPod[pod.UID].index]
		fate.Forecasts = append(fate.Forecasts, Forecast{At: d.now, About: since(start.About), Latest: since(start.Latest), Held: start.Held, Firm: start.Firm})
	}
}

// reservedNodes is by the owner's UID.
func reservedNodes(records []*v1alpha1.Reservation) map[types.UID]sets.Set[string] {
	reserved := map[types.UID]sets.Set[string]{}
	for _, r := range records {
		reserved[r.Spec.Owner.UID] = sets.New[string]()
		for _, room := range r.Spec.Rooms {
			reserved[r.Spec.Owner.UID].Insert(room.Node)
		}
	}
	return reserved
}

// forecaster knows only what a command would read from the API server.
func (d *driver) forecaster(records []*v1alpha1.Reservation) scheduler.Forecast {
	objects := d.cluster()
	for _, job := range slices.Compact(slices.SortedFunc(maps.Values(d.byPod), func(a, b *liveJob) int { return cmp.Compare(a.index, b.index) })) {
		if objects = append(objects, job.owner); job.group != nil {
			objects = append(objects, job.group)
		}
		objects = appendObjects(objects, job.pods)
	}
	objects = appendObjects(objects, records)
	usage := map[string]*v1alpha1.QueueStatus{}
	for name, queue := range d.core.Queues() {
		usage[name] = &v1alpha1.QueueStatus{Allocated: queue.Allocated, Usage: queue.Usage}
	}
	return scheduler.Forecast{
		SimulationOptions: scheduler.SimulationOptions{Config: d.Config, Clock: d.clock}, Usage: usage,
		Load: func(sim *scheduler.Simulation) (err error) {
			for _, obj := range objects {
				err = errors.Join(err, sim.Apply(obj))
			}
			return err
		},
	}
}

func appendObjects[T runtime.Object](objects []runtime.Object, more []T) []runtime.Object {
	for _, obj := range more {
		objects = append(objects, obj)
	}
	return objects
}

// checkForecasts follows the bind of a job's pod.
func (d *driver) checkForecasts(job *liveJob, pod *v1.Pod) {
	bound := d.Jobs[job.index]
	for _, other := range d.asking {
		outranks := bound.Tenant != d.Jobs[other.index].Tenant && other.reserved.Has(pod.Spec.NodeName) && backfill.Of(pod).IsZero()
		for i := range d.fates[other.index].Forecasts {
			f := &d.fates[other.index].Forecasts[i]
			if f.Outranked = f.Outranked || outranks && pod.CreationTimestamp.Sub(epoch) > f.At; other == job {
				f.Start = d.now
			}
		}
	}
	d.asking = slices.DeleteFunc(d.asking, func(other *liveJob) bool { return other == job })
}
