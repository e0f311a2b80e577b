package publish_test

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/internal/gang"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	ct "github.com/stencil-scheduler/stencil/scheduler/internal/coretest"
	"github.com/stencil-scheduler/stencil/scheduler/internal/publish"
)

type rig struct {
	*ct.World
	publisher *publish.Publisher
	store     *verdict.Store
	// updates counts what the store's watchers have heard.
	updates int
}

func newRig(t *testing.T) *rig {
	r := &rig{World: ct.New(t, ct.Nodes(1, "cpu=4")), store: verdict.NewStore()}
	r.publisher = publish.New(r.State, r.store)
	r.store.WatchGangs(t.Context(), func(gang.Key) { r.updates++ })
	r.store.WatchQueues(t.Context(), func(name string) {
		if name == "q" {
			r.updates++
		}
	})
	return r
}

// step applies objects, and publishes what is due.
func (r *rig) step(objects ...any) {
	r.Apply(objects...)
	r.publisher.Apply(r.Settle())
	r.publisher.Flush(r.Now())
}

func (r *rig) gangStands() string {
	v, _ := r.store.Gang(ct.Key("g"))
	return fmt.Sprint(v.Phase, "/", v.Reason)
}

func TestAGangsPhaseFollowsItsMembers(t *testing.T) {
	for last, want := range map[v1.PodPhase]string{v1.PodSucceeded: "Succeeded/Scheduled", v1.PodFailed: "Failed/Scheduled"} {
		r := newRig(t)
		r.step(ct.Group("g", 2), ct.Members("g", 1, "", ct.On("n0")))
		ct.Expect(t, "with one of two", r.gangStands(), "Pending/GangIncomplete")
		r.step(ct.Pod("g-1", "", ct.Member("g")))
		g := r.Pod("g-1").Gang
		r.publisher.Refused(g, "QueueFull", "")
		ct.Expect(t, "after a refusal", r.gangStands(), "Pending/QueueFull")
		r.step(ct.Members("g", 2, "", ct.On("n0")))
		ct.Expect(t, "once bound", r.gangStands(), "Pending/GangStarting")
		r.step(ct.Members("g", 2, "", ct.On("n0"), ct.Phase(v1.PodRunning)))
		r.step(ct.Members("g", 1, "", ct.On("n0"), ct.Phase(v1.PodSucceeded)))
		r.publisher.Refused(g, "QueueFull", "")
		ct.Expect(t, "once started, whatever follows", r.gangStands(), "Running/Scheduled")
		r.Edit("g-1", ct.Phase(last))
		r.step()
		r.Delete("g-0")
		r.step()
		ct.Expect(t, "once over, also with a member deleted", r.gangStands(), want)
		ct.Expect(t, "updates", r.updates, 5)
		r.Delete("g-1")
		r.step()
		ct.Expect(t, "without members", r.gangStands(), "/")
	}
}

func TestAGangThatFallsBelowItsMinimumSaysSo(t *testing.T) {
	r := newRig(t)
	running := ct.Members("g", 2, "", ct.On("n0"), ct.Phase(v1.PodRunning))
	r.step(ct.Group("g", 2), running)
	r.Delete("g-1")
	r.step()
	v, _ := r.store.Gang(ct.Key("g"))
	ct.Expect(t, "with one of two", v, verdict.Gang{Phase: "Running", Reason: "BelowMinimum", Message: "the gang runs with 1 of the 2 pods that it needs"})
	r.step(running)
	ct.Expect(t, "with both again", r.gangStands(), "Running/Scheduled")
}

func TestAQueueIsPublishedAtAPaceAndOnlyIfItDiffers(t *testing.T) {
	r := newRig(t)
	stands := func() string {
		v, known := r.store.Queue("q")
		return fmt.Sprint(known, v.Allocated.Cpu(), r.updates)
	}
	r.step(ct.Queue("q", "", ""))
	r.step(ct.Pod("a", "cpu=1", ct.InQueue("q"), ct.On("n0")))
	r.step(ct.Pod("b", "cpu=1", ct.InQueue("q"), ct.On("n0")))
	ct.Expect(t, "at first", stands(), "true 0 1")
	r.Elapsed = r.publisher.Deadline().Sub(ct.Start)
	r.step()
	ct.Expect(t, "at the deadline", stands(), "true 2 2")
	r.Elapsed += time.Minute
	r.step(ct.Pod("elsewhere", "cpu=1", ct.On("n0")))
	ct.Expect(t, "after a change in another queue", stands(), "true 2 2")
	ct.Expect(t, "deadline at rest", r.publisher.Deadline(), time.Time{})

	r.store.Clear()
	r.publisher.PublishAll(r.Now())
	ct.Expect(t, "in a new term", stands(), "true 2 3")
	r.DeleteQueue("q")
	r.step()
	ct.Expect(t, "once deleted", stands(), "false 0 4")
}

func TestTheStoreHasAnOwnersLatestReservation(t *testing.T) {
	r := newRig(t)
	r.step(ct.Pod("p", "cpu=1"))
	name := r.Starve("p", "first").Owner.RecordName("stencil")
	second := r.Starve("p", "second")
	r.step()
	ct.Expect(t, "node", r.store.Reservation(name).Spec.Rooms[0].Node, "second")
	r.Release(second)
	r.Elapsed += time.Minute
	r.step()
	ct.Expect(t, "after its end", r.store.Reservation(name), nil)
}

func TestWithoutAStoreNothingIsEverDue(t *testing.T) {
	w := ct.New(t)
	p := publish.New(w.State, nil)
	w.Apply(ct.Queue("q", "", ""), ct.Gang("g", 1, ""), ct.Pod("p", ""))
	w.Starve("p", "n0")
	p.Apply(w.Settle())
	p.Refused(w.Pod("g-0").Gang, "QueueFull", "")
	p.PublishAll(w.Now())
	ct.Expect(t, "deadline", p.Deadline(), time.Time{})
}
