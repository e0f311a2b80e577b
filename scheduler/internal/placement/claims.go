package placement

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// deviceSearchOnLoop is how long the search for one node's devices may hold the loop. A longer one starts again off it.
const deviceSearchOnLoop = 10 * time.Millisecond

// memberClaims is how a member's volumes and devices stand.
type memberClaims struct {
	// claims is nil for a pod without any. Its volumes were looked up in volumesEpoch.
	claims       *upstream.Claims
	volumesEpoch int
	// devices has the verdict of each node that has been searched since the try at the member began.
	devices map[*cluster.Node]*fwk.Status
	// noDevices has the refusals that were given while no other member held any. They stand for the whole attempt.
	noDevices map[*cluster.Node]*fwk.Status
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
	m.devices, m.unwritten, m.shared, m.beside = map[*cluster.Node]*fwk.Status{}, upstream.Unwritten{}, upstream.Unwritten{}, nil
	for i, earlier := range s.placed {
		if earlier.unwritten.Empty() {
			continue
		}
		pod = m.shared.AddShared(earlier.unwritten, pod)
		if m.beside == nil && m.shared.ForOneNode() {
			m.beside = s.tx.Assignments[i].Node
		}
	}
	if m.holders = nil; s.approach.Ends == nil {
		m.claims, refusal = s.State.Plugins.BeginClaims(s.ctx, pod)
	} else {
		m.claims, m.holders, refusal = s.State.Plugins.BeginClaimsOnceEnded(s.ctx, pod, s.approach.Ends)
	}
	m.volumesEpoch = s.epoch
	s.Spend(workPerClaims)
	return refusal
}

func (s *Search) reserveClaims(m *member, n *cluster.Node) error {
	if status := m.claims.Reserve(s.ctx, n.Name); status != nil {
		return status.AsError()
	}
	if s.sharesClaims {
		m.unwritten = m.claims.Unwritten(s.ctx, n.Object)
	}
	return nil
}

// isShared reports whether another placed member was judged without one of this member's claims.
func (s *Search) isShared(m *member) bool {
	return !m.unwritten.Empty() && slices.ContainsFunc(s.placed, func(other *member) bool { return m.unwritten.Overlaps(other.shared) })
}

// claimsRefusal is the part that no pod's coming or going changes. Devices that have not been searched for count as found.
func (s *Search) claimsRefusal(m *member, n *cluster.Node) *fwk.Status {
	switch {
	case !m.shared.Reach(n.Object):
		return outOfReach
	case s.heedsForecasts && !m.shared.LikelyReach(n.Object):
		s.refusedByForecast = true
		return outOfReach
	case m.claims.HasDevices() && slices.ContainsFunc(s.view.Claimant.Heeds(nil, n), s.starvesForDevices):
		return devicesReserved
	default:
		return cmp.Or(m.noDevices[n], m.devices[n])
	}
}

// starvesForDevices reports whether a nominee keeps all of its node's devices. Which of them it will get is not known until they are free.
func (s *Search) starvesForDevices(nominee *cluster.Pod) bool {
	backed := func(want resources.Scalar) bool {
		return nominee.Node.Usage.Scalar(want.Name).Allocatable == 0 && s.State.Plugins.BackedByDevices(want.Name.Value())
	}
	return s.State.Reservations.Of(nominee).Kind == reservation.Starvation &&
		(len(nominee.Object.Spec.ResourceClaims) > 0 || slices.ContainsFunc(nominee.Request.Scalars, backed))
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

// searchDevices finds a node's verdict on a member's devices, and reports whether it had to.
func (s *Search) searchDevices(m *member, n *cluster.Node) bool {
	if m.claims == nil || !m.claims.HasDevices() {
		return false
	}
	if _, searched := m.devices[n]; searched {
		return false
	}
	if m.noDevices[n] != nil {
		m.claims.RefusedBy.Insert(m.noDevices[n].Plugin())
		return false
	}
	s.Spend(workPerClaims)
	alone := len(s.placed) == 0
	status := s.filterDevices(m, n)
	m.devices[n] = status
	if alone && status.IsRejected() {
		if m.noDevices == nil {
			m.noDevices = map[*cluster.Node]*fwk.Status{}
		}
		m.noDevices[n] = status
	}
	return true
}

func (s *Search) filterDevices(m *member, n *cluster.Node) (status *fwk.Status) {
	if !s.pace.CanOffload() {
		return m.claims.FilterDevices(s.ctx, n.Info)
	}
	if !m.slowDevices {
		ctx, cancel := context.WithTimeout(s.ctx, deviceSearchOnLoop)
		defer cancel()
		status = m.claims.FilterDevices(ctx, n.Info)
		if status == nil || ctx.Err() == nil {
			return status
		}
		m.slowDevices = true
	}
	claims, info := m.claims, n.Info.Snapshot()
	s.pause(func(ctx context.Context) { status = claims.FilterDevices(ctx, info) })
	return status
}

// volumeFilter judges a node with the nominees that the unit heeds and, if there
// are any, without them: a volume that it shares with one may never be attached otherwise.
func (s *Search) volumeFilter(m *member, n *cluster.Node) Filter {
	if m.volumesEpoch != s.epoch {
		m.volumesEpoch, m.refusal = s.epoch, m.claims.RefreshVolumes(s.ctx)
	}
	if m.refusal != nil {
		return fixed{m.refusal}
	}
	withNominees := volumeTrial{s.ctx, m.claims.TryVolumes(n.Info)}
	nominees := s.view.Claimant.Heeds(nil, n)
	if len(nominees) == 0 {
		return withNominees
	}
	for _, p := range nominees {
		withNominees.Add(p)
	}
	return allOf{withNominees, volumeTrial{s.ctx, m.claims.TryVolumes(n.Info)}}
}

type volumeTrial struct {
	ctx   context.Context //nolint:containedctx // A trial ends within the call that began it.
	trial *upstream.VolumeTrial
}

func (t volumeTrial) Remove(p *cluster.Pod) { t.trial.Remove(t.ctx, p) }
func (t volumeTrial) Add(p *cluster.Pod)    { t.trial.Add(t.ctx, p) }
func (t volumeTrial) Refusal() *fwk.Status  { return t.trial.Filter(t.ctx) }
