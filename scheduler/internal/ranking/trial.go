package ranking

import (
	"cmp"

	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cards"
	"github.com/stencil-scheduler/stencil/scheduler/internal/cluster"
)

// Trial judges one node for the class, from the counts and not from the node's
// place in the ranking. Pods can be taken off the node and put back, with no
// change to the cluster.
type Trial struct {
	ranking *Ranking
	node    *cluster.Node
	// usage includes the nominees that outrank the class.
	usage                         cluster.Usage
	withNominees, withoutNominees deltas
	hasNominees                   bool
}

// Try starts a trial on a node that exists. It ends the trial before it.
func (r *Ranking) Try(n *cluster.Node) *Trial {
	t := &r.trial
	t.ranking, t.node, t.hasNominees = r, n, false
	t.usage.CopyFrom(&n.Usage)
	t.withNominees, t.withoutNominees = t.withNominees[:0], t.withoutNominees[:0]
	for _, p := range n.Nominees {
		if p.Outranks(r.class.Priority) {
			t.hasNominees = true
			t.usage.AddNominee(p.Request)
			t.withNominees = r.rules.suppose(t.withNominees, n.ID, r.rules.nomineeEffects(p.Cohort), 1)
		}
	}
	return t
}

// Remove supposes that one of the node's pods were gone.
func (t *Trial) Remove(p *cluster.Pod) {
	t.usage.Remove(p.Request)
	t.suppose(p, -1)
}

// Add undoes Remove.
func (t *Trial) Add(p *cluster.Pod) {
	t.usage.Add(p.Request)
	t.suppose(p, 1)
}

func (t *Trial) suppose(p *cluster.Pod, sign int32) {
	rules := &t.ranking.rules
	if len(rules.tallies) == 0 {
		return
	}
	effects := rules.effectsOf(p.Cohort)
	t.withNominees = rules.suppose(t.withNominees, t.node.ID, effects, sign)
	t.withoutNominees = rules.suppose(t.withoutNominees, t.node.ID, effects, sign)
}

// Fits reports whether the node would take a pod of the class.
func (t *Trial) Fits() bool {
	r := t.ranking
	return r.Considers(t.node) && r.class.Fit.On(&t.usage) && t.ruleRefusal() == nil
}

// Capacity bounds how many pods of the class the node could take, whatever spread and affinity say.
func (t *Trial) Capacity() int {
	if !t.ranking.Considers(t.node) {
		return 0
	}
	return t.ranking.class.Fit.Count(&t.usage)
}

// Refusal says why the node would not, or is nil. Statuses are shared: do not change them.
func (t *Trial) Refusal() *fwk.Status {
	status := t.refusalWithinShard()
	switch {
	case !t.node.Outside:
		return status
	case status == nil:
		return onlyOutsideShard
	default:
		return outsideShard
	}
}

func (t *Trial) refusalWithinShard() *fwk.Status {
	r := t.ranking
	// Of the plugins that read only the node, this one comes last in kube-scheduler.
	byNode := r.sieve.refusal(t.node.ID)
	if byNode != nil && byNode.Plugin() != names.NodeDeclaredFeatures {
		return byNode
	}
	if !r.scope.Has(t.node) {
		return outOfScope
	}
	if !r.class.Fit.On(&t.usage) {
		return r.class.Fit.Refusal(&t.usage)
	}
	if byNode != nil { // so there is no second pass, without the nominees
		return cmp.Or(r.rules.refusal(t.node.ID, t.withNominees), byNode)
	}
	return t.ruleRefusal()
}

// ruleRefusal judges with the nominees and without, since they may never come.
func (t *Trial) ruleRefusal() *fwk.Status {
	r := t.ranking
	status := r.rules.refusal(t.node.ID, t.withNominees)
	if status == nil && t.hasNominees {
		status = r.rules.refusal(t.node.ID, t.withoutNominees)
	}
	r.ruleRefused = r.ruleRefused || status != nil
	return status
}

// Affords reports whether the cards that the pod would need here, if any, are within a budget.
func (t *Trial) Affords(budget cards.Budget) bool {
	return !t.needsCards() || t.ranking.class.Fit.Cards.Pick(&t.usage.Cards, cards.AnyCard, budget)
}

// Assign returns the best cards for a pod that fits, or nil if it needs none or cannot afford any.
func (t *Trial) Assign(budget cards.Budget) hami.Assignment {
	picker := t.ranking.class.Fit.Cards
	if !t.needsCards() {
		return nil
	}
	// The search is bounded, so it is also tried as it was when it said that the pod fits.
	if !picker.Pick(&t.usage.Cards, t.ranking.packer.Favourite(t.node), budget) && !t.Affords(budget) {
		return nil
	}
	return picker.Assignment()
}

func (t *Trial) needsCards() bool {
	return t.ranking.class.Fit.Cards != nil && t.usage.Cards.Layout != nil
}
