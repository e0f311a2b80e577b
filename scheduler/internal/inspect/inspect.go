// Package inspect answers questions about a settled state, for the commands that
// explain it. It places nothing, but may change how later ties are broken.
package inspect

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/internal/verdict"
	"github.com/stencil-scheduler/stencil/scheduler/internal/placement"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Inspector reads the state of a Placer.
type Inspector struct {
	*placement.Placer
}

// Resolve returns a pod's queue and gang.
func (in Inspector) Resolve(uid types.UID) (r verdict.Resolution) {
	p := in.State.Pod(uid)
	if p == nil || p.Scheduler != workload.ThisInstance {
		return r
	}
	r.Queue, r.Priority = p.Queue(), p.Priority()
	if p.Gang != nil {
		r.Gang, r.OfEarlierRun = p.Gang.Key, p.Gang.OfEarlierRun(&p.Pod)
	}
	return r
}

// Fit judges every node for a pod, known or not, as its turn would.
func (in Inspector) Fit(ctx context.Context, pod *v1.Pod) verdict.Fit {
	fit := in.fit(ctx, pod, in.viewOf(pod))
	if p := in.State.Pod(pod.UID); p != nil && p.State == workload.Waiting {
		in.addPools(ctx, &fit, &p.Pod)
	}
	return fit
}

// addPools notes the nodes that a pod's queue keeps it off.
func (in Inspector) addPools(ctx context.Context, fit *verdict.Fit, p *workload.Pod) {
	s := in.Search(ctx, workload.UnitOf([]*workload.Pod{p}), time.Time{}, in.State.Clock.Now(), placement.Unhurried{})
	defer s.End()
	queue, credit := in.State.Quota.Queue(p.Queue()), s.Credit()
	for i := range fit.Nodes {
		v, n := &fit.Nodes[i], in.State.Cluster.Node(fit.Nodes[i].Object.Name)
		if notePool(v, s.PoolRefusal(n)); v.Pool == "" || !queue.Admits(n.ID) {
			continue
		}
		// The refusal is one for all pools, so that nodes can be counted by it. Here it is worth naming the pool.
		pooled := in.State.Quota.ChargeOn(n.ID, s.LeastDemand())[len(s.LeastDemand()):]
		if !queue.Allows(pooled, credit) {
			v.Pool = queue.WhyQueueIsFull(pooled, credit)
		}
	}
}

func notePool(v *verdict.Node, refusal *fwk.Status) {
	if v.Pool = refusal.Message(); len(v.Reasons) == 0 && refusal != nil {
		v.Reasons = refusal.Reasons()
	}
}

func (in Inspector) viewOf(pod *v1.Pod) ranking.View {
	priority := corev1helpers.PodPriority(pod)
	u := &workload.Unit{Members: []*workload.Pod{{Object: pod}}, Queue: v1alpha1.DefaultQueue, Standing: workload.Standing{Lowest: priority, OwnPriority: priority}}
	if p := in.State.Pod(pod.UID); p != nil {
		u.Members[0], u.Queue, u.Lowest, u.Critical = &p.Pod, p.Queue(), p.Priority(), p.Critical
		if !p.GoesAlone() {
			u.Gang = p.Gang
		}
	}
	return ranking.View{Scope: in.HomeOf(u.Members[0]), Claimant: in.State.Reservations.Claimant(u, time.Time{}, quota.Cover{})}
}

func (in Inspector) fit(ctx context.Context, pod *v1.Pod, view ranking.View) verdict.Fit {
	c, leave := in.State.Visit(ctx, pod)
	defer leave()
	var claims *upstream.Claims
	refusal := c.Refusal
	if refusal == nil && c.HasClaims {
		claims, refusal = in.State.Plugins.BeginClaims(ctx, pod)
	}
	if refusal != nil {
		return verdict.Fit{Pod: pod, Refusal: refusal.Message()}
	}
	r, _ := in.Rankings.For(ctx, c, view, in.State.Clock.Now(), func() bool { return false })
	fit := verdict.Fit{Pod: pod, Nodes: make([]verdict.Node, 0, in.State.Cluster.Size())}
	for n := range in.State.Cluster.Nodes() {
		v := r.Try(n).Verdict()
		if len(v.Reasons) == 0 && claims != nil {
			if status := claims.RefusalOn(ctx, n, view.Claimant); status != nil {
				v.Reasons = status.Reasons()
			}
		}
		for _, nominee := range view.Claimant.Heeds(nil, n) {
			if held := in.State.Reservations.Of(nominee); held.Kind.Recorded() {
				v.ReservedFor = held.Owner.String()
			}
		}
		fit.Nodes = append(fit.Nodes, v)
	}
	return fit
}

// unitOf returns that of a pod, or nil unless it is complete and could be tried.
func (in Inspector) unitOf(uid types.UID) *workload.Unit {
	p := in.State.Pod(uid)
	switch {
	case p == nil || !in.State.Quota.Queue(p.Queue()).Exists():
		return nil
	case p.GoesAlone() && p.Ready():
		return workload.UnitOf([]*workload.Pod{&p.Pod})
	case p.Gang == nil || p.Gang.Group == nil || p.Gang.Group.Invalid != "":
		return nil
	}
	members := slices.DeleteFunc(slices.Collect(p.Gang.Members()), func(p *workload.Pod) bool { return !p.Ready() })
	if len(members) == 0 {
		return nil
	}
	if u := workload.UnitOf(members); u.Need > 0 && u.Incomplete == "" {
		return u
	}
	return nil
}

// GangFit is Fit for the first member that finds no node while the others hold theirs.
// It reports false unless the pod's gang lacks nodes.
func (in Inspector) GangFit(ctx context.Context, member types.UID) (fit verdict.Fit, lacksNodes bool) {
	u := in.unitOf(member)
	if u == nil || u.Gang == nil {
		return fit, false
	}
	s := in.Search(ctx, u, time.Time{}, in.State.Clock.Now(), placement.Unhurried{})
	defer s.End()
	lacksNodes = s.AtClosest(func(c placement.Closest) {
		fit = in.fit(ctx, c.Refused.Object, c.View)
		fit.Fitted, fit.Needed = c.Placed, c.Needed
		for i := range fit.Nodes {
			notePool(&fit.Nodes[i], c.PoolRefusal(in.State.Cluster.Node(fit.Nodes[i].Object.Name)))
		}
	})
	return fit, lacksNodes
}

// Scores takes a pod off its node, and scores that node and all others that could take it.
func (in Inspector) Scores(ctx context.Context, uid types.UID) ([]verdict.Score, error) {
	p := in.State.Pod(uid)
	if p == nil || p.Placed == nil {
		return nil, errors.New("the pod holds no room")
	}
	tx := in.State.Begin()
	defer tx.Rollback(ctx)
	tx.Remove(p.Placed)
	pod := *p.Object
	pod.Spec.NodeName = ""
	view := ranking.View{Claimant: in.viewOf(&pod).Claimant}
	candidates := sets.New(p.Placed.Node.Name)
	for _, n := range in.fit(ctx, &pod, view).Nodes {
		if len(n.Reasons) == 0 {
			candidates.Insert(n.Object.Name)
		}
	}
	c, leave := in.State.Visit(ctx, &pod)
	defer leave()
	// The exemplar has no claims. Once they are bound, they give every node the same score.
	q := upstream.Question{Pod: c.Pod, Cluster: in.State.Cluster.Snapshot(view.Claimant), Selectors: in.State.Classes.Selectors(pod.Namespace), Replicas: c.Replicas}
	q.DeviceGPUs = in.State.Devices.GPUsIn(p.Demand)
	return in.State.Plugins.Scores(ctx, q, candidates)
}

// Queues returns how each queue stands that has an object, or has pods on nodes.
func (in Inspector) Queues() map[string]verdict.Queue {
	return maps.Collect(in.State.Quota.Verdicts(in.State.Offered()))
}

// Records returns the reservations of the recorded kinds, as their objects.
func (in Inspector) Records() (records []*v1alpha1.Reservation) {
	for _, r := range in.State.Reservations.All() {
		if r.Kind.Recorded() {
			records = append(records, r.Record(in.State.Name))
		}
	}
	return records
}
