package groupstatus

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/deviceclass"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

const (
	// overcommit is how much more than the nodes have may be admitted, as in Volcano. So work is at hand when room comes free.
	overcommit = 1.2
	// verdictLag is longer than the queues' verdicts take to show a gang that has started.
	verdictLag = time.Second
)

// admissions are Volcano's groups whose operators may create pods, and that have yet to start.
// They hold no room, and the scheduler applies the caps again when it binds. It is safe for concurrent use.
type admissions struct {
	mu     sync.Mutex
	groups map[gang.Key]*admission
}

type admission struct {
	namespace string
	// queue is empty until a judgement has needed it.
	queue string
	group *gang.Group
	needs map[v1.ResourceName]float64
	// ends is set once the group has started, or is gone.
	ends time.Time
}

func newAdmission(group *gang.Group) *admission {
	a := &admission{namespace: group.Namespace, group: group, needs: map[v1.ResourceName]float64{v1.ResourcePods: float64(group.MinMember)}}
	sliced := false
	for name, amount := range group.MinResources {
		a.needs[name], sliced = amount.AsApproximateFloat64(), sliced || hami.IsSliceResource(name)
	}
	if sliced { // How many cards they come to depends on the nodes that they get.
		delete(a.needs, hami.ResourceCount)
	}
	return a
}

// note takes a group that has been admitted, by this leader or an earlier one.
func (as *admissions) note(group *gang.Group) {
	as.mu.Lock()
	defer as.mu.Unlock()
	as.put(newAdmission(group))
}

func (as *admissions) put(a *admission) {
	if as.groups == nil {
		as.groups = map[gang.Key]*admission{}
	}
	as.groups[a.group.Key] = a
}

// retire takes a group that no longer waits to start. It returns how long that still counts, and whether it has just ceased to.
func (as *admissions) retire(key gang.Key, now time.Time) (wait time.Duration, ended bool) {
	as.mu.Lock()
	defer as.mu.Unlock()
	a := as.groups[key]
	if a == nil {
		return 0, false
	}
	if a.ends = cmp.Or(a.ends, now.Add(verdictLag)); now.Before(a.ends) {
		return a.ends.Sub(now), false
	}
	delete(as.groups, key)
	return 0, true
}

func (as *admissions) clear() {
	as.mu.Lock()
	defer as.mu.Unlock()
	as.groups = nil
}

// limit is what a queue's cap, or the nodes, leave for the groups that are admitted.
type limit struct {
	// queue is verdict.Cluster for the nodes.
	queue      string
	most, left map[v1.ResourceName]float64
}

// admit notes a group as admitted, or else says why it has to wait.
func (r *reconciler) admit(ctx context.Context, group *gang.Group, queue string, queues queuetree.Queues) (verdict.Gang, error) {
	as := &r.admitted
	as.mu.Lock()
	defer as.mu.Unlock()
	delete(as.groups, group.Key)
	candidate, first := newAdmission(group), true
	candidate.queue = queue
	for _, a := range as.groups {
		if a.queue == "" {
			namespace, err := r.labelsOf(ctx, a.namespace)
			if client.IgnoreNotFound(err) != nil {
				return verdict.Gang{}, err
			}
			a.queue = gang.QueueName("", a.group, namespace)
		}
		first = first && (a.queue != queue || a.namespace != group.Namespace)
	}
	for _, l := range r.limitsOn(queues.Lineage(queue)) {
		// Others' work may fill the nodes or a queue above. Unless some pods of this
		// tenant's came to exist, it could reclaim nothing, and no autoscaler would hear of it.
		if refusal := l.refusal(candidate, as.groups, queues, first && l.queue != queue); refusal.Reason != "" {
			return refusal, nil
		}
	}
	as.put(candidate)
	return verdict.Gang{}, nil
}

func (r *reconciler) limitsOn(lineage queuetree.Lineage) (limits []limit) {
	for _, q := range lineage.Queues {
		standing, _ := r.statuses.Queue(q.Name)
		l := limit{q.Name, floats(q.Spec.Capability), floats(q.Spec.Capability)}
		// The verdict may be from before the cap was set or lowered.
		for name, headroom := range floats(standing.Headroom) {
			if most, capped := l.most[name]; capped {
				l.left[name] = min(most, headroom)
			}
		}
		limits = append(limits, l)
	}
	nodes, _ := r.statuses.Queue(verdict.Cluster)
	l, used := limit{verdict.Cluster, floats(nodes.Capability), map[v1.ResourceName]float64{}}, floats(nodes.Allocated)
	for name, capacity := range l.most {
		l.left[name] = overcommit*capacity - used[name]
	}
	return append(limits, l)
}

func floats(list v1.ResourceList) map[v1.ResourceName]float64 {
	amounts := make(map[v1.ResourceName]float64, len(list))
	for name, amount := range list {
		amounts[name] = amount.AsApproximateFloat64()
	}
	return amounts
}

// refusal is zero if the limit has room for a group beside those that are admitted. One that goes first needs only to be under a cap at all.
func (l limit) refusal(candidate *admission, admitted map[gang.Key]*admission, queues queuetree.Queues, goesFirst bool) verdict.Gang {
	const rounding = 1e-9
	for _, name := range slices.Sorted(maps.Keys(candidate.needs)) {
		need := candidate.needs[name]
		most, limited := l.most[name]
		if goesFirst && (need <= most || l.queue == verdict.Cluster) || !limited && l.queue != verdict.Cluster {
			continue
		}
		left := l.left[name] - l.promised(name, admitted, queues)
		switch amount := func(x float64) string { return strconv.FormatFloat(math.Round(max(0, x)*1000)/1000, 'f', -1, 64) }; {
		case need*(1-rounding) <= left, !limited && !isOnNodes(name):
		case l.queue == verdict.Cluster:
			return verdict.Gang{Reason: v1.PodReasonUnschedulable, Message: fmt.Sprintf(
				"the group needs %s %s, and the nodes have %s left beside the groups that were admitted before it", amount(need), name, amount(left))}
		default:
			return verdict.Gang{Reason: v1alpha1.ReasonQueueFull, Message: fmt.Sprintf("the group needs %s %s, and queue %q has %s left", amount(need), name, l.queue, amount(left))}
		}
	}
	return verdict.Gang{}
}

// isOnNodes reports false for the amounts of which no node states a total.
func isOnNodes(name v1.ResourceName) bool {
	class, counted := deviceclass.Of(name)
	return !hami.IsSliceResource(name) && (class == "" || counted)
}

// promised leaves out a group that could never fit, or one such would close the limit to all others.
func (l limit) promised(name v1.ResourceName, admitted map[gang.Key]*admission, queues queuetree.Queues) (sum float64) {
	within := map[string]bool{}
	for _, a := range admitted {
		if _, known := within[a.queue]; !known {
			within[a.queue] = l.queue == verdict.Cluster || slices.ContainsFunc(queues.Lineage(a.queue).Queues, func(q *queuetree.Queue) bool { return q.Name == l.queue })
		}
		if within[a.queue] && a.needs[name] <= l.most[name] {
			sum += a.needs[name]
		}
	}
	return sum
}
