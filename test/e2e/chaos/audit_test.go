package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/stencil-scheduler/stencil/test/internal/harness"
)

// auditor judges the cluster, past the proxy and with none of Stencil's code.
// It watches for what must never be, and is asked for what must not last.
type auditor struct {
	sb   *harness.Sandbox
	load *load

	mu         sync.Mutex
	violations sets.Set[string]
	// failures are the pods that have newly failed. One is seen again when a later round deletes it.
	failures   []*v1.Pod
	everFailed sets.Set[types.UID]
	everBound  sets.Set[types.UID]
	// members are the bound pods of each workload. One is started from when it has its minimum until it has none.
	members map[string]sets.Set[types.UID]
	started map[string]bool
}

func newAuditor(sb *harness.Sandbox, l *load) *auditor {
	return &auditor{
		sb: sb, load: l, violations: sets.New[string](), everFailed: sets.New[types.UID](), everBound: sets.New[types.UID](),
		members: map[string]sets.Set[types.UID]{}, started: map[string]bool{},
	}
}

func startAuditor(t *testing.T, sb *harness.Sandbox, l *load) *auditor {
	a := newAuditor(sb, l)
	informer := coreinformers.NewPodInformer(sb.Client, l.namespace, 0, nil)
	changed := func(obj any) { a.observe(obj.(*v1.Pod), true, informer.GetStore()) }
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    changed,
		UpdateFunc: func(_, obj any) { changed(obj) },
		DeleteFunc: func(obj any) {
			if missed, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = missed.Obj
			}
			a.observe(obj.(*v1.Pod), false, informer.GetStore())
		},
	})
	must(t, err)
	go informer.RunWithContext(t.Context())
	return a
}

func (a *auditor) observe(pod *v1.Pod, exists bool, store cache.Store) {
	if pod.Status.Phase == v1.PodFailed {
		a.noteFailure(pod)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	app := pod.Labels["app"]
	if a.members[app] == nil {
		a.members[app] = sets.New[types.UID]()
	}
	if a.members[app].Delete(pod.UID); exists && holdsRoom(pod) && pod.DeletionTimestamp == nil {
		a.members[app].Insert(pod.UID)
	}
	minimum, _ := strconv.Atoi(pod.Labels["minimum"]) // Every workload has it.
	a.started[app] = len(a.members[app]) >= minimum || a.started[app] && len(a.members[app]) > 0
	if !harness.Bound(pod) || a.everBound.Has(pod.UID) {
		return
	}
	a.everBound.Insert(pod.UID)
	// The store is ahead of this event, but is always the cluster of some one moment.
	var pods []*v1.Pod
	for _, obj := range store.List() {
		pods = append(pods, obj.(*v1.Pod))
	}
	if err := usageOf(pods).overfull(); err != nil {
		a.violations.Insert(err.Error())
	}
}

func (a *auditor) noteFailure(pod *v1.Pod) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !a.everFailed.Has(pod.UID) {
		a.everFailed.Insert(pod.UID)
		a.failures = append(a.failures, pod)
	}
}

func (a *auditor) violate(format string, args ...any) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.violations.Insert(fmt.Sprintf(format, args...))
}

// takeViolations returns those since the last call. The device plugin fails a
// pod that comes without the lock or with another's cards, so that is one too,
// except on the nodes whose lock the fault itself took away.
func (a *auditor) takeViolations(unlocked []string) []string {
	a.mu.Lock()
	defer a.mu.Unlock()
	violations := sets.List(a.violations)
	for _, pod := range a.failures {
		if !slices.Contains(unlocked, pod.Spec.NodeName) {
			violations = append(violations, fmt.Sprintf("%s has failed on %s: %s: %s", pod.Name, pod.Spec.NodeName, pod.Status.Reason, pod.Status.Message))
		}
	}
	a.violations.Clear()
	a.failures = nil
	return violations
}

func (a *auditor) binds() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.everBound)
}

func (a *auditor) halfBound(w workload) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.members[w.name]) > 0 && !a.started[w.name]
}

func (a *auditor) hasStarted(w workload) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.started[w.name]
}

func (a *auditor) someGangIsHalfBound(context.Context) error {
	if !a.load.someBatchGang(a.halfBound) {
		return errors.New("none is")
	}
	return nil
}

func (a *auditor) guaranteeIsKept() error {
	if !a.load.someBatchGang(a.hasStarted) {
		return fmt.Errorf("no gang of queue %s has started, though its guarantee covers either", batchQueue)
	}
	return nil
}

// locks returns the value of each node's lock.
func (a *auditor) locks(ctx context.Context) (map[string]string, error) {
	nodes, err := a.sb.Client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	locks := map[string]string{}
	for _, node := range nodes.Items {
		if lock, locked := node.Annotations["hami.io/mutex.lock"]; locked {
			locks[node.Name] = lock
		}
	}
	return locks, nil
}

// settled returns what keeps the cluster from being as it should be at rest.
func (a *auditor) settled(ctx context.Context) error {
	list, err := a.sb.Client.CoreV1().Pods(a.load.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	var pods []*v1.Pod
	byApp := map[string][]*v1.Pod{}
	for i := range list.Items {
		pod := &list.Items[i]
		if pod.Status.Phase == v1.PodFailed {
			a.noteFailure(pod) // The watch may bring it only in the next round.
			continue
		}
		if err := a.atRest(pod); err != nil {
			return err
		}
		pods = append(pods, pod)
		byApp[pod.Labels["app"]] = append(byApp[pod.Labels["app"]], pod)
	}
	used := usageOf(pods)
	errs := []error{used.overfull(), a.guaranteeIsKept()}
	for _, w := range a.load.workloads {
		errs = append(errs, a.served(w, byApp[w.name], used))
	}
	locks, err := a.locks(ctx)
	if len(locks) > 0 {
		err = fmt.Errorf("locks are left: %v", locks)
	}
	return errors.Join(append(errs, err)...)
}

func (a *auditor) atRest(pod *v1.Pod) error {
	switch {
	case pod.DeletionTimestamp != nil || !slices.ContainsFunc(a.load.workloads, func(w workload) bool { return w.name == pod.Labels["app"] }):
		return fmt.Errorf("%s is yet to go", pod.Name)
	case harness.Running(pod):
		return nil
	case harness.Bound(pod):
		return fmt.Errorf("%s is bound to %s and does not run", pod.Name, pod.Spec.NodeName)
	case pod.Status.NominatedNodeName != "":
		return fmt.Errorf("%s is nominated on %s and not bound", pod.Name, pod.Status.NominatedNodeName)
	case !harness.Waiting(pod):
		return fmt.Errorf("%s waits and does not say why", pod.Name)
	}
	return nil
}

// served returns an error unless a workload has all the places that it could have.
func (a *auditor) served(w workload, pods []*v1.Pod, used usage) error {
	if len(pods) != w.replicas {
		return fmt.Errorf("%s has %d of its %d pods", w.name, len(pods), w.replicas)
	}
	waiting := slices.DeleteFunc(pods, harness.Bound)
	bound := w.replicas - len(waiting)
	// The count is of the list, since the auditor's watch may be behind it.
	if bound > 0 && !a.hasStarted(w) {
		return fmt.Errorf("the gang %s never started, and has %d of its %d pods bound", w.name, bound, w.minimum)
	}
	if room := used.roomFor(w, a.load.nodes); len(waiting) > 0 && room >= max(1, w.minimum-bound) {
		return fmt.Errorf("%s has %d pods bound and room for %d more, but %s waits: %v", w.name, bound, room, waiting[0].Name, waiting[0].Status.Conditions)
	}
	return nil
}
