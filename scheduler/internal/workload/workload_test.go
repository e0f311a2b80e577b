package workload_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// rig is a Registry with the gang "g".
type rig struct {
	*workload.Registry
	classes map[string]*class.Class
}

func newRig(minimum int, options ...func(*gang.Group)) rig {
	r := rig{workload.NewRegistry(quota.NewTree(clock.RealClock{}, 0), true), map[string]*class.Class{}}
	r.SetGroup(ct.Key("g"), ct.Group("g", minimum, options...))
	return r
}

func (r rig) gang() *workload.Gang { return r.Gang(ct.Key("g")) }

func (r rig) add(state workload.State, requests string, options ...ct.Option) *workload.Pod {
	obj := ct.Pod("p", requests, options...)
	if r.classes[requests] == nil {
		r.classes[requests] = &class.Class{Request: cluster.RequestOf(obj), MayPreempt: true, Family: &class.Family{}}
	}
	p := &workload.Pod{Scheduler: workload.ThisInstance, Class: r.classes[requests]}
	r.Add(p, obj)
	r.Resolve(p)
	r.move(p, state)
	return p
}

func (r rig) move(p *workload.Pod, state workload.State) {
	var demand resources.Demand
	if state.Holds() {
		demand = p.Class.Request.Demand
	}
	r.SetState(p, state, demand)
}

func (r rig) member(state workload.State, options ...ct.Option) *workload.Pod {
	return r.add(state, "cpu=1", append(options, ct.Member("g"))...)
}

func (r rig) settle() (pods []*workload.Pod, gangs []workload.GangChange) {
	return r.Settle(ct.Start)
}

func TestWhatAGangStillNeeds(t *testing.T) {
	for name, c := range map[string]struct {
		states  []workload.State
		need    int
		started bool
	}{
		"pods that wait or have failed count for nothing": {[]workload.State{workload.Waiting, workload.Gated, workload.Failed, workload.Inactive}, 2, false},
		"a bind on its way counts, but is no start":       {[]workload.State{workload.Running, workload.Binding}, 0, false},
		"nor is a member that its kubelet has not seen":   {[]workload.State{workload.Running, workload.Bound}, 0, false},
		"a member that has succeeded counts":              {[]workload.State{workload.Running, workload.Succeeded}, 0, true},
		"a surplus is no negative need":                   {[]workload.State{workload.Running, workload.Running, workload.Running}, 0, true},
	} {
		r := newRig(2)
		for _, state := range c.states {
			r.member(state)
		}
		r.settle()
		ct.Expect(t, name, fmt.Sprint(r.gang().Need(), r.gang().Started), fmt.Sprint(c.need, c.started))
	}
}

func TestTheSuccessesOfAnEarlierRunDoNotCount(t *testing.T) {
	r := newRig(2)
	r.member(workload.Succeeded, ct.OwnedBy("monday"))
	r.member(workload.Waiting, ct.OwnedBy("tuesday"))
	ct.Expect(t, "need", r.gang().Need(), 2)
	r.member(workload.Succeeded, ct.OwnedBy("tuesday"))
	ct.Expect(t, "need after a success of this run", r.gang().Need(), 1)
}

func TestAStartIsRememberedUntilNoMemberRuns(t *testing.T) {
	r := newRig(2)
	stands := func(what, want string) {
		t.Helper()
		r.settle()
		g := r.gang()
		ct.Expect(t, what, fmt.Sprintf("started=%t short=%t halfBound=%d", g.Started, g.Short(), len(slices.Collect(r.Stalled()))), want)
	}
	first := r.member(workload.Waiting)
	r.settle()
	r.move(first, workload.Binding)
	r.move(first, workload.Running)
	stands("one of two is bound", "started=false short=true halfBound=1")
	r.Remove(r.member(workload.Running))
	stands("the other came and went between two looks", "started=true short=true halfBound=0")
	r.Remove(first)
	stands("none is left", "started=false short=false halfBound=0")
	r.member(workload.Bound)
	r.SetGroup(ct.Key("g"), ct.Group("g", 2, func(g *gang.Group) { g.Started = true }))
	stands("the group's status records a start", "started=true short=false halfBound=0")
	r.SetGroup(ct.Key("g"), ct.Group("g", 2, func(g *gang.Group) { g.UID = "another" }))
	stands("another group has the name", "started=false short=false halfBound=1")
}

func TestAGangHasOneQueueWhichPlacedMembersFix(t *testing.T) {
	for _, order := range [][]string{{"", "y", "x"}, {"x", "y", ""}} {
		r := newRig(3)
		pods := map[string]*workload.Pod{}
		for _, queue := range order {
			pods[queue] = r.member(workload.Waiting, ct.InQueue(queue))
			r.settle()
		}
		ct.Expect(t, fmt.Sprint("after ", order), pods["y"].Queue(), "x")
		r.move(pods["y"], workload.Binding)
		r.Remove(pods["x"])
		r.member(workload.Waiting, ct.InQueue("a"))
		r.settle()
		ct.Expect(t, "while a member is placed", r.gang().Queue, "x")
		r.Remove(pods["y"])
		r.settle()
		ct.Expect(t, "once none is", r.gang().Queue, "a")
	}
}

func TestAGroupsClassOrdersItsTurnAndRaisesNoMember(t *testing.T) {
	r := newRig(2, func(g *gang.Group) { g.PriorityClassName = "polite" })
	low, high := r.member(workload.Waiting, ct.Priority(1)), r.member(workload.Waiting, ct.Priority(5))
	stands := func(what, want string) {
		t.Helper()
		r.settle()
		ct.Expect(t, what, fmt.Sprint(low.Turn(), low.Priority(), high.Priority(), workload.UnitOf([]*workload.Pod{low}).MayPreempt), want)
	}
	polite := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: "polite"}, Value: 3, PreemptionPolicy: new(v1.PreemptNever)}
	stands("without the class", "5 1 5 true")
	r.SetPriorityClass(polite, true)
	stands("with it", "3 1 3 false")
	r.SetPriorityClass(polite, false)
	r.Remove(high)
	stands("without it and the higher member", "1 1 5 true")
}

func TestSettleSaysOnceHowAGangHasChanged(t *testing.T) {
	for name, c := range map[string]struct {
		change func(rig)
		want   string
	}{
		"a new version of the same spec": {func(r rig) { r.SetGroup(ct.Key("g"), ct.Group("g", 1)) }, "0 pods, reshaped=false weakened=false"},
		"a member that waits":            {func(r rig) { r.member(workload.Waiting) }, "1 pods, reshaped=true weakened=false"},
		"a higher minimum":               {func(r rig) { r.SetGroup(ct.Key("g"), ct.Group("g", 2)) }, "0 pods, reshaped=true weakened=true"},
		"no group":                       {func(r rig) { r.SetGroup(ct.Key("g"), nil) }, "1 pods, reshaped=true weakened=true"},
	} {
		r := newRig(1)
		r.member(workload.Bound)
		r.settle()
		c.change(r)
		pods, gangs := r.settle()
		ct.Expect(t, name, fmt.Sprintf("%d pods, reshaped=%t weakened=%t", len(pods), gangs[0].Reshaped, gangs[0].Weakened), c.want)
		pods, gangs = r.settle()
		ct.Expect(t, name+", again", len(pods)+len(gangs), 0)
	}
}

func TestAGangIsForgottenWithItsGroupAndLastMember(t *testing.T) {
	r := newRig(1)
	p := r.member(workload.Bound)
	r.SetGroup(ct.Key("g"), nil)
	r.settle()
	ct.Expect(t, "members", r.gang().Size(), 1)
	r.Remove(p)
	r.settle()
	ct.Expect(t, "gang", r.gang(), nil)
}

func TestAGangSparesOnlyWhatIsAboveItsMinimum(t *testing.T) {
	r := newRig(1, ct.MinResources("cpu=2"))
	var losses [4]workload.Loss
	for i := 1; i < len(losses); i++ {
		losses[i] = losses[i-1].Clone()
		losses[i].Add(r.member(workload.Bound))
	}
	g := r.gang()
	ct.Expect(t, "one, two, and three members without resources", fmt.Sprint(g.CanSpare(losses[1]), g.CanSpare(losses[2]), g.CanSpare(workload.Loss{Members: 3})), "true false false")
	r.member(workload.Succeeded)
	ct.Expect(t, "two, once minResources have lapsed", g.CanSpare(losses[2]), true)
}

func TestAUnitHasItsHardestPodsFirst(t *testing.T) {
	r := newRig(3)
	var members []*workload.Pod
	for _, requests := range []string{"cpu=1 memory=4Gi", "cpu=8", "cpu=1 memory=4Gi", "cpu=2 example.com/gpu=1"} {
		members = append(members, r.add(workload.Waiting, requests, ct.Member("g")))
	}
	r.settle()
	u := workload.UnitOf([]*workload.Pod{members[2], members[1], members[3], members[0]})
	ct.Expect(t, "order", slices.Equal(u.Members, []*workload.Pod{members[3], members[1], members[0], members[2]}), true)
	ct.Expect(t, "sets and need", fmt.Sprint(len(u.Sets), u.Need), "3 3")
}

func TestAUnitIsCurrentUntilWhatItWasMadeOfChanges(t *testing.T) {
	regroup := func(minimum int, options ...func(*gang.Group)) func(rig, *workload.Pod) {
		return func(r rig, _ *workload.Pod) { r.SetGroup(ct.Key("g"), ct.Group("g", minimum, options...)) }
	}
	for name, c := range map[string]struct {
		change  func(rig, *workload.Pod)
		current bool
	}{
		"another member waits":    {func(r rig, _ *workload.Pod) { r.member(workload.Waiting) }, true},
		"the group has a status":  {regroup(2), true},
		"a member is deleted":     {func(r rig, p *workload.Pod) { r.Remove(p) }, false},
		"a member's class":        {func(_ rig, p *workload.Pod) { p.Class = &class.Class{} }, false},
		"another member is bound": {func(r rig, _ *workload.Pod) { r.member(workload.Bound) }, false},
		"the minimum":             {regroup(1), false},
		"minResources":            {regroup(2, ct.MinResources("cpu=9")), false},
		"the queue":               {regroup(2, func(g *gang.Group) { g.Queue = "other" }), false},
		"the priority":            {regroup(2, func(g *gang.Group) { g.Priority = new(int32(-1)) }), false},
		"the preemption policy":   {regroup(2, func(g *gang.Group) { g.NeverPreempts = true }), false},
	} {
		r := newRig(2)
		members := []*workload.Pod{r.member(workload.Waiting), r.member(workload.Waiting)}
		r.settle()
		u := workload.UnitOf(members)
		c.change(r, members[1])
		r.settle()
		ct.Expect(t, name, u.Current(), c.current)
	}
}

func TestASurplusMemberGoesAloneOnlyWhileTheMinimumIsConfirmedAndMet(t *testing.T) {
	r := newRig(1)
	bound, extra := r.member(workload.Bound), r.member(workload.Waiting)
	r.settle()
	g := r.gang()
	confirm := func(minimum int, err error) bool {
		ct.Expect(t, "a first and a second read begin", fmt.Sprint(g.BeginConfirming([]*workload.Pod{extra}), g.BeginConfirming(nil)), "true false")
		r.Confirmed(g, minimum, err, ct.Start)
		return extra.GoesAlone()
	}
	ct.Expect(t, "after a failed read", confirm(0, errors.New("timeout")), false)
	ct.Expect(t, "the next read waits", g.ConfirmAfter.After(ct.Start), true)
	ct.Expect(t, "after the minimum has risen", confirm(2, nil), false)
	ct.Expect(t, "after it is confirmed", confirm(1, nil), true)
	r.Remove(bound)
	r.settle()
	ct.Expect(t, "after the gang has fallen short", extra.GoesAlone(), false)
}

func TestAPodThatOvertakesItsOwnerWaitsForIt(t *testing.T) {
	r := newRig(1)
	lookUps := func() (names []string) {
		r.LookUpOwners(func(_ string, ref metav1.OwnerReference) { names = append(names, ref.Name) })
		slices.Sort(names)
		return names
	}
	early, orphan := r.add(workload.Waiting, "", ct.OwnedBy("late")), r.add(workload.Waiting, "", ct.OwnedBy("gone"))
	r.add(workload.Bound, "", ct.OwnedBy("irrelevant"))
	ct.Expect(t, "ready", early.Ready() || orphan.Ready(), false)
	ct.Expect(t, "two rounds of reads", fmt.Sprint(lookUps(), lookUps()), "[gone late] []")

	r.OwnerLookedUp(orphan.Object.Namespace, orphan.Object.OwnerReferences[0], true)
	r.OwnerLookedUp(early.Object.Namespace, early.Object.OwnerReferences[0], false)
	ct.Expect(t, "after the answers", fmt.Sprint(orphan.Ready(), early.Ready(), lookUps()), "true false [late]")

	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: early.Object.Namespace, Name: "late", UID: "late", Annotations: map[string]string{v1alpha1.MinMemberAnnotation: "2"}}}
	r.SetOwner(nil, job)
	ct.Expect(t, "ready, and in the owner's gang", early.Ready() && early.Gang != nil, true)
	r.SetOwner(job, nil)
	r.Resolve(early)
	ct.Expect(t, "goes alone once the owner is deleted", early.GoesAlone(), false)
}

func TestAPodCannotJoinTheGangOfAnOwnerInAnotherNamespace(t *testing.T) {
	r := newRig(1)
	early := r.add(workload.Waiting, "", ct.OwnedBy("theirs"))
	r.SetOwner(nil, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: "other", UID: "theirs", Annotations: map[string]string{v1alpha1.MinMemberAnnotation: "2"}}})
	late := r.add(workload.Waiting, "", ct.OwnedBy("theirs"))
	ct.Expect(t, "in a gang", early.Gang != nil || late.Gang != nil, false)
}

func TestAPodsDeadlineIsTheEarlierOfItsOwnAndItsJobs(t *testing.T) {
	for _, c := range []struct {
		own, job *int64
		want     time.Time
	}{
		{nil, nil, time.Time{}},
		{new(int64(5)), nil, ct.Start.Add(5 * time.Second)},
		{new(int64(5)), new(int64(3)), ct.Start.Add(3 * time.Second)},
		{new(int64(math.MaxInt64)), new(int64(3)), ct.Start.Add(3 * time.Second)},
	} {
		r, pod, started := newRig(1), ct.Pod("p", "", ct.OwnedBy("job")), &metav1.Time{Time: ct.Start}
		pod.Spec.ActiveDeadlineSeconds, pod.Status.StartTime = c.own, started
		r.SetOwner(nil, &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{UID: "job"}, Spec: batchv1.JobSpec{ActiveDeadlineSeconds: c.job}, Status: batchv1.JobStatus{StartTime: started},
		})
		ct.Expect(t, "deadline", r.Deadline(pod, ct.Start), c.want)
	}
}
