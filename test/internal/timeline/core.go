package timeline

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler"
)

// patience is how long jobs may wait on an empty cluster before they count as stuck.
const patience = 30 * 24 * time.Hour

// driver is the API server, the Job controller and the kubelets of a scheduler.Simulation.
type driver struct {
	*objects
	core      *scheduler.Simulation
	clock     *clocktesting.FakePassiveClock
	now       time.Duration
	estimates []time.Duration
	fates     []Fate

	// arrived counts the jobs that have come.
	arrived int
	byPod   map[types.UID]*liveJob
	// running is in the order of the ends.
	running []*liveJob
	// taken is the GPUs of each node.
	taken map[string]int
	// lastChange is the time of the last arrival or end, and lastWait the core's last word on a pod that waits.
	lastChange time.Duration
	lastWait   scheduler.Decision
	// asking has the jobs of the sample that wait.
	asking []*liveJob
	sample *rand.Rand
	// err is the first failure, which ends the replay.
	err error
}

// liveJob is a job between its arrival and its end.
type liveJob struct {
	index int
	owner *batchv1.Job
	group *v1alpha1.PodGroup
	// pods are those of its present try, of which unbound have no node yet.
	pods    []*v1.Pod
	unbound int
	end     time.Duration
	// reserved has the nodes that are held for a job of the sample. It is nil until some have been.
	reserved sets.Set[string]
}

func replayCore(ctx context.Context, s Setup) ([]Fate, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	d := &driver{
		objects: newObjects(s), clock: clocktesting.NewFakePassiveClock(epoch), estimates: s.estimates(),
		fates: make([]Fate, len(s.Jobs)), byPod: map[types.UID]*liveJob{}, taken: map[string]int{}, sample: rand.New(rand.NewPCG(s.Seed, 2)),
	}
	if d.core, d.err = scheduler.NewSimulation(ctx, scheduler.SimulationOptions{TrustsHints: true, Config: s.Config, Clock: d.clock, Seed: s.Seed}); d.err != nil {
		return nil, d.err
	}
	for _, obj := range d.cluster() {
		d.apply(obj)
	}
	for d.err == nil && (d.arrived < len(d.Jobs) || len(d.byPod) > 0) {
		d.advance()
		d.endJobs()
		d.submitJobs()
		d.decide(ctx)
		d.forecast(ctx)
	}
	return d.fates, d.err
}

func (d *driver) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *driver) apply(obj runtime.Object)  { d.fail(d.core.Apply(obj)) }
func (d *driver) delete(obj runtime.Object) { d.fail(d.core.Delete(obj)) }

// advance moves the clock to the next arrival, end or timer.
func (d *driver) advance() {
	next := never
	if d.arrived < len(d.Jobs) {
		next = d.Jobs[d.arrived].Arrival
	}
	if len(d.running) > 0 {
		next = min(next, d.running[0].end)
	}
	timer := never
	if deadline := d.core.Deadline(); !deadline.IsZero() {
		// A timer may fire only once its time has passed, and a real clock would not stand still.
		timer = max(deadline.Sub(epoch), d.now+time.Millisecond)
	}
	if next == never && timer > d.lastChange+patience {
		d.fail(fmt.Errorf("%d pods wait for good, though nothing runs; the last was told %q", len(d.byPod), d.lastWait.Message))
		return
	}
	d.now = min(next, timer)
	d.clock.SetTime(epoch.Add(d.now))
}

func (d *driver) endJobs() {
	for ; len(d.running) > 0 && d.running[0].end <= d.now; d.running = d.running[1:] {
		job := d.running[0]
		for _, pod := range job.pods {
			d.apply(succeededPod(*pod, d.clock.Now()))
		}
		d.deletePods(job)
		if job.group != nil {
			d.delete(job.group)
		}
		d.delete(job.owner)
		d.lastChange = d.now
	}
}

func (d *driver) submitJobs() {
	for ; d.arrived < len(d.Jobs) && d.Jobs[d.arrived].Arrival <= d.now; d.arrived++ {
		job := &liveJob{index: d.arrived}
		job.owner, job.group = d.owners(job.index, d.estimates[job.index])
		d.apply(job.owner)
		if job.group != nil {
			d.apply(job.group)
		}
		d.createPods(job)
		if d.ForecastOneIn > 0 && d.sample.UintN(d.ForecastOneIn) == 0 {
			d.asking = append(d.asking, job)
		}
		d.lastChange = d.now
	}
}

func (d *driver) createPods(job *liveJob) {
	size := int(*job.owner.Spec.Parallelism)
	job.pods, job.unbound = make([]*v1.Pod, size), size
	for i := range job.pods {
		pod := pendingPod(job.owner, len(d.fates[job.index].Lost)*size+i, d.clock.Now())
		job.pods[i], d.byPod[pod.UID] = pod, job
		d.apply(pod)
	}
}

func (d *driver) deletePods(job *liveJob) {
	_, gpus := d.Pods(d.Jobs[job.index])
	for _, pod := range job.pods {
		if node := pod.Spec.NodeName; node != "" {
			d.taken[node] -= gpus
		}
		delete(d.byPod, pod.UID)
		d.delete(pod)
	}
}

// decide carries out the core's decisions until it has none left at this time.
func (d *driver) decide(ctx context.Context) {
	for d.err == nil {
		decision, ok := d.core.Next()
		switch {
		case ctx.Err() != nil:
			d.fail(ctx.Err())
		case !ok:
			return
		case decision.Node != "":
			d.bind(decision)
		default:
			d.lastWait = decision
			d.evict(decision.Victims)
		}
	}
}

func (d *driver) bind(decision scheduler.Decision) {
	job := d.byPod[decision.Pod.UID]
	if job == nil {
		return // An eviction has taken its job since.
	}
	_, gpus := d.Pods(d.Jobs[job.index])
	d.taken[decision.Node] += gpus
	if d.taken[decision.Node] > d.NodeGPUs {
		d.fail(fmt.Errorf("pod %s overfills node %s", decision.Pod.Name, decision.Node))
	}
	i := slices.IndexFunc(job.pods, func(pod *v1.Pod) bool { return pod.UID == decision.Pod.UID })
	job.pods[i] = runningPod(*job.pods[i], decision.Node, decision.Annotations, d.clock.Now())
	d.apply(job.pods[i])

	job.unbound--
	d.checkForecasts(job, job.pods[i])
	if job.unbound == 0 {
		d.fates[job.index].Start, job.end = d.now, d.now+d.Jobs[job.index].Duration
		place := sort.Search(len(d.running), func(i int) bool { return d.running[i].end > job.end })
		d.running = slices.Insert(d.running, place, job)
	}
}

// evict has each victim's job start over with new pods.
func (d *driver) evict(victims []*v1.Pod) {
	var jobs []*liveJob
	for _, victim := range victims {
		job := d.byPod[victim.UID]
		if job == nil {
			continue
		}
		fate, lost := &d.fates[job.index], Span{d.now, d.now}
		if job.unbound == 0 {
			lost.From = fate.Start
			d.running = slices.DeleteFunc(d.running, func(other *liveJob) bool { return other == job })
		}
		fate.Lost = append(fate.Lost, lost)
		d.deletePods(job)
		jobs = append(jobs, job)
	}
	for _, job := range jobs {
		d.createPods(job)
	}
}
