package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// WaitsForRoom reports whether a reason to wait is one that the end of another pod can lift, and so has a Forecast.
func WaitsForRoom(reason string) bool {
	return slices.Contains([]string{v1.PodReasonUnschedulable, v1alpha1.ReasonReserved, v1alpha1.ReasonQueueFull, v1alpha1.ReasonGPUQuotaExceeded}, reason)
}

// watch follows a unit through a run.
type watch struct {
	pod *workload.Pod
	// reason is why it waits.
	reason                 string
	held, firm, unfinished bool
	started                time.Time
	ahead                  int
	nodes                  []*cluster.Node
	blockers               []verdict.Blocker
}

func (w *watch) startTime() time.Time {
	if w == nil {
		return time.Time{}
	}
	return w.started
}

// watchlist is what a run records to answer for the units in question.
type watchlist struct {
	watches map[types.UID]*watch
	// units has each watch once, in the order of the question. waiting counts those that may yet start.
	units   []*watch
	waiting int
	ofGangs map[*workload.Gang]*watch
	// starting have got their nodes at the present time.
	starting []*watch

	// arrived has all that has started on each node: a gang for each member, and nil for a lone pod.
	arrived map[*cluster.Node][]*workload.Gang
	// left has the pods that have left each node, and justLeft those that have at the present time.
	left     map[*cluster.Node][]vacancy
	justLeft []vacancy
}

// vacancy is the room that a pod has left.
type vacancy struct {
	verdict.Blocker
	queue  string
	demand resources.Demand
}

func (p *playback) watch(pods []*v1.Pod) {
	p.watchlist = watchlist{
		watches: map[types.UID]*watch{}, ofGangs: map[*workload.Gang]*watch{},
		arrived: map[*cluster.Node][]*workload.Gang{}, left: map[*cluster.Node][]vacancy{},
	}
	for _, obj := range pods {
		pod := p.sim.state.Pod(obj.UID)
		if pod == nil || pod.State != workload.Waiting {
			continue
		}
		w := p.watchOf(&pod.Pod)
		if w == nil {
			held := p.roomOf(&pod.Pod) != nil
			w = &watch{pod: &pod.Pod, held: held, firm: held}
			p.units = append(p.units, w)
		}
		if p.watches[obj.UID] = w; lacksMembers(pod.Gang) {
			p.ofGangs[pod.Gang] = w
		}
	}
}

func lacksMembers(g *workload.Gang) bool { return g != nil && g.Need() > 0 }

func (p *playback) watchOf(pod *workload.Pod) *watch {
	if w := p.ofGangs[pod.Gang]; w != nil {
		return w
	}
	return p.watches[pod.Object.UID]
}

// review follows the decisions that are due at once. They show which units only lack room.
func (p *playback) review() {
	dropped := func(w *watch) bool { return !w.started.IsZero() || !WaitsForRoom(w.reason) }
	p.units = slices.DeleteFunc(p.units, dropped)
	maps.DeleteFunc(p.watches, func(_ types.UID, w *watch) bool { return dropped(w) })
	maps.DeleteFunc(p.ofGangs, func(_ *workload.Gang, w *watch) bool { return dropped(w) })
	p.waiting = len(p.units)
}

func (p *playback) noteWait(d Decision) {
	if pod := p.sim.state.Pod(d.Pod.UID); pod != nil {
		if w := p.watchOf(&pod.Pod); w != nil {
			w.reason = d.Reason
		}
	}
}

func (p *playback) noteBind(d Decision) {
	pod := p.sim.state.Pod(d.Pod.UID)
	if w := p.watchOf(&pod.Pod); w != nil {
		if w.started.IsZero() {
			w.started, w.ahead = p.clock.now, p.aheadOf(&pod.Pod, pod.Placed.Node)
			p.starting = append(p.starting, w)
			p.waiting--
		}
		w.nodes = append(w.nodes, pod.Placed.Node)
	}
	p.arrived[pod.Placed.Node] = append(p.arrived[pod.Placed.Node], pod.Gang)
}

// aheadOf counts the lone pods and gangs that have started on nodes which a pod could have used in place of its own.
func (p *playback) aheadOf(pod *workload.Pod, own *cluster.Node) (lone int) {
	queue, suits, gangs := p.sim.state.Quota.Queue(pod.Queue()), suiting(pod.Object, own.Object), sets.New[*workload.Gang]()
	for n, arrivals := range p.arrived {
		if !queue.Admits(n.ID) || !suits(n.Object) {
			continue
		}
		for _, g := range arrivals {
			if g == nil {
				lone++
			} else {
				gangs.Insert(g)
			}
		}
	}
	return lone + len(gangs)
}

// suiting returns a test of whether a node would take a pod if it were empty. own is one that does.
func suiting(pod *v1.Pod, own *v1.Node) func(*v1.Node) bool {
	selector, requests := nodeaffinity.GetRequiredNodeAffinity(pod), resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	// What even that one does not list, such as a slice's memory, is not had from a node's allocatable.
	maps.DeleteFunc(requests, func(name v1.ResourceName, wanted resource.Quantity) bool {
		return wanted.Cmp(own.Status.Allocatable[name]) > 0
	})
	bars := func(t *v1.Taint) bool { return t.Effect != v1.TaintEffectPreferNoSchedule }
	return func(node *v1.Node) bool {
		for name, wanted := range requests {
			if wanted.Cmp(node.Status.Allocatable[name]) > 0 {
				return false
			}
		}
		matches, _ := selector.Match(node) // A term that cannot be read matches no node.
		_, barred := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations, bars, true)
		return matches && !barred
	}
}

func (p *playback) noteDeparture(d departure) {
	placed := d.placed.Placed
	v := vacancy{d.Blocker, d.placed.Queue(), placed.Request.Demand}
	p.left[placed.Node], p.justLeft = append(p.left[placed.Node], v), append(p.justLeft, v)
}

// nameWhatLeft finds the pods that the units which have just started had to wait for.
func (p *playback) nameWhatLeft() {
	for _, w := range p.starting {
		seen := sets.New[*cluster.Node]()
		for _, n := range w.nodes {
			if !seen.Has(n) {
				w.blockers = append(w.blockers, p.madeRoomOn(n)...)
			}
			seen.Insert(n)
		}
		// Otherwise it has waited for something else than amounts on its nodes, such as its queue's cap or a port.
		if !slices.ContainsFunc(p.justLeft, func(v vacancy) bool { return slices.Contains(w.blockers, v.Blocker) }) {
			w.blockers = append(w.blockers, p.justLeftIn(w.pod.Queue())...)
		}
	}
	p.starting, p.justLeft = nil, nil
}

// madeRoomOn returns those of the pods that have left a node for which there would be no room on it now.
func (p *playback) madeRoomOn(n *cluster.Node) (blockers []verdict.Blocker) {
	back := resources.Amounts{}
	for _, v := range slices.Backward(p.left[n]) {
		if slices.ContainsFunc(v.demand, func(s resources.Scalar) bool { return n.Usage.Of(s.Name).Lacks(back[s.Name] + s.Amount) }) {
			blockers = append(blockers, v.Blocker)
		} else {
			back.Add(v.demand, 1)
		}
	}
	return blockers
}

// justLeftIn returns the pods of a queue that have left at the present time, or without any, those of all queues.
func (p *playback) justLeftIn(queue string) (blockers []verdict.Blocker) {
	ofQueue := slices.ContainsFunc(p.justLeft, func(v vacancy) bool { return v.queue == queue })
	for _, v := range p.justLeft {
		if !ofQueue || v.queue == queue {
			blockers = append(blockers, v.Blocker)
		}
	}
	return blockers
}

// conclude says of each unit that has not started why: the work was used up, or pods stay in its way.
func (p *playback) conclude(names bool) {
	for _, w := range p.units {
		if !w.started.IsZero() {
			continue
		}
		if w.unfinished = p.budget.left() <= 0; w.unfinished || !names {
			continue
		}
		p.budget.spend(2 * p.searchCost())
		for _, pod := range p.sim.InTheWay(w.pod.Object) {
			w.blockers = append(w.blockers, p.blockerOf(pod, p.sim.state.EndOf(p.sim.state.Pod(pod.UID))))
		}
	}
}

var endings = map[workload.Source]verdict.Ending{
	workload.ByDeadline: verdict.EndsByDeadline, workload.ByEstimate: verdict.EndsByEstimate,
	workload.ByEarlierRuns: verdict.EndsByEarlierRuns, workload.ByTermination: verdict.EndsByTermination,
}

func (p *playback) blockerOf(pod *v1.Pod, end workload.End) verdict.Blocker {
	b := verdict.Blocker{Pod: pod, Expected: end.Expected, Latest: end.Latest, By: endings[end.Source]}
	switch {
	case end.Source == workload.ByDeadline && !p.deadlineEnds(pod, end.Expected):
		// The core takes the terms of a backfilled pod for a deadline, also those of a recall.
		if b.By = verdict.EndsByEviction; pod.DeletionTimestamp != nil {
			b.By = verdict.EndsByTermination
		}
	case !end.Expected.IsZero():
	case end.Never:
		b.By = verdict.EndsNever
	case end.Source != 0:
		b.By = verdict.EndOutlived
	default:
		b.By = verdict.EndUnknown
	}
	return b
}

// deadlineEnds reports whether a placed pod's own deadline, or its Job's, comes by a time.
func (p *playback) deadlineEnds(pod *v1.Pod, by time.Time) bool {
	deadline := p.sim.state.Workloads.Deadline(pod, cmp.Or(pod.Status.StartTime, p.stamp()).Time)
	return !deadline.IsZero() && !deadline.After(by)
}
