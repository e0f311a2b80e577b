package arbiter_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/kubernetes/pkg/apis/scheduling"

	"github.com/stencil-scheduler/stencil/scheduler/internal/arbiter"
	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cycle"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
)

// rig is a cycle that shares its nodes with kube-scheduler.
type rig struct {
	*ct.World
	cycle *cycle.Cycle
}

func newRig(t *testing.T, givesWay bool, objects ...any) rig {
	c, err := cycle.New(t.Context(), cycle.Options{Options: ct.Options(), Random: rand.New(rand.NewPCG(1, 1)), Arbitrates: true})
	ct.Must(t, err)
	r := rig{ct.Around(t, c.Placer), c}
	r.Apply(objects...)
	r.SetGivesWay(givesWay)
	return r
}

const arbitrating, givingWay = false, true

// decide runs the cycle to rest, and returns its binds and evictions.
func (r rig) decide() string {
	var done []string
	for {
		d, worked := r.cycle.Next(r.T.Context())
		switch d := d.(type) {
		case decision.Bind:
			done = append(done, d.Pod.Name)
		case decision.Evict:
			done = append(done, "evict "+ct.Names(d.Pods(), (*v1.Pod).GetName))
		}
		if !worked {
			return strings.Join(done, " ")
		}
	}
}

func (r rig) expect(what, want string) {
	r.T.Helper()
	ct.Expect(r.T, what, r.decide(), want)
}

func (r rig) review(pod string) arbiter.Verdict {
	return r.cycle.Review(r.T.Context(), arbiter.Request{Pod: types.UID(pod), Node: "n0"})
}

func (r rig) expectAllowed(what, pod string, want bool) {
	r.T.Helper()
	ct.Expect(r.T, what, r.review(pod).Refusal == "", want)
}

func daemon(p *v1.Pod) {
	p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "d", UID: "d", Controller: new(true)}}
}

var oneSlot = ct.Nodes(1, "cpu=1")

func TestWhoGetsASlotThatBothWant(t *testing.T) {
	ours := func(options ...ct.Option) *v1.Pod { return ct.Pod("ours", "cpu=1", options...) }
	theirs := func(options ...ct.Option) *v1.Pod {
		return ct.Pod("theirs", "cpu=1", append([]ct.Option{ct.Foreign}, options...)...)
	}
	for name, tc := range map[string]struct {
		byAge                  []any
		arbitrating, givingWay string
	}{
		"the older, if it is ours":    {[]any{ours(), theirs()}, "ours", ""},
		"the older, if it is theirs":  {[]any{theirs(), ours()}, "", ""},
		"our higher priority":         {[]any{theirs(), ours(ct.Priority(1))}, "ours", ""},
		"their higher priority":       {[]any{ours(), theirs(ct.Priority(1))}, "", ""},
		"ours, if theirs is too wide": {[]any{ct.Pod("theirs", "cpu=2", ct.Foreign), ours()}, "ours", "ours"},
		"or selects other nodes":      {[]any{theirs(func(p *v1.Pod) { p.Spec.NodeSelector = map[string]string{"a": "b"} }), ours()}, "ours", "ours"},
		"or has no scheduler":         {[]any{theirs(func(p *v1.Pod) { p.Spec.SchedulerName = "nobody" }), ours()}, "ours", "ours"},
		"or fits beside ours":         {[]any{ct.Pod("theirs", "", ct.Foreign), ours()}, "ours", "ours"},
	} {
		t.Run(name, func(t *testing.T) {
			newRig(t, arbitrating, oneSlot, tc.byAge).expect("with reviews", tc.arbitrating)
			newRig(t, givingWay, oneSlot, tc.byAge).expect("without", tc.givingWay)
		})
	}
}

func TestAnOldPodThatItsSchedulerPassesOverWinsItOneSlot(t *testing.T) {
	r := newRig(t, arbitrating, oneSlot, ct.Pod("old", "cpu=1", ct.Foreign), ct.Pod("ours", "cpu=1"))
	r.expect("at first", "")
	r.Apply(ct.Pod("young", "cpu=1", ct.Foreign))
	r.expectAllowed("in the room that was left to the old one", "young", true)
	r.Edit("young", ct.On("n0"))
	r.Delete("young")
	r.expect("the next time", "ours")
}

func TestABindingIsRefusedOnlyBesideBindsThatItsSchedulerMayNotHaveSeen(t *testing.T) {
	r := newRig(t, arbitrating, oneSlot, ct.Pod("ours", "cpu=1"), ct.Pod("theirs", "cpu=1", ct.Foreign), ct.Pod("small", "", ct.Foreign))
	r.expect("at first", "ours")
	r.expectAllowed("beside a bind in flight", "theirs", false)
	r.expectAllowed("a pod that fits beside it", "small", true)
	r.Edit("ours", ct.On("n0"))
	r.expectAllowed("beside one that has just landed", "theirs", false)
	r.Elapsed += 6 * time.Second
	r.expectAllowed("a decision that may be as old", "theirs", false)
	r.expectAllowed("a scheduler that must know, and insists", "theirs", true)
	ct.Expect(t, "a pod that has not been seen", r.review("nobody").Unknown, true)
}

func TestAnAllowedBindingHoldsItsRoomUntilItLandsOrMustHaveFailed(t *testing.T) {
	r := newRig(t, arbitrating, oneSlot, ct.Pod("theirs", "cpu=1", ct.Foreign))
	r.expectAllowed("on an empty node", "theirs", true)
	r.Apply(ct.Pod("ours", "cpu=1", ct.Priority(scheduling.SystemCriticalPriority), ct.In("kube-system")))
	r.Edit("theirs", ct.Label("edited", "since"))
	r.expect("while it is booked", "")
	r.Elapsed += 15 * time.Second
	r.expect("once it has not come", "ours")
}

func TestADryRunBooksNothing(t *testing.T) {
	r := newRig(t, arbitrating, oneSlot, ct.Pod("ours", "cpu=1"), ct.Pod("theirs", "cpu=1", ct.Foreign))
	r.cycle.Review(t.Context(), arbiter.Request{Pod: "theirs", Node: "n0", DryRun: true})
	r.expect("after it", "ours")
}

func TestRoomThatIsFreedForAPreemptorKeepsOthersOutForAWhile(t *testing.T) {
	r := newRig(t, arbitrating, ct.Nodes(1, "cpu=4"), ct.Pod("quick", "cpu=3", ct.Foreign, ct.On("n0")), ct.Pod("slow", "cpu=1", ct.Foreign, ct.On("n0")),
		ct.Pod("urgent", "cpu=4", ct.Priority(10)))
	r.expect("at first", "evict quick slow")
	r.Delete("quick")
	r.Apply(ct.Pod("again", "cpu=1", ct.Foreign), ct.Pod("daemon", "cpu=1", ct.Foreign, daemon), ct.Pod("higher", "cpu=1", ct.Foreign, ct.Priority(11)))
	r.expectAllowed("the victim's replacement", "again", false)
	r.expectAllowed("a DaemonSet's pod", "daemon", true)
	r.expectAllowed("a higher priority", "higher", true)
	r.Elapsed += 29 * time.Second
	r.expectAllowed("the replacement, later", "again", false)
	r.Elapsed += time.Second
	r.expectAllowed("once it has been kept out for long", "again", true)
}

func TestRoomThatIsOnlyDrainingKeepsNoOtherSchedulerOut(t *testing.T) {
	r := newRig(t, arbitrating, oneSlot, ct.Pod("starving", "cpu=1"), ct.Pod("theirs", "cpu=1", ct.Foreign))
	r.cycle.CatchUp(t.Context(), r.Now())
	r.Starve("starving", "n0")
	r.expectAllowed("beside the reservation", "theirs", true)
}

func TestABindOfOursThatWaitsLongGivesItsRoomUp(t *testing.T) {
	for after, options := range map[time.Duration][]ct.Option{30 * time.Second: {ct.Foreign}, 2 * time.Second: {ct.Foreign, daemon}} {
		r := newRig(t, arbitrating, oneSlot, ct.Pod("ours", "cpu=1"), ct.Pod("theirs", "cpu=1", options...))
		r.expect("at first", "ours")
		r.Elapsed += after
		r.expectAllowed("until then", "theirs", false)
		r.Elapsed += time.Second
		ct.Expect(t, fmt.Sprint("after ", after), fmt.Sprint(r.review("theirs")), fmt.Sprint(arbiter.Verdict{Overdue: []types.UID{"ours"}}))
	}
}

func TestRoomIsLeftToPodsThatAreNeverBoundOnlyOnce(t *testing.T) {
	r := newRig(t, givingWay, oneSlot, ct.Pod("a", "cpu=1", ct.Foreign), ct.Pod("b", "cpu=500m", ct.Foreign), ct.Pod("first", "cpu=1"), ct.Pod("second", "cpu=1"))
	r.expect("at first", "")
	r.Elapsed += 15 * time.Second
	r.expect("once the room has lain idle", "first")
	r.Delete("first")
	r.expect("the next time", "second")
}

func TestOnePodOfAnotherSchedulerHoldsUpLittleOfALargeCluster(t *testing.T) {
	for givesWay, want := range map[bool]int{arbitrating: 9, givingWay: 6} {
		r := newRig(t, givesWay, ct.Nodes(10, "cpu=1"), ct.Pod("theirs", "cpu=1", ct.Foreign))
		for i := range 10 {
			r.Apply(ct.Pod(fmt.Sprint("ours-", i), "cpu=1"))
		}
		ct.Expect(t, "placed at once", len(strings.Fields(r.decide())), want)
		r.Delete("theirs")
		ct.Expect(t, "once it is gone", len(strings.Fields(r.decide())), 10-want)
	}
}

func TestABindThatWasNotReviewedEndsThePreemptionOfOtherSchedulersPods(t *testing.T) {
	r := newRig(t, arbitrating, ct.Nodes(1, "cpu=2"), ct.Pod("asked", "cpu=1", ct.Foreign), ct.Pod("unasked", "cpu=1", ct.Foreign))
	r.expectAllowed("the first", "asked", true)
	r.Edit("asked", ct.On("n0"))
	r.decide()
	ct.Expect(t, "gives way after a bind that was reviewed", r.GivesWay, false)
	r.Edit("unasked", ct.On("n0"))
	r.Apply(ct.Pod("urgent", "cpu=2", ct.Priority(10)))
	r.expect("after one that was not", "")
	r.SetGivesWay(false)
	r.expect("once reviews come again", "evict asked unasked")
}

// kubeScheduler decides on a view that lags, and binds after a further lag.
type kubeScheduler struct {
	rig
	random *rand.Rand
	// truth is the node of each pod that is stored as bound, and seen what kube-scheduler takes for that.
	truth, seen map[string]string
	waiting     []string
	// later are the writes and the watch events that are on their way.
	later []func()
}

const slots = 2

func (k *kubeScheduler) store(pod, node string) {
	k.truth[pod] = node
	if n := count(k.truth, node); n > slots {
		k.T.Fatalf("%s makes %d pods on %s", pod, n, node)
	}
	k.later = append(k.later, func() { k.Edit(pod, ct.On(node)) }, func() { k.seen[pod] = node })
}

func count(nodes map[string]string, node string) int {
	return len(slices.DeleteFunc(slices.Collect(maps.Values(nodes)), func(n string) bool { return n != node }))
}

func (k *kubeScheduler) try(node string) {
	if len(k.waiting) == 0 || count(k.seen, node) >= slots {
		return
	}
	pod := k.waiting[0]
	k.waiting, k.seen[pod] = k.waiting[1:], node
	k.later = append(k.later, func() {
		if k.cycle.Review(k.T.Context(), arbiter.Request{Pod: types.UID(pod), Node: node}).Refusal == "" {
			k.later = append(k.later, func() { k.store(pod, node) })
		} else {
			delete(k.seen, pod)
			k.waiting = append(k.waiting, pod)
		}
	})
}

func TestNoSlotIsBookedTwiceWhateverTheOrderOfEvents(t *testing.T) {
	for seed := range uint64(30) {
		k := &kubeScheduler{rig: newRig(t, arbitrating, ct.Nodes(3, "cpu=2")), random: rand.New(rand.NewPCG(seed, 0)), truth: map[string]string{}, seen: map[string]string{}}
		for i := range 100 {
			k.waiting = append(k.waiting, fmt.Sprint("theirs-", i))
			k.Apply(ct.Pod(fmt.Sprint("ours-", i), "cpu=1"), ct.Pod(k.waiting[i], "cpu=1", ct.Foreign))
		}
		ended := map[bool]int{}
		for range 1500 {
			k.Elapsed += 10 * time.Millisecond
			switch pods := slices.Sorted(maps.Keys(k.truth)); k.random.IntN(6) {
			case 0:
				d, _ := k.cycle.Next(t.Context())
				if bind, ok := d.(decision.Bind); ok {
					k.later = append(k.later, func() { k.store(bind.Pod.Name, bind.Node) })
				}
			case 1:
				k.try(fmt.Sprint("n", k.random.IntN(3)))
			case 2:
				if len(pods) == 0 || len(k.later) > 0 {
					continue
				}
				pod := pods[k.random.IntN(len(pods))]
				ended[strings.HasPrefix(pod, "ours")]++
				delete(k.truth, pod)
				k.later = append(k.later, func() { k.Delete(pod) }, func() { delete(k.seen, pod) })
			default:
				if len(k.later) > 0 {
					i := k.random.IntN(len(k.later))
					next := k.later[i]
					k.later = slices.Delete(k.later, i, i+1)
					next()
				}
			}
		}
		if ended[true] == 0 || ended[false] == 0 {
			t.Errorf("seed %d: %d of our pods ran, and %d of theirs", seed, ended[true], ended[false])
		}
	}
}
