package quota

import (
	"fmt"

	volcano "volcano.sh/apis/pkg/apis/scheduling/v1beta1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler/internal/resources"
)

// part is how a queue, with those below it, stands toward a resource that some queue is guaranteed.
type part struct {
	// spokenFor is the guarantee or, if that is more, what is held and will not be given back.
	spokenFor int64
	// unmet is the guarantees that are not in use.
	unmet int64
}

// maxPart is beyond any cluster, and small enough that the sum of 2,000 siblings' parts does not overflow.
const maxPart = 1 << 52

func (l *line) part() part {
	committed := l.committed.value()
	firm := l.unpreemptible.value()
	if !l.account.reclaimable {
		firm = committed
	}
	return part{spokenFor: min(max(l.promised, firm, l.below.spokenFor), maxPart), unmet: min(max(l.promised-committed, l.below.unmet), maxPart)}
}

func (p *part) replace(before, after part) {
	p.spokenFor += after.spokenFor - before.spokenFor
	p.unmet += after.unmet - before.unmet
}

// borrowed returns what is allocated beyond the guarantees. A pod may be in several pools, so only those that exclude each other add up.
func (l *line) borrowed() int64 {
	if l.root.guarantee == 0 {
		return 0
	}
	within := func(in *line) int64 { return min(in.allocated(), in.guarantee) }
	covered := max(within(l), l.inPools(within))
	for _, in := range l.account.ordered {
		if in.name.Base() == l.name {
			covered = max(covered, within(in))
		}
	}
	return l.allocated() - covered
}

// withoutBorrowing returns how much the queue can hold of a resource that it will not give back.
// With all other guarantees in use there is none to borrow, and then only more nodes would help.
func (l *line) withoutBorrowing() int64 {
	if limit, others := l.besideGuarantees(); others.unmet > 0 {
		return limit
	}
	return Unlimited
}

// besideGuarantees returns what the queues off its path leave a line, and how those stand.
func (l *line) besideGuarantees() (limit int64, others part) {
	if l.root.promised == 0 {
		return Unlimited, part{}
	}
	limit = l.root.offered.value() - l.root.committed.value()
	if l.parent.inQueue() {
		limit, others = l.parent.besideGuarantees()
		limit = min(limit, l.parent.cap())
	}
	siblings := l.parent.below
	siblings.replace(l.part(), part{})
	others.replace(part{}, siblings)
	return max(limit-siblings.spokenFor, l.promised), others
}

// WhyNotOutsidePools is for a demand on a node, where it counts as pooled too. It says how a queue that is not
// reclaimable would use up there the room that it may hold, and that its guarantees in other pools need. It may be empty.
func (a *Account) WhyNotOutsidePools(demand, pooled resources.Demand, change Change) string {
	if !a.firm {
		return ""
	}
	for _, s := range demand {
		for l := a.nearest(s.Name); l.inQueue(); l = l.parent {
			if l.account.reclaimable {
				continue
			}
			kept := l.keptForPools(s.Amount, pooled, change)
			if kept == 0 {
				continue
			}
			if limit := l.withoutBorrowing(); s.Amount+kept > limit-l.committed.value()-change.at(l) {
				return fmt.Sprintf("queue %s is full outside its guaranteed pools: queue %s is not reclaimable, so it may hold %s beside other queues' guarantees, and needs %s of that in those pools",
					a.Name, l.account.Name, l.describe(limit), l.number(kept))
			}
		}
	}
	return ""
}

// keptForPools returns what the guarantees in a line's pools still need beside an amount that counts as pooled, or 0 if they cover all of that.
func (l *line) keptForPools(amount int64, pooled resources.Demand, change Change) int64 {
	unmet := func(in *line) int64 { return max(0, in.guarantee-in.committed.value()-change.at(in)) }
	covered := l.inPools(func(in *line) int64 { return min(unmet(in), pooled.Of(in.name)) })
	if covered >= amount {
		return 0
	}
	return l.inPools(unmet) - covered
}

// firmLimit returns the lowest account on the way up that is not reclaimable, and could not keep a demand if other queues fell
// below their guarantees. Victims from outside it could make them, and would then have gone for nothing. With none, it is the root.
func (a *Account) firmLimit(demand resources.Demand, change Change) *Account {
	lowest := a.tree.root
	if !a.firm {
		return lowest
	}
	for _, s := range demand {
		for l := a.judged(s.Name); l.inQueue(); l = l.parent {
			if l.account.reclaimable {
				continue
			}
			held := l.committed.value() + change.at(l) + s.Amount + l.keptForPools(s.Amount, demand, change)
			if limit, others := l.besideGuarantees(); others.spokenFor > 0 && held > limit {
				lowest = lower(lowest, l.account)
			}
		}
	}
	return lowest
}

// WhyUnpreemptibleMayNot says how a demand of work that is not preemptible would borrow another queue's guarantee, or is empty.
// credit takes off what the work has been charged already.
func (a *Account) WhyUnpreemptibleMayNot(demand resources.Demand, credit Change) string {
	for _, s := range demand {
		l := a.judged(s.Name)
		if !l.inQueue() {
			continue
		}
		if limit := l.withoutBorrowing(); limit != Unlimited && s.Amount > limit-l.unpreemptible.value()-credit.at(l) {
			return fmt.Sprintf("queue %s is full for work that is not preemptible: %s more would pass %s, all that it may hold beside other queues' guarantees. To let it borrow those, remove %s or %s",
				a.Name, l.describe(s.Amount), l.number(limit), v1alpha1.PreemptibleLabel, volcano.PodPreemptable)
		}
	}
	return ""
}
