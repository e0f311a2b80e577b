// Package placement finds nodes for a unit. It places the members one after
// another in a transaction, in each domain that could hold them. A ranking
// proposes each node, filters judge what a ranking cannot know, and upstream's
// plugins approve. A lone pod is a unit of one, and takes the same path.
package placement

import (
	"cmp"
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	fwk "k8s.io/kube-scheduler/framework"

	"github.com/stencil-scheduler/stencil/scheduler/internal/class"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/quota"
	"github.com/stencil-scheduler/stencil/scheduler/internal/ranking"
	"github.com/stencil-scheduler/stencil/scheduler/internal/reservation"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
	"github.com/stencil-scheduler/stencil/scheduler/internal/state"
	"github.com/stencil-scheduler/stencil/scheduler/internal/topology"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
	"github.com/stencil-scheduler/stencil/scheduler/internal/workload"
)

// Placer starts searches.
type Placer struct {
	State    *state.State
	Rankings *ranking.Cache
	Random   *rand.Rand
	// Auditor may be nil.
	Auditor Auditor

	// spare is a search that has ended. Most are for one pod, and a new one for each would double the garbage.
	spare *Search
	// lastClaimant saves a copy on the heap for each unit, since most are equal.
	lastClaimant cluster.Claimant
}

// Search is one attempt's look for a unit's nodes, by any number of approaches.
type Search struct {
	*Placer
	Unit *workload.Unit
	// Own are the reservations whose room the unit may use.
	Own []*reservation.Reservation
	// Claimant says which other reservations it has to heed.
	Claimant reservation.Claimant
	// Obstacles gathers what has been in the way.
	Obstacles Obstacles

	ctx                  context.Context //nolint:containedctx // A Search lasts for one call.
	pace                 Pace
	began, starvingSince time.Time
	// members include stand-ins for the deferred pods, and classes are theirs. leave gives back those of the stand-ins.
	members []*member
	classes []*class.Class
	leave   []func()
	// need is how many members have to be placed, and free how many of those may have any role.
	need, free int
	usable     headcount
	layout     *layout
	pooling
	// least is what any choice of members needs of the queue. sharedDevices is the part of it for claims that several name.
	least, sharedDevices resources.Demand
	sharesClaims         bool

	approach Approach
	// within is the domain for the next member, or nil for all nodes.
	within *topology.Domain
	view   ranking.View
	// membersFitted is set once the approach has placed all members, so that only minResources can be lacking.
	membersFitted, backtracking bool
	// heedsForecasts keeps members to where a new volume that they share is likely to be.
	heedsForecasts, refusedByForecast bool
	try

	// epoch rises whenever the cluster may have changed, pauses whenever other work
	// has had a turn, and losses whenever that has taken something from the try.
	epoch, pauses, losses     int
	tries, scans, steps, work int
	// asked counts the questions to the plugins for claims, and lessons the changes to the view. Each of those leaves ranked stale.
	asked, lessons int
	ranked         rankedClass
	stale          bool
	candidates     []*cluster.Pod // scratch

	// one is the memory that a unit of one needs.
	one struct {
		member          member
		members, placed [1]*member
		classes         [1]*class.Class
		plan            Plan
	}
}

// try is the transaction in hand.
type try struct {
	tx     *state.Transaction
	placed []*member
	// placedFreely counts those beyond what their roles need.
	placedFreely int
	// refused is the first member that found no node.
	refused *member
	// remainder is the room that has been found for minResources beyond the members.
	remainder []*reservation.Room
	// These are what the try would add to its accounts. They are kept only for one that reads them.
	queueChange, namespaceChange quota.Change
	// yielded are the removed pods whose devices count as free, by node. eased are those nodes, while they may take a member.
	yielded map[*cluster.Node][]*v1.Pod
	eased   []*cluster.Node
}

// Approach says what a search may suppose.
type Approach struct {
	// Without are placed pods that count as gone.
	Without []*cluster.Pod
	// Evictor, if set, may take more away.
	Evictor Evictor
	// Ends, if set, says which pods will end. Their devices count as free, and the Evictor has to take them.
	Ends func(types.UID) bool
	// Yields, if set, says which pods leave their devices to the unit if they are taken away.
	Yields func(*cluster.Pod) bool
	// Takes, if set, says which members may be placed.
	Takes func(*workload.Pod) bool
	// Pinned keeps each member to the node that is reserved for it.
	Pinned bool
	// IgnoreRecorded asks what would fit but for the reservations of a recorded kind.
	IgnoreRecorded bool
	// Guest lets the unit use the reserved room that it would leave in time.
	Guest reservation.Guest
	// Bounded counts all work toward WorkLimit.
	Bounded bool
	// Accept, if set, has the last word on a plan.
	Accept func(*Plan) bool
}

func (a *Approach) leavesOut(m *member) bool {
	return a.Pinned && m.reserved == nil || a.Takes != nil && !a.Takes(m.pod)
}

// Evictor takes pods out of a search's transaction, with Search.Remove.
type Evictor interface {
	// AppendCandidates appends the pods of a node that it might take.
	AppendCandidates([]*cluster.Pod, *cluster.Node) []*cluster.Pod
	// MakeRoom returns the node on which it has made room, or nil.
	MakeRoom(Want) *cluster.Node
	// MakeQuota reports whether it has made the unit's queue allow a demand.
	MakeQuota(resources.Demand) bool
	// Rank is higher for a candidate that it would rather leave.
	Rank(*cluster.Pod) int32
	// Price returns that of the pods that the try in hand has removed.
	Price() Price
}

// Price ranks sets of victims. An earlier element outweighs all later ones, and less is better.
type Price []int64

// Plan is a place for all that a unit needs. Its transaction is open: the caller
// must commit it or roll it back before anything else.
type Plan struct {
	*state.Transaction
	// Remainder is the room for minResources beyond the members.
	Remainder []*reservation.Room
	// Provision are the Assignments, by index, whose claims have to be made before any
	// member is bound. If there are any, the plan is only a forecast.
	Provision []int

	members []*member
}

// Path says how the nodes were judged for one of the Assignments. It holds until the next try.
func (p *Plan) Path(i int) decision.Path { return p.members[i].path }

// Search starts a search, which must be ended. starvingSince is zero unless the unit may reserve.
func (p *Placer) Search(ctx context.Context, u *workload.Unit, starvingSince, now time.Time, pace Pace) *Search {
	s := p.spare
	p.spare = nil
	if s == nil {
		s = &Search{}
	}
	change, pools, pooled := s.queueChange, s.view.Pools, s.pooled
	*s = Search{Placer: p, Unit: u, ctx: ctx, pace: pace, began: now, need: u.Need}
	s.queueChange, s.view.Pools, s.pooled = change[:0], pools, pooled
	s.members, s.placed, s.classes = s.one.members[:0], s.one.placed[:0], s.one.classes[:0]
	for i, pod := range u.Members {
		m := &s.one.member
		if i > 0 {
			m = &member{}
		}
		m.pod, m.class, s.members = pod, pod.Class, append(s.members, m)
	}
	for _, set := range u.Sets {
		p.State.Classes.Refresh(set.Class)
		s.classes = append(s.classes, set.Class)
	}
	s.addStandIns()
	s.findRoles()
	s.usable = usableAmong(s.members)
	s.layout = s.newLayout()
	s.findQueue()
	s.findDemands()
	s.sharesClaims = len(u.Members) > 1 && upstream.ShareAClaim(s.objectsWithClaims)
	s.starvingSince = starvingSince
	s.Refresh()
	return s
}

func (s *Search) objectsWithClaims(yield func(*v1.Pod) bool) {
	for _, m := range s.members {
		if m.class.HasClaims && !yield(m.pod.Object) {
			return
		}
	}
}

// Refresh reads the unit's reservations, which the caller may have changed.
func (s *Search) Refresh() {
	book := s.State.Reservations
	s.Own = book.OfUnit(s.Unit)
	var guaranteed quota.Cover
	if !book.Empty() {
		guaranteed = s.Guaranteed()
	}
	s.Claimant = book.Claimant(s.Unit, s.starvingSince, guaranteed)
	if len(s.Own) == 0 {
		return
	}
	for _, m := range s.members {
		if _, room := book.OfPod(m.pod); room != nil {
			m.reserved = room.Slot()
		}
	}
	if whole := s.Own[0]; whole.Owner.Pod == nil {
		s.findSeats(whole)
	}
	// Members that have a node reserved go first, so that no other takes it.
	slices.SortStableFunc(s.members, func(a, b *member) int { return cmp.Compare(rank(a.reserved == nil), rank(b.reserved == nil)) })
}

// ReservedNodesResolvable reports whether evictions could lift whatever keeps each member off its reserved node.
func (s *Search) ReservedNodesResolvable() bool {
	var a Approach
	if slices.ContainsFunc(s.Own, func(r *reservation.Reservation) bool { return r.KeepsDevices }) {
		a.Yields = func(*cluster.Pod) bool { return true }
	}
	s.setApproach(a)
	s.open(s.layout.top())
	defer s.Close()
	return !slices.ContainsFunc(s.members, func(m *member) bool {
		if m.reserved == nil {
			return false
		}
		s.begin(m)
		if m.refusal != nil {
			return true
		}
		if m.reserved.Exists() {
			s.searchDevices(m, m.reserved)
		}
		status := s.trial(m, m.reserved).Refusal()
		// A trial judges the volumes last, since they are dear. kube-scheduler hears their refusal before that of spread or affinity.
		if m.claims != nil && m.reserved.Exists() && s.ranking(m.class).Try(m.reserved).HasRoom() {
			status = cmp.Or(s.volumeFilter(m, m.reserved).Refusal(), status)
		}
		return status != nil && status.Code() != fwk.Unschedulable
	})
}

func rank(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Close undoes whatever is still open, also if the search was abandoned or has panicked.
func (s *Search) Close() {
	if s.tx != nil {
		s.tx.Rollback(s.ctx)
	}
}

// End is Close for good. The search must not be used afterwards.
func (s *Search) End() {
	s.Close()
	for _, leave := range s.leave {
		leave()
	}
	s.spare = s
}

// Find returns a plan, or nil.
func (s *Search) Find(a Approach) *Plan {
	s.setApproach(a)
	if a.Evictor == nil && len(a.Without) == 0 && !s.limitsAllowUnit() {
		return nil
	}
	s.heedsForecasts, s.refusedByForecast = true, false
	plan := s.find()
	s.heedsForecasts = false
	if plan == nil && s.refusedByForecast { // A driver may make a volume that reaches further.
		plan = s.find()
	}
	if plan != nil && !s.leavesHeldQuota() {
		s.Close()
		return nil
	}
	return plan
}

func (s *Search) find() *Plan {
	if s.Requirement() != nil {
		return s.findInLayout()
	}
	lack := s.lackOfRoom()
	if s.noteLack(lack); lack.RuledOut() {
		return nil
	}
	// Nobody is evicted for compactness that was not asked for.
	if s.layout != nil && s.approach.Evictor == nil && !s.approach.Bounded && s.enoughAreUsable() {
		if plan := s.survey(asTheyAre).compactly(); plan != nil {
			return plan
		}
	}
	for _, strategy := range s.strategies() {
		if plan := s.tryIn(nil, strategy); plan != nil {
			return plan
		}
	}
	return nil
}

func (s *Search) findIn(domains iter.Seq[*topology.Domain]) *Plan {
	for _, strategy := range s.strategies() {
		for domain := range domains {
			if plan := s.tryIn(domain, strategy); plan != nil {
				return plan
			}
		}
	}
	return nil
}

func (s *Search) setApproach(a Approach) {
	claimant := s.Claimant
	claimant.IgnoresRecorded, claimant.Guest = a.IgnoreRecorded, a.Guest
	if last, _ := s.lastClaimant.(reservation.Claimant); s.lastClaimant == nil || last != claimant {
		s.lastClaimant = claimant
	}
	s.approach, s.view.Claimant, s.membersFitted = a, s.lastClaimant, false
}

// strategy places the members that the unit needs in the open transaction, and reports whether it could.
type strategy func(*Search) bool

var greedyOnly = []strategy{(*Search).hardestFirst}

// strategies returns the ways to try, the cheapest first.
func (s *Search) strategies() []strategy {
	if s.approach.Pinned || !s.greedCanMislead() {
		return greedyOnly
	}
	strategies := []strategy{(*Search).hardestFirst}
	if len(s.classes) > 1 {
		strategies = append(strategies, (*Search).easiestFirst)
	}
	if s.approach.Evictor == nil {
		strategies = append(strategies, (*Search).eachFirstNode, (*Search).everyArrangement)
	}
	return strategies
}

// greedCanMislead reports whether one member's choice of node can cost the unit a placement.
func (s *Search) greedCanMislead() bool {
	if len(s.members) == 1 {
		return false
	}
	c := s.classes[0]
	return len(s.pools) > 1 && s.queue.Limited() && s.State.Quota.Overlap() ||
		s.layout != nil && len(s.layout.bonded) > 0 || len(s.classes) > 1 || c.HasClaims || len(c.Terms.Affinity) > 0 || len(c.Terms.AntiAffinity)+len(c.Spread.Hard) > 1
}

func (s *Search) tryIn(domain *topology.Domain, place strategy) *Plan {
	s.open(domain)
	if evictor := s.approach.Evictor; s.queueAllows(s.least) || evictor != nil && evictor.MakeQuota(s.least) {
		if place(s) && s.liesAsKnown() && s.setAsideStandIns() {
			if plan := s.plan(); s.approach.Accept == nil || s.approach.Accept(plan) {
				return plan
			}
		}
	}
	s.tx.Rollback(s.ctx)
	return nil
}

// liesAsKnown reports false if a member's node has moved to another domain during a pause.
func (s *Search) liesAsKnown() bool {
	moved := s.pauses > 0 && s.Requirement() != nil &&
		slices.ContainsFunc(s.tx.Assignments, func(a state.Assignment) bool { return !s.layout.tree.Describes(a.Node) })
	s.Obstacles.Disturbed = s.Obstacles.Disturbed || moved
	return !moved
}

// open begins a try in a domain, or with nil on all nodes.
func (s *Search) open(domain *topology.Domain) {
	s.tries++
	s.narrow(domain)
	s.reopen(s.approach.Without)
}

func (s *Search) reopen(without []*cluster.Pod) {
	for _, m := range s.placed {
		s.count(m, nil, -1)
	}
	s.try = try{tx: s.State.Begin(), placed: s.placed[:0], queueChange: s.queueChange}
	s.epoch++
	s.resetChanges()
	for _, p := range without {
		if s.State.PodOf(p) != nil { // It may have ended during a pause.
			s.Remove(p)
		}
	}
}

// Remove supposes that a placed pod were gone.
func (s *Search) Remove(p *cluster.Pod) {
	s.tx.Remove(p)
	s.epoch++
	if s.keepsChange() {
		s.AddPod(&s.queueChange, p, -1)
	}
	if s.yieldsDevices(p) {
		s.yield(p)
	}
}

// Removed returns the pods that the try in hand supposes gone. The list only grows while Try is the same.
func (s *Search) Removed() []*cluster.Pod { return s.tx.Removed }

// Tries counts those that have been begun. One goes on after a pause, in another transaction.
func (s *Search) Tries() int { return s.tries }

// Try identifies the try in hand. A pause begins another.
func (s *Search) Try() *state.Transaction { return s.tx }

func (s *Search) plan() *Plan {
	plan := &s.one.plan
	if plan.Transaction != nil {
		plan = &Plan{}
	}
	plan.Transaction, plan.Remainder, plan.members = s.tx, s.remainder, s.placed
	plan.Provision = s.toProvision()
	return plan
}

type rankedClass struct {
	*ranking.Ranking
	class *class.Class
	epoch int
}

// ranking returns a class's ranking, valid until the epoch changes or another class's is asked for. It may pause.
func (s *Search) ranking(c *class.Class) *ranking.Ranking {
	r := s.rankingNow(c)
	for ; r == nil; r = s.rankingNow(c) {
		s.pause(nil)
	}
	return r
}

// rankingNow returns nil if that would take it past the end of the slice.
func (s *Search) rankingNow(c *class.Class) *ranking.Ranking {
	if s.ranked.class == c && s.ranked.epoch == s.epoch && !s.stale {
		return s.ranked.Ranking
	}
	for _, table := range s.view.Supply {
		table.CatchUp()
	}
	s.viewPools()
	r, reused := s.Rankings.For(s.ctx, c, s.view, s.began, s.pace.Due)
	if !reused {
		s.scans++
		s.Spend(workPerPlacement)
	}
	s.ranked, s.stale = rankedClass{}, false
	if r != nil {
		s.ranked = rankedClass{r, c, s.epoch}
	}
	return r
}
