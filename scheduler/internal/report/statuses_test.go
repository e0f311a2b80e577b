package report

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/fence"
	"github.com/stencil-scheduler/stencil/scheduler/internal/metrics"
)

// statusRig runs Statuses at 10 writes a second, with a cache that moves only when told to.
type statusRig struct {
	*Statuses

	t      *testing.T
	client *fake.Clientset
	cached cache.Indexer
	pods   []*v1.Pod
}

func newStatusRig(t *testing.T, pods int) *statusRig {
	r := &statusRig{t: t, cached: cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)}
	var objects []runtime.Object
	for i := range pods {
		name := fmt.Sprint("web-", i)
		r.pods = append(r.pods, &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name, UID: types.UID(name)}})
		objects = append(objects, r.pods[i])
	}
	r.client = fake.NewSimpleClientset(objects...)
	r.refreshCache()
	m := metrics.New(nil)
	r.Statuses = NewStatuses(StatusOptions{
		Client: r.client, Pods: corelisters.NewPodLister(r.cached), Lease: fence.Guard{Clock: clock.RealClock{}},
		Events: NewEvents(EventOptions{Clock: clock.RealClock{}, Metrics: m}), Metrics: m, PerSecond: 10,
	})
	runUntilCleanup(t, r.Run)
	return r
}

func runUntilCleanup(t *testing.T, run func(context.Context)) {
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	t.Cleanup(func() { stop(); running.Wait() })
}

func (r *statusRig) stored(i int) *v1.Pod {
	obj, err := r.client.Tracker().Get(v1.SchemeGroupVersion.WithResource("pods"), "team", r.pods[i].Name)
	pod, ok := obj.(*v1.Pod)
	if !ok {
		r.t.Fatal(err)
	}
	return pod
}

func (r *statusRig) refreshCache() {
	for i := range r.pods {
		pod := r.stored(i)
		pod.ResourceVersion = strconv.Itoa(len(r.client.Actions()) + 1)
		if err := r.cached.Update(pod); err != nil {
			r.t.Fatal(err)
		}
	}
}

func (r *statusRig) expectWrites(after time.Duration, want int, when string) {
	r.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	if len(r.client.Actions()) != want {
		r.t.Fatalf("%s: %d writes in all, want %d", when, len(r.client.Actions()), want)
	}
}

func TestStatusIsWrittenForANewReasonAndNotForANewMessage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newStatusRig(t, 1)
		r.Set(decision.Wait{Pod: r.pods[0], Reason: v1.PodReasonUnschedulable, Message: "0/1 nodes"})
		r.expectWrites(time.Second, 1, "at first")
		r.refreshCache()
		r.Set(decision.Wait{Pod: r.pods[0], Reason: v1.PodReasonUnschedulable, Message: "0/2 nodes"})
		r.expectWrites(time.Minute, 1, "after a new message")
		r.Set(decision.Wait{Pod: r.pods[0], Reason: v1.PodReasonSchedulerError, Message: "broken"})
		r.expectWrites(time.Second, 2, "after a new reason")
		if got := r.stored(0).Status.Conditions; len(got) != 1 || got[0].Reason != v1.PodReasonSchedulerError || got[0].Message != "broken" {
			t.Errorf("the conditions are %v", got)
		}
	})
}

func TestAWaitForAClaimThatIsBeingCreatedGivesWayToTheRealCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newStatusRig(t, 1)
		r.Set(decision.Wait{Pod: r.pods[0], Reason: v1.PodReasonUnschedulable, Message: "no claim yet", Passing: true})
		r.expectWrites(time.Second, 0, "while the claim is created")
		r.Set(decision.Wait{Pod: r.pods[0], Reason: v1.PodReasonUnschedulable, Message: "no device", Reworded: true})
		r.expectWrites(time.Minute, 1, "once it exists")
		if got := r.stored(0).Status.Conditions[0].Message; got != "no device" {
			t.Errorf("the message is %q", got)
		}
	})
}

func TestANominationIsClearedThoughTheCacheNeverShowedIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newStatusRig(t, 1)
		r.Set(decision.Wait{Pod: r.pods[0], Reason: v1.PodReasonUnschedulable})
		r.expectWrites(time.Second, 1, "at first")
		r.refreshCache()
		r.Set(decision.Wait{Pod: r.pods[0], Reason: v1.PodReasonUnschedulable, Nominated: "n1"})
		r.expectWrites(time.Second, 2, "after the nomination")
		r.Set(decision.Wait{Pod: r.pods[0], Reason: v1.PodReasonUnschedulable})
		r.expectWrites(time.Second, 2, "while the cache is behind")
		r.refreshCache()
		r.expectWrites(time.Minute, 3, "once it has caught up")
		if got := r.stored(0).Status.NominatedNodeName; got != "" {
			t.Errorf("the pod is still nominated on %s", got)
		}
	})
}

func TestStatusWritesKeepToTheirRateAndYieldToBinds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newStatusRig(t, 30)
		r.Yield(true)
		for _, pod := range r.pods {
			r.Set(decision.Wait{Pod: pod, Reason: v1.PodReasonUnschedulable})
		}
		r.expectWrites(time.Minute, 0, "during a backlog")
		r.Yield(false)
		r.expectWrites(950*time.Millisecond, 10, "in the first second")
		for _, pod := range r.pods {
			r.Forget(pod.UID)
		}
		r.expectWrites(time.Minute, 10, "once the pods were placed")
	})
}

func TestAGangThatIsStillBeingCreatedCostsNoWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newStatusRig(t, 2)
		for _, pod := range r.pods {
			r.Set(decision.Wait{Pod: pod, Reason: v1alpha1.ReasonGangIncomplete})
		}
		r.expectWrites(gatheringTime/2, 0, "while it gathers")
		r.Forget(r.pods[0].UID)
		r.expectWrites(gatheringTime, 1, "for the pod that still waits")
	})
}
