package placement

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// deviceSearchOnLoop is how long the search for one node's devices may hold the loop. A longer one starts again off it.
const deviceSearchOnLoop = 10 * time.Millisecond

// memberClaims is how a member's volumes and devices stand.
type memberClaims struct {
	// claims is nil for a pod without any. Its attachments were looked up in attachEpoch.
	claims      *upstream.Claims
	attachEpoch int
	// slowDevices is set once a search has had to leave the loop.
	slowDevices bool
	// holders are the pods whose devices count as free, because they will end.
	holders sets.Set[types.UID]

	// unwritten are the claims that the member has reserved, and shared those of earlier members that it is judged without.
	unwritten, shared upstream.Unwritten
	// beside is the node of the member that makes a shared volume, if only one node can mount that.
	beside *cluster.Node
}

// beginClaims looks up a member's claims. One that an earlier member is to make
// is left out, since upstream's plugins would refuse the pod until it exists.
func (s *Search) beginClaims(m *member) (refusal *fwk.Status) {
	pod := m.pod.Object
	m.unwritten, m.shared, m.beside = upstream.Unwritten{}, upstream.Unwritten{}, nil
	for i := 0; s.sharesClaims && i < len(s.placed); i++ {
		earlier := s.placed[i].unwritten
		if earlier.Empty() {
			continue
		}
		pod = m.shared.AddShared(earlier, pod)
		if m.beside == nil && m.shared.ForOneNode() {
			m.beside = s.tx.Assignments[i].Node
		}
	}
	if m.holders = nil; s.approach.Ends == nil {
		m.claims, refusal = s.State.Plugins.BeginClaims(s.ctx, pod)
	} else {
		m.claims, m.holders, refusal = s.State.Plugins.BeginClaimsOnceEnded(s.ctx, pod, s.approach.Ends)
	}
	m.attachEpoch = s.epoch
	s.Spend(workPerClaims)
	s.rankAgain()
	s.view.DeviceGPUs = s.State.Devices.GPUsIn(m.least)
	for kind, q := range [...]*upstream.Inquiry{ranking.Volumes: m.claims.Volumes, ranking.Devices: m.claims.Devices} {
		if q != nil {
			s.view.Supply[kind] = q.Table
		}
	}
	return refusal
}

func (s *Search) reserveClaims(m *member, n *cluster.Node) error {
	if status := m.claims.Reserve(s.ctx, n); status != nil {
		return status.AsError()
	}
	if len(s.members) > 1 {
		m.unwritten = m.claims.Unwritten(s.ctx, n.Object)
	}
	return nil
}

// toProvision returns the placed members whose claims others share, which have not been judged in full. Without any,
// it returns those that have to wait for a driver: if that failed, the rest of the gang would run without them.
func (s *Search) toProvision() (members []int) {
	if len(s.placed) < 2 {
		return nil
	}
	var slow []int
	for i, m := range s.placed {
		if s.sharesClaims && s.isShared(m) {
			members = append(members, i)
		} else if m.unwritten.AwaitsDriver() {
			slow = append(slow, i)
		}
	}
	if members == nil {
		return slow
	}
	return members
}

// isShared reports whether another placed member was judged without one of this member's claims.
func (s *Search) isShared(m *member) bool {
	return !m.unwritten.Empty() && slices.ContainsFunc(s.placed, func(other *member) bool { return m.unwritten.Overlaps(other.shared) })
}

// claimsRefusal is the part that no pod's coming or going changes.
func (s *Search) claimsRefusal(m *member, n *cluster.Node) *fwk.Status {
	switch {
	case !m.shared.Reach(n.Object):
		return outOfReach
	case s.heedsForecasts && !m.shared.LikelyReach(n.Object):
		s.refusedByForecast = true
		return outOfReach
	case m.claims.Devices != nil && s.takesReservedDevices(m, n):
		return devicesReserved
	default:
		return nil
	}
}

// holdersFilter refuses a node until the pods have gone whose devices were counted as free.
type holdersFilter struct {
	holders sets.Set[types.UID]
	present int
}

func newHoldersFilter(holders sets.Set[types.UID], n *cluster.Node) *holdersFilter {
	f := &holdersFilter{holders: holders}
	for _, p := range n.Pods {
		f.Add(p)
	}
	return f
}

func (f *holdersFilter) Remove(p *cluster.Pod) { f.present -= rank(f.holders.Has(p.Object.UID)) }
func (f *holdersFilter) Add(p *cluster.Pod)    { f.present += rank(f.holders.Has(p.Object.UID)) }

func (f *holdersFilter) Refusal() *fwk.Status {
	if f.present > 0 {
		return devicesHeld
	}
	return nil
}

// searchDevices finds a node's answer on a member's devices, and reports whether it had to. It may pause.
func (s *Search) searchDevices(m *member, n *cluster.Node) bool {
	if m.claims == nil || m.claims.Devices == nil {
		return false
	}
	_, known := m.claims.Devices.Refusal(n)
	if !known {
		s.ask(m, m.claims.Devices, n)
	}
	return !known
}

// secureOffers asks again wherever a node's answer was given for another pod, or no longer stands. It may pause.
func (s *Search) secureOffers(m *member, n *cluster.Node) {
	// The search for devices goes first, since the volumes may change while it pauses.
	for _, q := range []*upstream.Inquiry{m.claims.Devices, m.claims.Volumes} {
		if q == nil || !n.Exists() {
			continue
		}
		if o := q.Offer(n); o == nil || !o.Stands() {
			s.ask(m, q, n)
		}
	}
}

// hasOffers reports whether what a node has offered a member is still there.
func hasOffers(m *member, n *cluster.Node) bool {
	for q := range m.claims.Inquiries {
		if o := q.Offer(n); o == nil || !o.Stands() {
			return false
		}
	}
	return true
}

func (s *Search) ask(m *member, q *upstream.Inquiry, n *cluster.Node) *fwk.Status {
	s.asked++
	var gone []*v1.Pod
	if q == m.claims.Devices {
		gone = s.goneFrom(n)
	}
	o := q.Prepare(s.ctx, n, gone)
	if q == m.claims.Devices {
		s.Spend(workPerClaims)
		s.judgeDevices(m, o, n)
	} else {
		o.Judge(s.ctx, n.Info)
	}
	if o.Nowhere {
		m.refusal = o.Refusal
	}
	if o.Conclude() {
		s.rankAgain()
	}
	return o.Refusal
}

func (s *Search) judgeDevices(m *member, o *upstream.Offer, n *cluster.Node) {
	if !s.pace.CanOffload() {
		o.Judge(s.ctx, n.Info)
		return
	}
	if !m.slowDevices {
		ctx, cancel := context.WithTimeout(s.ctx, deviceSearchOnLoop)
		defer cancel()
		if o.Judge(ctx, n.Info); o.Refusal == nil || ctx.Err() == nil {
			return
		}
		m.slowDevices = true
	}
	info := n.Info.Snapshot()
	s.pause(func(ctx context.Context) { o.Judge(ctx, info) })
}

// volumeFilter judges a node with the nominees that the unit heeds and, if there
// are any, without them: a volume that it shares with one may never be attached otherwise.
func (s *Search) volumeFilter(m *member, n *cluster.Node) Filter {
	if m.attachEpoch != s.epoch && m.refusal == nil {
		m.attachEpoch, m.refusal = s.epoch, m.claims.RefreshAttachments(s.ctx)
	}
	if m.refusal != nil {
		return fixed{m.refusal}
	}
	withNominees := attachTrial{s.ctx, m.claims.TryAttaching(n.Info)}
	filters := allOf{withNominees, deferred(func() *fwk.Status { return s.volumeRefusal(m, n) })}
	nominees := s.view.Claimant.Heeds(nil, n)
	if len(nominees) == 0 {
		return filters
	}
	for _, p := range nominees {
		withNominees.Add(p)
	}
	return append(filters, attachTrial{s.ctx, m.claims.TryAttaching(n.Info)})
}

func (s *Search) volumeRefusal(m *member, n *cluster.Node) *fwk.Status {
	q := m.claims.Volumes
	if q == nil {
		return nil
	}
	if refusal, known := q.Refusal(n); known {
		return refusal
	}
	return s.ask(m, q, n)
}

type attachTrial struct {
	ctx   context.Context //nolint:containedctx // A trial ends within the call that began it.
	trial *upstream.AttachTrial
}

func (t attachTrial) Remove(p *cluster.Pod) { t.trial.Remove(t.ctx, p) }
func (t attachTrial) Add(p *cluster.Pod)    { t.trial.Add(t.ctx, p) }
func (t attachTrial) Refusal() *fwk.Status  { return t.trial.Filter(t.ctx) }
