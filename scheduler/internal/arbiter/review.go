package arbiter

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

const (
	// bookingTime is how long an allowed Binding holds its room. The review comes before the write, which may fail.
	bookingTime = 15 * time.Second
	// cacheLag is how late another scheduler may be to see a bind.
	cacheLag = 5 * time.Second
	// patience bounds how long a pod is kept from room that its scheduler sees as free. That
	// scheduler picks the same node again and again, and tells no autoscaler meanwhile.
	patience = 30 * time.Second
	// daemonPatience is for a DaemonSet's pod, which has no other node.
	daemonPatience = 2 * time.Second
)

// Request is another scheduler's Binding.
type Request struct {
	Pod  types.UID
	Node string
	// DryRun changes nothing. Neither does a Tentative request that is refused, which will be made again.
	DryRun, Tentative bool
}

// Verdict is the answer to a Request. The zero Verdict allows it.
type Verdict struct {
	Refusal string
	// Unknown is set if the pod has not been seen. It is allowed.
	Unknown bool
	// Overdue are placed pods that have waited too long for their own Binding, and have to give their room up.
	Overdue []types.UID
}

// Review books the room for a Binding, or refuses it. The state must be settled.
func (a *Arbiter) Review(ctx context.Context, req Request, now time.Time) (v Verdict) {
	p, n := a.state.Pod(req.Pod), a.state.Cluster.Node(req.Node)
	if p == nil {
		return Verdict{Unknown: true}
	}
	r := a.rivals[&p.Pod]
	if r == nil {
		return v
	}
	var forPreemptor bool
	if n != nil {
		v, forPreemptor = a.judge(ctx, r, n, now)
	}
	switch {
	case req.DryRun || req.Tentative && v.Refusal != "":
		v.Overdue = nil
	case v.Refusal != "":
		r.triedAfter = now
		if forPreemptor && r.keptOutSince.IsZero() {
			r.keptOutSince = now
		}
	default:
		r.reviewed = true
		a.swapTurns(ctx, r, req.Node)
		a.withdrawOffers(r, req.Node)
		a.state.Hold(reservation.ForeignBinding, &p.Pod, &reservation.Room{Node: req.Node, Pod: &p.Pod}, now.Add(bookingTime))
	}
	return v
}

// judge refuses only for what the pod's scheduler may not know of. If a pod does not fit
// beside what it does know, our cache is behind, or that scheduler overcommits on purpose.
func (a *Arbiter) judge(ctx context.Context, r *rival, n *cluster.Node, now time.Time) (v Verdict, forPreemptor bool) {
	var unseen bool
	var overdue []*cluster.Pod
	for _, placed := range n.Pods {
		switch p := a.state.PodOf(placed); {
		case p.Scheduler != workload.ThisInstance:
		case p.Assumed() && now.Sub(p.PlacedSince()) > r.patience():
			overdue = append(overdue, placed)
		case p.Assumed() || p.PlacedSince().After(r.triedAfter.Add(-cacheLag)):
			unseen = true
		}
	}
	preemptor := slices.IndexFunc(n.Nominees, func(p *cluster.Pod) bool { return r.heeds(a.state.Reservations.Of(p), now) })
	if !unseen && overdue == nil && preemptor < 0 {
		return v, false
	}

	c, leave := a.state.Visit(ctx, r.Object)
	defer leave()
	usage := a.usageOn(n, r.isOthersBooking)
	for _, placed := range overdue {
		if !c.Fit.On(usage) {
			usage.Remove(placed.Request)
			v.Overdue = append(v.Overdue, placed.Object.UID)
		}
	}
	if !c.Fit.On(usage) {
		if unseen {
			return Verdict{Refusal: fmt.Sprintf("scheduler %s has just given the room on node %s to another pod", a.state.Name, n.Name)}, false
		}
		return v, false
	}
	for _, nominee := range n.Nominees {
		if r.heeds(a.state.Reservations.Of(nominee), now) {
			usage.AddNominee(nominee.Request)
		}
	}
	if !c.Fit.On(usage) {
		return Verdict{Refusal: fmt.Sprintf("scheduler %s has promised the room on node %s to a pod of at least this priority", a.state.Name, n.Name)}, true
	}
	return v, false
}

func (r *rival) isOthersBooking(held *reservation.Reservation) bool {
	return held.Kind == reservation.ForeignBinding && held.Rooms[0].Pod != nil && held.Owner.Pod != &r.Pod.Pod
}

// heeds reports whether the pod has to keep out of room that is promised to one of ours.
// Room that is only draining may take hours to come, and keeps no other scheduler out.
func (r *rival) heeds(held *reservation.Reservation, now time.Time) bool {
	return (held.Kind.Nominates() || held.Kind == reservation.Destination) && held.Owner.Pod.OwnPriority() >= r.OwnPriority() && !r.isDaemon() &&
		(r.keptOutSince.IsZero() || now.Sub(r.keptOutSince) < patience)
}

func (r *rival) patience() time.Duration {
	if r.isDaemon() {
		return daemonPatience
	}
	return patience
}

func (r *rival) isDaemon() bool {
	owner := metav1.GetControllerOfNoCopy(r.Object)
	return owner != nil && owner.Kind == "DaemonSet"
}
