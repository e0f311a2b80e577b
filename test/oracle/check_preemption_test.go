package oracle

import (
	"fmt"
	"math"
	"slices"
	"sort"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/preemption"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler"
)

// An option is one way to make room for a pod.
type option struct {
	node       string
	victims    []*podRecord
	violations int // of disruption budgets
}

// cost lists upstream's criteria in their order. Less is better.
func (o option) cost() []int64 {
	highest, sum, earliest := int64(math.MinInt64), int64(0), int64(math.MaxInt64)
	for _, victim := range o.victims {
		highest = max(highest, int64(victim.priority()))
		sum += int64(victim.priority()) - math.MinInt32
	}
	for _, victim := range o.victims {
		if int64(victim.priority()) == highest && victim.Status.StartTime != nil {
			earliest = min(earliest, victim.Status.StartTime.Unix())
		}
	}
	return []int64{int64(o.violations), highest, sum, int64(len(o.victims)), -earliest}
}

func (o option) beats(other option) bool { return slices.Compare(o.cost(), other.cost()) < 0 }

func (o option) String() string {
	return fmt.Sprintf("%v on %s (violations, top priority, sum, count, age: %v)", o.victims, o.node, o.cost())
}

func (c *cluster) checkPreemption(p *podRecord, d scheduler.Decision, v *verdict) error {
	if !c.mayPreempt(p) {
		return reject(errPreemption, p, "its policy or the profile forbids one")
	}
	if v.refusal(p.nominated).Code() == fwk.Unschedulable && c.hasTerminatingVictim(p) {
		return reject(errPreemption, p, "its victims on %s are still terminating", p.nominated)
	}
	chosen := option{node: d.Nominated}
	for _, pod := range d.Victims {
		victim := c.byUID[pod.UID]
		if victim == nil || victim.node != chosen.node || victim.priority() >= p.priority() {
			return reject(errPreemption, p, "%s is no pod of lower priority on %s", pod.Name, chosen.node)
		}
		chosen.victims = append(chosen.victims, victim)
	}
	chosen.violations = c.violations(p, chosen)

	if err := c.checkVictims(p, chosen); err != nil {
		return err
	}
	options := c.options(p, v)
	for _, other := range options {
		if !other.beats(chosen) || !c.ordered(p, other.node) {
			continue
		}
		if exact, ok := c.exactOption(p, other.node); ok && exact.beats(chosen) {
			return reject(errPreemption, p, "\n  it chose %v\n  over     %v", chosen, exact)
		}
	}

	c.tally["preemptions"]++
	if slices.ContainsFunc(options, func(o option) bool { return o.violations > 0 }) {
		c.tally["preemptions near a budget"]++
	}
	for _, victim := range chosen.victims {
		victim.victim = true
	}
	for _, other := range c.pods {
		if other.due() && other.nominated == chosen.node && other.priority() < p.priority() {
			other.nominated = ""
			c.displaced = append(c.displaced, other)
		}
	}
	return nil
}

// checkVictims checks that the victims are enough and that all are needed.
func (c *cluster) checkVictims(p *podRecord, chosen option) error {
	if !c.fitsWithout(p, chosen.node, chosen.victims) {
		return reject(errPreemption, p, "it does not fit without %v", chosen)
	}
	for _, spared := range chosen.victims {
		if c.fitsWithout(p, chosen.node, without(chosen.victims, spared)) {
			return reject(errPreemption, p, "%s could be spared of %v", spared, chosen)
		}
	}
	return nil
}

func (c *cluster) checkDisplaced(p *podRecord, d scheduler.Decision) error {
	i := slices.Index(c.displaced, p)
	if i < 0 || d.Node != "" || d.Nominated != "" {
		return reject(errNomination, p, "%v must first be told that they are displaced", c.displaced)
	}
	c.tally["nominations displaced"]++
	c.displaced = slices.Delete(c.displaced, i, i+1)
	p.reason = d.Reason
	return nil
}

func (c *cluster) mayPreempt(p *podRecord) bool {
	return c.upstream.preemption != nil && *p.Spec.PreemptionPolicy != v1.PreemptNever
}

// roomIsComing reports whether the pod has reason to go on waiting for its
// nominated node. Unlike upstream, it counts victims whose eviction is still on its way.
func (c *cluster) roomIsComing(p *podRecord, v *verdict) bool {
	if v.refusal(p.nominated).Code() != fwk.Unschedulable || c.node(p.nominated) == nil {
		return false
	}
	return c.hasTerminatingVictim(p) ||
		slices.ContainsFunc(c.lowerOn(p, p.nominated), func(other *podRecord) bool { return other.victim })
}

func (c *cluster) hasTerminatingVictim(p *podRecord) bool {
	return p.nominated != "" && slices.ContainsFunc(c.lowerOn(p, p.nominated), func(other *podRecord) bool {
		return preemption.PodTerminatingByPreemption(other.Pod)
	})
}

// lowerOn returns the pods on a node that have a lower priority than p.
func (c *cluster) lowerOn(p *podRecord, node string) []*podRecord {
	return c.podsWhere(func(other *podRecord) bool { return other.node == node && other.priority() < p.priority() })
}

// fitsWithout asks a new cycle, in a cluster that lacks those pods.
func (c *cluster) fitsWithout(p *podRecord, node string, gone []*podRecord) bool {
	for _, other := range gone {
		c.setAbsent(other, true)
		defer c.setAbsent(other, false)
	}
	return c.upstream.filter(p.Pod).fits(node)
}

// options returns upstream's choice of victims on each node where it has one.
func (c *cluster) options(p *podRecord, v *verdict) []option {
	var options []option
	ctx, plugin, budgets := c.upstream.ctx, c.upstream.preemption, c.budgets()
	for _, info := range c.nodeInfos() {
		node := info.Node().Name
		if v.refusal(node).Code() != fwk.Unschedulable || len(c.lowerOn(p, node)) == 0 {
			continue
		}
		all, err := plugin.Evaluator.GetVictimsOnNode(ctx, info)
		c.fail(err)
		victims, violations, status := plugin.SelectVictimsOnNode(ctx, v.state.Clone(), p.Pod, info.Snapshot(), all, budgets)
		if status.IsSuccess() && len(victims) > 0 {
			o := option{node: node, violations: violations}
			for _, victim := range victims {
				o.victims = append(o.victims, c.byUID[victim.UID])
			}
			options = append(options, o)
		}
	}
	return options
}

// ordered reports whether upstream has just one order for the possible victims
// on a node. It has several when two of one priority have not started, or did so at once.
func (c *cluster) ordered(p *podRecord, node string) bool {
	type rank struct {
		priority int32
		started  int64
	}
	pods, ranks := c.lowerOn(p, node), sets.New[rank]()
	for _, other := range pods {
		ranks.Insert(rank{other.priority(), ptr.Deref(other.Status.StartTime, metav1.Time{}).Unix()})
	}
	return ranks.Len() == len(pods)
}

// exactOption repeats upstream's choice on one node with a new cycle for each
// step. Upstream's dry run adjusts one state instead, and so credits a spread
// constraint for the removal of pods that it never counted: terminating ones,
// and any if the selector is empty.
func (c *cluster) exactOption(p *podRecord, node string) (option, bool) {
	violating, others := c.byBudget(c.lowerOn(p, node))
	o := option{node: node, victims: slices.Concat(violating, others)}
	if !c.fitsWithout(p, node, o.victims) {
		return o, false
	}
	for _, pod := range slices.Concat(violating, others) {
		if rest := without(o.victims, pod); c.fitsWithout(p, node, rest) {
			o.victims = rest
		} else if slices.Contains(violating, pod) {
			o.violations++
		}
	}
	return o, true
}

// violations counts as upstream does: budgets are spent on all possible victims
// of the node. Where their order is open, the chosen get the benefit of the doubt.
func (c *cluster) violations(p *podRecord, chosen option) int {
	pods := chosen.victims
	if c.ordered(p, chosen.node) {
		pods = c.lowerOn(p, chosen.node)
	}
	violating, _ := c.byBudget(pods)
	return sets.New(violating...).Intersection(sets.New(chosen.victims...)).Len()
}

// byBudget parts pods into those whose eviction would violate a budget and the
// others, each with the most important first.
func (c *cluster) byBudget(pods []*podRecord) (violating, others []*podRecord) {
	victims := make([]preemption.Victim, len(pods))
	for i, pod := range pods {
		victims[i] = preemption.NewPodVictim(pod.info, nil, nil)
	}
	sort.SliceStable(victims, func(i, j int) bool { return preemption.MoreImportantVictim(victims[i], victims[j]) })
	over, within := preemption.FilterVictimsWithPDBViolation(victims, c.budgets())
	for _, v := range over {
		violating = append(violating, c.byUID[v.Victim.Pods()[0].GetPod().UID])
	}
	for _, v := range within {
		others = append(others, c.byUID[v.Pods()[0].GetPod().UID])
	}
	return violating, others
}

// budgets fixes an order, which matters where they overlap and which upstream leaves to chance.
func (c *cluster) budgets() []*budget {
	budgets, err := c.upstream.informers.Policy().V1().PodDisruptionBudgets().Lister().List(labels.Everything())
	c.fail(err)
	slices.SortFunc(budgets, func(a, b *budget) int { return strings.Compare(a.Name, b.Name) })
	return budgets
}

func without(pods []*podRecord, pod *podRecord) []*podRecord {
	return slices.DeleteFunc(slices.Clone(pods), func(other *podRecord) bool { return other == pod })
}
