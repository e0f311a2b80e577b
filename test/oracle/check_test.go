package oracle

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/stencil-scheduler/stencil/scheduler"
)

// The kinds of mismatch.
var (
	errRefused    = errors.New("upstream refuses the node")
	errNotBest    = errors.New("the node lacks the top score")
	errFits       = errors.New("the pod was left waiting but fits")
	errAsleep     = errors.New("a wake-up was lost")
	errPreemption = errors.New("the preemption is not upstream's")
	errNomination = errors.New("the nomination is wrong")
	errMessage    = errors.New("the message is not upstream's")
	errProtocol   = errors.New("the decision is out of turn")
)

// A mismatch is a decision, or the lack of one, that the oracle rejects.
type mismatch struct {
	kind   error
	pod    *podRecord
	detail string
}

func (m *mismatch) Error() string { return fmt.Sprintf("pod %s: %v: %s", m.pod, m.kind, m.detail) }
func (m *mismatch) Unwrap() error { return m.kind }

func reject(kind error, p *podRecord, format string, args ...any) error {
	return &mismatch{kind, p, fmt.Sprintf(format, args...)}
}

// check judges a decision and enters it in the record.
func (c *cluster) check(d scheduler.Decision) error {
	p := c.byUID[d.Pod.UID]
	if p == nil {
		return fmt.Errorf("%w: pod %s is gone", errProtocol, d.Pod.Name)
	}
	if !p.due() {
		return reject(errProtocol, p, "it is placed, gated, terminating or another scheduler's")
	}
	c.tally["decisions"]++
	if c.displaced = slices.DeleteFunc(c.displaced, func(p *podRecord) bool { return !p.due() }); len(c.displaced) > 0 {
		return c.checkDisplaced(p, d)
	}
	if d.Node != "" {
		return c.checkPlacement(p, d)
	}
	if err := c.checkWait(p, d); err != nil {
		return err
	}
	p.reason, p.nominated = d.Reason, d.Nominated
	return nil
}

func (c *cluster) checkPlacement(p *podRecord, d scheduler.Decision) error {
	if err := c.checkTurn(p); err != nil {
		return err
	}
	v := c.upstream.filter(p.Pod)
	switch {
	case d.Path == "full":
		return reject(errRefused, p, "the ranking's proposal was not approved, and a full pass had to mend it")
	case v.err != nil:
		return reject(errRefused, p, "a plugin fails: %v", v.err)
	case !v.fits(d.Node):
		return reject(errRefused, p, "%s: %s", d.Node, v.refusal(d.Node).Message())
	case v.fits(p.nominated) && d.Node != p.nominated:
		return reject(errNomination, p, "it went to %s though its nominated node %s has room", d.Node, p.nominated)
	case p.nominated != "":
		c.tally["placed with a nomination"]++
	case len(v.feasible) > 1:
		if err := c.checkScore(p, d.Node, v); err != nil {
			return err
		}
	}
	c.tally["placed by "+d.Path]++
	if len(p.Spec.ResourceClaims) > 0 {
		c.tally["placed with devices"]++
	} else if c.upstream.hasClaims(p.Pod) {
		c.tally["placed with volumes"]++
	}
	if p.reason != "" {
		c.tally["placed after waiting"]++
	}

	c.place(p, d.Node)
	p.reserved = v.state
	return c.upstream.framework.RunReservePluginsReserve(c.upstream.ctx, v.state, p.info.Pod, d.Node).AsError()
}

// checkTurn asks whether a new pod of higher priority was passed over. One that
// fits nowhere may be told so later.
func (c *cluster) checkTurn(p *podRecord) error {
	i := slices.IndexFunc(c.pods, func(other *podRecord) bool { return other.priority() > p.priority() && c.untried(other) })
	if i >= 0 && len(c.upstream.filter(c.pods[i].Pod).feasible) > 0 {
		return reject(errProtocol, p, "%s has a higher priority and fits", c.pods[i])
	}
	return nil
}

func (c *cluster) checkScore(p *podRecord, node string, v *verdict) error {
	ranks, err := c.rank(p, v)
	if err != nil {
		return reject(errRefused, p, "a plugin fails: %v", err)
	}
	best, worst, chosen := ranks[0], ranks[len(ranks)-1], rankOf(node, ranks)
	if chosen.compare(best) < 0 && !c.isBestByCount(p, node, v) {
		return reject(errNotBest, p, "among %d feasible nodes\n  %s\n  %s", len(ranks), chosen, best)
	}
	if worst.compare(best) < 0 {
		c.tally["placed where the score mattered"]++
	}
	if slices.ContainsFunc(ranks, func(r rank) bool { return r.scores.TotalScore > best.scores.TotalScore }) {
		c.tally["placed where packing mattered"]++
	}
	return nil
}

// isBestByCount reports whether a node has the top score once PodTopologySpread, which weighs a pod by the number
// of feasible nodes, also counts some that refuse only the pod's claims. Past maxAsked, Stencil does not ask each.
func (c *cluster) isBestByCount(p *podRecord, node string, v *verdict) bool {
	const maxAsked = 100
	for i := range v.lackClaims {
		if len(v.feasible)+i+1 <= maxAsked {
			continue
		}
		ranks, err := c.rank(p, v, v.lackClaims[:i+1]...)
		if err == nil && rankOf(node, ranks).compare(ranks[0]) == 0 {
			return true
		}
	}
	return false
}

func (c *cluster) checkWait(p *podRecord, d scheduler.Decision) error {
	if d.Reason == p.reason && d.Nominated == p.nominated && len(d.Victims) == 0 {
		return reject(errProtocol, p, "the same wait was reported before")
	}
	v := c.upstream.filter(p.Pod)
	switch {
	case d.Reason == v1.PodReasonSchedulerError:
		c.tally["errors"]++
		if c.upstream.failure(p.Pod, v) == nil {
			return reject(errFits, p, "no plugin of upstream's fails, yet: %s", d.Message)
		}
		return nil
	case d.Reason != v1.PodReasonUnschedulable:
		return reject(errProtocol, p, "it waits for the reason %q", d.Reason)
	case v.err != nil:
		return reject(errProtocol, p, "it is called unschedulable, but a plugin fails: %v", v.err)
	case len(v.feasible) > 0:
		return reject(errFits, p, "%s takes it", v.feasible[0].Node().Name)
	case len(d.Victims) > 0:
		return c.checkPreemption(p, d, v)
	case d.Nominated != "" && d.Nominated != p.nominated:
		return reject(errNomination, p, "it is nominated to %s without a victim", d.Nominated)
	case d.Nominated != p.nominated:
		c.tally["nominations cleared"]++
		if c.roomIsComing(p, v) && c.fitsWithout(p, p.nominated, c.lowerOn(p, p.nominated)) {
			return reject(errNomination, p, "it gave up %s, where its victims are still leaving", p.nominated)
		}
	}
	c.tally["waits"]++
	return c.checkMessage(p, d, v)
}

var messageForm = regexp.MustCompile(`^0/\d+ nodes are available: \S.*\.`)

// checkMessage compares the counts only if they must be fresh. A pod that joins
// a sleeping class may be given what was found for an earlier one.
func (c *cluster) checkMessage(p *podRecord, d scheduler.Decision, v *verdict) error {
	message, fresh := d.Message, !c.waited.Has(kin(p))
	c.waited.Insert(kin(p))
	if c.upstream.hasClaims(p.Pod) {
		return nil
	}
	if !messageForm.MatchString(message) {
		return reject(errMessage, p, "%q", message)
	}
	if !fresh {
		return nil
	}
	c.tally["messages compared"]++
	want := c.upstream.message(v)
	if rest, ok := strings.CutPrefix(message, want); !ok || c.upstream.preemption != nil && !strings.Contains(rest, " preemption: ") {
		return reject(errMessage, p, "\n  got  %s\n  want %s preemption: ...", message, want)
	}
	return nil
}

// kin is the same for all pods that could share a class, and for some more.
func kin(p *podRecord) string { return p.Namespace + "/" + p.Spec.Containers[0].Image }

// untried reports whether the pod is owed its first decision. Upstream does
// not queue a pod whose device claims are yet to be created.
func (c *cluster) untried(p *podRecord) bool {
	return p.due() && p.reason == "" && !slices.ContainsFunc(p.Spec.ResourceClaims, func(claim v1.PodResourceClaim) bool {
		_, err := c.upstream.devices.ResourceClaims().Get(p.Namespace, *claim.ResourceClaimName)
		return err != nil
	})
}

// checkRest judges the claim that nothing is left to try.
func (c *cluster) checkRest() error {
	c.waited.Clear()
	for _, p := range c.podsWhere((*podRecord).due) {
		c.waited.Insert(kin(p))
		switch {
		case slices.Contains(c.displaced, p):
			return reject(errNomination, p, "it was never told that it is displaced")
		case c.untried(p):
			return reject(errAsleep, p, "it has had no decision")
		case p.reason == v1.PodReasonUnschedulable: // errors are retried by the clock instead
			if err := c.checkAsleep(p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *cluster) checkAsleep(p *podRecord) error {
	c.tally["sleepers checked"]++
	v := c.upstream.filter(p.Pod)
	if len(v.feasible) > 0 {
		return reject(errAsleep, p, "%s takes it", v.feasible[0].Node().Name)
	}
	if !c.mayPreempt(p) || c.roomIsComing(p, v) {
		return nil
	}
	for _, option := range c.options(p, v) {
		if exact, ok := c.exactOption(p, option.node); ok {
			return reject(errAsleep, p, "it could preempt %v", exact)
		}
	}
	if p.nominated != "" {
		return reject(errNomination, p, "it still holds %s, where no room is coming: %v", p.nominated, v.refusal(p.nominated))
	}
	return nil
}
