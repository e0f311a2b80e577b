package reservation_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	"k8s.io/utils/clock"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/queuetree"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// rig is a Book over the node "n".
type rig struct {
	*reservation.Book
	node      *cluster.Node
	workloads *workload.Registry
}

func newRig() rig {
	c := cluster.New()
	return rig{reservation.NewBook(c), c.SetNode(ct.Node("n", "cpu=8")), workload.NewRegistry(quota.NewTree(clock.RealClock{}, 0), false)}
}

func (r rig) pod(name string, options ...ct.Option) *workload.Pod {
	p := &workload.Pod{Scheduler: workload.ThisInstance}
	r.workloads.Add(p, ct.Pod(name, "cpu=1", options...))
	r.workloads.Resolve(p)
	r.workloads.SetState(p, workload.Waiting, nil)
	r.workloads.Settle(ct.Start)
	return p
}

func (r rig) hold(kind reservation.Kind, p *workload.Pod) *reservation.Reservation {
	held := &reservation.Reservation{Kind: kind, Owner: reservation.OwnerOfPod(p), Since: ct.Start, Rooms: []*reservation.Room{{Node: "n", Pod: p}}}
	r.Add(held)
	return held
}

// holdAmounts gives a gang minResources of 2 CPUs on each of the nodes.
func (r rig) holdAmounts(g *workload.Gang, nodes ...string) *reservation.Reservation {
	held := &reservation.Reservation{Kind: reservation.MinResources, Owner: reservation.OwnerOfGang(g), Since: ct.Start}
	for _, node := range nodes {
		held.Rooms = append(held.Rooms, &reservation.Room{Node: node, Amounts: cpus(2)})
	}
	r.Add(held)
	return held
}

func cpus(n int64) resources.Amounts { return resources.Amounts{resources.CPU: n * 1000} }

func alone(p *workload.Pod) *workload.Unit {
	standing := workload.Standing{Lowest: p.Priority(), OwnPriority: p.OwnPriority(), Critical: p.Critical}
	return &workload.Unit{Members: []*workload.Pod{p}, Queue: p.Queue(), Standing: standing}
}

func (r rig) heeded(u *workload.Unit) string {
	return ct.Names(r.Claimant(u, time.Time{}, quota.Cover{}).Heeds(nil, r.node), func(p *cluster.Pod) string { return cmp.Or(p.Object.Name, "amounts") })
}

func TestWhoIsKeptOutByEachKind(t *testing.T) {
	// The owner has priority 5, and is in the default queue. An X is for a unit that has to leave the room free.
	kinds := []reservation.Kind{
		reservation.Nomination, reservation.Binding, reservation.Starvation, reservation.MinResources, reservation.ForeignNomination, reservation.ForeignBinding,
	}
	for name, c := range map[string]struct {
		priority                             int32
		queue, namespace                     string
		waitedLongerBy                       time.Duration
		guaranteed, ownerGuaranteed, ignores bool
		want                                 string
	}{
		"a lower priority":                 {priority: 4, want: "XXXXXX"},
		"the same priority":                {priority: 5, want: "XXXXXX"},
		"a higher priority":                {priority: 6, want: ".X...X"},
		"a higher one in another queue":    {priority: 6, queue: "other", want: "XX.X.X"},
		"a system priority":                {priority: scheduling.SystemCriticalPriority, queue: "other", namespace: "kube-system", want: ".....X"},
		"the same in a tenant's namespace": {priority: scheduling.SystemCriticalPriority, queue: "other", want: "XX.X.X"},
		"one that has waited longer":       {priority: 5, waitedLongerBy: time.Second, want: "XX.XXX"},
		"the same with a lower priority":   {priority: 4, waitedLongerBy: time.Second, want: "XXXXXX"},
		"one that has waited less long":    {priority: 5, waitedLongerBy: -time.Second, want: "XXXXXX"},
		"another queue's guarantee":        {queue: "other", guaranteed: true, want: "....XX"},
		"the same against a guarantee":     {queue: "other", guaranteed: true, ownerGuaranteed: true, want: "XXXXXX"},
		"the guarantee of the same queue":  {guaranteed: true, want: "XXXXXX"},
		"one that ignores recorded kinds":  {ignores: true, want: "XX..XX"},
	} {
		got := ""
		for _, kind := range kinds {
			r := newRig()
			owner := r.pod("owner", ct.Priority(5))
			held := r.hold(kind, owner)
			held.Guaranteed = coverOf(held.Owner.Queue, c.ownerGuaranteed)
			var since time.Time
			if c.waitedLongerBy != 0 {
				since = ct.Start.Add(-c.waitedLongerBy)
			}
			claimant := r.Claimant(alone(r.pod("p", ct.Priority(c.priority), ct.InQueue(c.queue), ct.In(cmp.Or(c.namespace, ct.Namespace)))), since, coverOf(cmp.Or(c.queue, v1alpha1.DefaultQueue), c.guaranteed))
			claimant.IgnoresRecorded = c.ignores
			got += map[bool]string{true: "X", false: "."}[held.Blocks(claimant)]
			ct.Expect(t, "what the owner heeds", r.heeded(alone(owner)), "")
		}
		ct.Expect(t, name, got, c.want)
	}
}

func TestWhichRoomsOfANodeAUnitHeeds(t *testing.T) {
	type room struct {
		name     string
		kind     reservation.Kind
		priority int32
	}
	// The unit is the pod "p", of priority 5.
	for name, c := range map[string]struct {
		rooms []room
		want  string
	}{
		"of two that starve alike, the later heeds the earlier": {[]room{{"a", reservation.Starvation, 5}, {"p", reservation.Starvation, 5}}, "a"},
		"and not the other way round":                           {[]room{{"p", reservation.Starvation, 5}, {"a", reservation.Starvation, 5}}, ""},
		"not a room that it outranks":                           {[]room{{"b", reservation.Nomination, 3}}, ""},
		"unless that blocks the owner of one that it heeds":     {[]room{{"b", reservation.Nomination, 3}, {"a", reservation.Binding, 2}}, "a b"},
		"but not one that this owner outranks too":              {[]room{{"b", reservation.Nomination, 1}, {"a", reservation.Binding, 2}}, "a"},
		"and not for another scheduler's sake":                  {[]room{{"b", reservation.Nomination, 3}, {"a", reservation.ForeignBinding, 2}}, "a"},
		"nor cards on a node that shares none":                  {[]room{{"a", reservation.ForeignAssignment, 9}}, ""},
		"and never its own":                                     {[]room{{"p", reservation.Nomination, 5}, {"a", reservation.Binding, 2}}, "a"},
		"a starving unit of a higher priority":                  {[]room{{"a", reservation.Starvation, 9}}, "a"},
		"unless room was promised to it there before":           {[]room{{"p", reservation.Nomination, 5}, {"a", reservation.Starvation, 9}}, ""},
		"and not only afterwards":                               {[]room{{"a", reservation.Starvation, 9}, {"p", reservation.Nomination, 5}}, "a"},
		"the same holds for an owner that it heeds":             {[]room{{"a", reservation.Binding, 2}, {"b", reservation.Starvation, 3}}, "a"},
		"and so does the order":                                 {[]room{{"b", reservation.Starvation, 3}, {"a", reservation.Binding, 2}}, "a b"},
	} {
		r := newRig()
		p := r.pod("p", ct.Priority(5))
		for _, room := range c.rooms {
			owner := p
			if room.name != "p" {
				owner = r.pod(room.name, ct.Priority(room.priority))
			}
			r.hold(room.kind, owner)
		}
		ct.Expect(t, name, r.heeded(alone(p)), c.want)
	}
}

func TestTheClosureOfHeededRoomsFollowsAChain(t *testing.T) {
	r := newRig()
	r.hold(reservation.Starvation, r.pod("unrelated", ct.Priority(1)))
	r.hold(reservation.Nomination, r.pod("third", ct.InQueue("x"), ct.Priority(4)))
	r.hold(reservation.Nomination, r.pod("first", ct.InQueue("y"), ct.Priority(9)))
	r.hold(reservation.ForeignNomination, r.pod("fourth", ct.Priority(4)))
	// "first" is in another queue than the unit, and must heed "third" for the same reason. Only "third" does not outrank "fourth".
	ct.Expect(t, "heeded", r.heeded(alone(r.pod("p", ct.InQueue("x"), ct.Priority(5)))), "first fourth third")
}

func TestAGangOwnsItsMembersRoomsAndAMemberAloneOnlyItsOwn(t *testing.T) {
	r := newRig()
	a, b := r.pod("a", ct.Member("g")), r.pod("b", ct.Member("g"))
	r.hold(reservation.Nomination, a)
	r.hold(reservation.Nomination, b)
	r.holdAmounts(a.Gang, "n")
	whole := alone(a)
	whole.Members, whole.Gang = append(whole.Members, b), a.Gang
	ct.Expect(t, "the gang", fmt.Sprintf("%d %q", len(r.OfUnit(whole)), r.heeded(whole)), `3 ""`)
	ct.Expect(t, "a member", fmt.Sprintf("%d %q", len(r.OfUnit(alone(a))), r.heeded(alone(a))), `2 "b"`)
	ct.Expect(t, "a stranger", r.heeded(alone(r.pod("c"))), "a amounts b")
}

func TestStarvationReservationsAreLimitedAndRemovalLeavesNothing(t *testing.T) {
	r := newRig()
	take := func(namespace, queue string) (taken int) {
		for ; ; taken++ {
			p := r.pod(fmt.Sprint(namespace, taken), ct.In(namespace), func(pod *v1.Pod) { pod.Labels = map[string]string{v1alpha1.QueueLabel: queue} })
			if !r.MayStarve(alone(p)) {
				return taken
			}
			r.hold(reservation.Starvation, p)
		}
	}
	ct.Expect(t, "a namespace takes", take("a", "own"), reservation.MaxStarvingPerTenant)
	ct.Expect(t, "another of its queue takes", take("b", "own"), 0)
	ct.Expect(t, "two of the default queue take", take("c", "default")+take("d", "default"), 2*reservation.MaxStarvingPerTenant)
	for i := range reservation.MaxStarving - 3*reservation.MaxStarvingPerTenant {
		ct.Expect(t, "a newcomer takes", take(fmt.Sprint("new-", i), "default"), 1)
	}
	ct.Expect(t, "one more takes", take("last", "default"), 0)
	for _, held := range r.All() {
		r.Remove(held)
		left, _ := r.OfPod(held.Owner.Pod)
		ct.Expect(t, "still held", held.Active() || left != nil, false)
	}
	ct.Expect(t, "left", fmt.Sprint(r.HasStarving(), r.HasRecorded(), len(r.All()), len(r.node.Nominees)), "false false 0 0")
	ct.Expect(t, "ended", r.StarvationsEnded(), reservation.MaxStarving)
}

func TestMinResourcesShrinkFirstWhereAMemberWent(t *testing.T) {
	r := newRig()
	held := r.holdAmounts(r.pod("a", ct.Member("g")).Gang, "n", "second", "last")
	r.Shrink(held, cpus(3), "n")
	rooms := ct.Names(held.Rooms, func(room *reservation.Room) string {
		return fmt.Sprint(room.Node, "=", room.Slot().Nominees[0].Request.CPU)
	})
	ct.Expect(t, "rooms", rooms, "last=1000 second=2000")
	ct.Expect(t, "nominees left on the node", len(r.node.Nominees), 0)
}

func TestEndedGivesEachReservationAtItsTime(t *testing.T) {
	r := newRig()
	r.hold(reservation.ForeignNomination, r.pod("endless"))
	first, second := r.hold(reservation.Nomination, r.pod("first")), r.hold(reservation.Nomination, r.pod("second"))
	r.SetEnd(second, ct.Start.Add(time.Second))
	r.SetEnd(second, ct.Start.Add(time.Hour))
	r.SetEnd(first, ct.Start.Add(time.Minute))
	var got []string
	for now := r.NextEnd(); !now.IsZero(); now = r.NextEnd() {
		for _, held := range r.Ended(now) {
			got = append(got, fmt.Sprint(held.Owner, " ", now.Sub(ct.Start)))
			r.Remove(held)
		}
	}
	ct.Expect(t, "ends", fmt.Sprint(got), "[pod team/first 1m0s pod team/second 1h0m0s]")
}

func TestARecordGivesItsReservationBackWhileItsPodsWait(t *testing.T) {
	r := newRig()
	r.workloads.SetGroup(ct.Key("g"), ct.Group("g", 2))
	a, b := r.pod("a", ct.Member("g")), r.pod("b", ct.Member("g"))
	held := &reservation.Reservation{
		Kind: reservation.Starvation, Owner: reservation.OwnerOfGang(a.Gang), Since: ct.Start, Ends: ct.Start.Add(time.Hour),
		Rooms: []*reservation.Room{{Node: "n", Amounts: cpus(3)}, {Node: "n", Pod: b}, {Node: "n", Pod: a}},
	}
	r.Add(held)
	record := held.Record("stencil")
	rooms := record.Spec.Rooms
	ct.Expect(t, "rooms", fmt.Sprint(rooms[0].Pods, rooms[0].Resources.Cpu(), rooms[1].Pods, rooms[1].Resources.Cpu()), "[a b] 2 [] 3")
	ct.Expect(t, "another instance has another name", held.Owner.RecordName("other") != record.Name, true)
	r.Remove(held)

	restored := reservation.FromRecord(record, held.Owner)
	r.Add(restored)
	if again := restored.Record("stencil"); !equality.Semantic.DeepEqual(again, record) {
		t.Errorf("restored %+v from %+v", again, record)
	}
	r.workloads.SetState(b, workload.Bound, nil)
	ct.Expect(t, "with a pod that is bound", reservation.FromRecord(record, held.Owner), nil)
}

func TestAPlaceholderAsksForSlicesOfGPUsOneByOneUpToABound(t *testing.T) {
	request := cluster.RequestOf(reservation.Placeholder(resources.AmountsOf(ct.List("cpu=2 nvidia.com/gpu=3 nvidia.com/gpumem=3000"))))
	ct.Expect(t, "demand", request.Demand.String(), "cpu:2,nvidia.com/gpu:3,nvidia.com/gpumem:3k,pods:1")
	vast := reservation.Placeholder(resources.AmountsOf(ct.List("nvidia.com/gpu=1T nvidia.com/gpumem=1P")))
	ct.Expect(t, "bounded", len(vast.Spec.Containers) <= 1025, true)
	ct.Expect(t, "cards of one container", request.GPUs.Containers[1].Cards, 1)
}

// coverOf returns that of a unit which is within its queue's guarantee, or is not.
func coverOf(queue string, guaranteed bool) quota.Cover {
	if !guaranteed {
		return quota.Cover{}
	}
	accounts := quota.NewTree(clock.RealClock{}, 0)
	accounts.SetQueue(queue, &queuetree.Queue{Name: queue})
	return accounts.Queue(queue).Whole()
}
