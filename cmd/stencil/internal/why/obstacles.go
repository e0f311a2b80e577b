package why

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/interpodaffinity"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/podtopologyspread"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/hami"
	"github.com/stencil-scheduler/stencil/internal/verdict"
)

// obstacle is one thing that keeps a pod off one node. The scheduler has given
// the verdict; this names the taint, label or amount behind it.
type obstacle struct {
	text string
	// shortage is set if the obstacle is one.
	shortage *verdict.Shortage
	// unit is what that counts.
	unit string
	// reserved is set if the obstacle is a reservation.
	reserved bool
	// remedy is what to do about it, or empty. try has the same effect on a copy of the pod.
	remedy string
	try    func(*v1.Pod)
}

// size is 1, or for a shortage the part that is missing. What the node never had counts double, and a reservation, which passes, not at all.
func (o obstacle) size() float64 {
	switch s := o.shortage; {
	case o.reserved:
		return 0
	case s == nil:
		return 1
	case s.Allocatable.IsZero():
		return 2
	default:
		return 1 - term.Share(s.Free, s.Wanted)
	}
}

// obstaclesOn returns all of them, those of the node itself first.
func obstaclesOn(pod *v1.Pod, n verdict.Node) []obstacle {
	if len(n.Reasons) == 0 {
		return nil
	}
	all := slices.Concat(exclusions(pod, n), crowding(pod, n))
	if len(all) == 0 {
		all = append(all, inWords(n.Reasons...))
	}
	return all
}

// inWords is an obstacle of which only the scheduler's words are known.
func inWords(reasons ...string) obstacle {
	return obstacle{text: strings.ReplaceAll(strings.Join(reasons, ", "), "node(s) ", "")}
}

// exclusions would keep the pod off the node even if that were empty and large.
func exclusions(pod *v1.Pod, n verdict.Node) []obstacle {
	all := slices.Concat(taints(pod, n.Object), selectors(pod, n.Object))
	if len(all) == 0 && n.Barred != "" {
		all = append(all, inWords(n.Barred))
	}
	if n.Pool != "" {
		all = append(all, keptOff(n))
	}
	if n.OutOfDomain {
		all = append(all, obstacle{text: "outside the gang's topology domain"})
	}
	if shard := n.Object.Labels[v1alpha1.ShardLabel]; n.Outside && shard != "" {
		all = append(all, obstacle{text: "in shard " + shard})
	} else if n.Outside {
		all = append(all, obstacle{text: "not in the scheduler's shard"})
	}
	return all
}

func crowding(pod *v1.Pod, n verdict.Node) (all []obstacle) {
	for i := range n.Shortages {
		all = append(all, shortage(&n.Shortages[i], n.Object))
	}
	if len(n.Shortages)+len(n.Cards) > 0 && n.ReservedFor != "" {
		all = append(all, obstacle{text: "room is reserved for " + n.ReservedFor, reserved: true})
	}
	if len(n.Cards) > 0 {
		all = append(all, inWords(n.Cards...))
	}
	if n.PortTaken {
		all = append(all, hostPorts(pod))
	}
	if n.Rule != "" {
		all = append(all, rule(pod, n.Rule))
	}
	return all
}

func taints(pod *v1.Pod, node *v1.Node) (all []obstacle) {
	cordon := v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule}
	present := node.Spec.Taints
	if node.Spec.Unschedulable && !slices.ContainsFunc(present, func(t v1.Taint) bool { return t.MatchTaint(&cordon) }) {
		present = append(slices.Clip(present), cordon)
	}
	for _, taint := range present {
		if taint.Effect == v1.TaintEffectPreferNoSchedule || corev1helpers.TolerationsTolerateTaint(logr.Discard(), pod.Spec.Tolerations, &taint, true) {
			continue
		}
		o := obstacle{text: "taint " + taint.ToString() + " is not tolerated", remedy: "tolerate the taint " + taint.ToString()}
		switch {
		case taint.MatchTaint(&cordon):
			o.text, o.remedy = "cordoned", "uncordon "+node.Name
		case strings.HasPrefix(taint.Key, "node.kubernetes.io/"): // It tells of a fault, which is no thing to tolerate.
			o.remedy = "bring " + node.Name + " back to health"
		}
		o.try = func(pod *v1.Pod) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpExists})
		}
		all = append(all, o)
	}
	return all
}

func selectors(pod *v1.Pod, node *v1.Node) (all []obstacle) {
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		wanted := pod.Spec.NodeSelector[key]
		if value, has := node.Labels[key]; !has || value != wanted {
			all = append(all, obstacle{
				text:   fmt.Sprintf("nodeSelector %s=%s does not match", key, wanted),
				remedy: fmt.Sprintf("drop %s=%s from the nodeSelector", key, wanted),
				try:    func(pod *v1.Pod) { delete(pod.Spec.NodeSelector, key) },
			})
		}
	}
	if a := pod.Spec.Affinity; a == nil || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return all
	}
	// One term is enough, so the one with the fewest failures is the nearest.
	var nearest []obstacle
	for i, term := range affinityTerms(pod) {
		if failed := failures(i, term, node); i == 0 || len(failed) < len(nearest) {
			nearest = failed
		}
	}
	return append(all, nearest...)
}

func affinityTerms(pod *v1.Pod) []v1.NodeSelectorTerm {
	return pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
}

// failures returns the requirements of the pod's term at an index that a node does not meet.
func failures(index int, term v1.NodeSelectorTerm, node *v1.Node) (all []obstacle) {
	for i, r := range slices.Concat(term.MatchExpressions, term.MatchFields) {
		alone := v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{r}}
		if i >= len(term.MatchExpressions) {
			alone = v1.NodeSelectorTerm{MatchFields: alone.MatchExpressions}
		}
		// One that does not parse matches nothing.
		if met, _ := corev1helpers.MatchNodeSelectorTerms(node, &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{alone}}); met {
			continue
		}
		text := r.Key + " " + string(r.Operator)
		if len(r.Values) > 0 {
			text += " (" + strings.Join(r.Values, ", ") + ")"
		}
		all = append(all, obstacle{
			text: "node affinity " + text + " does not match", remedy: "drop " + text + " from the node affinity",
			try: func(pod *v1.Pod) {
				// An empty term would match nothing, so the requirement gives way to one that all nodes meet.
				always := v1.NodeSelectorRequirement{Key: "stencil.sh/no-such-label", Operator: v1.NodeSelectorOpDoesNotExist}
				t := &affinityTerms(pod)[index]
				same := func(o v1.NodeSelectorRequirement) bool { return o.String() == r.String() }
				t.MatchExpressions, t.MatchFields = append(slices.DeleteFunc(t.MatchExpressions, same), always), slices.DeleteFunc(t.MatchFields, same)
			},
		})
	}
	return all
}

// unitOf tells the slots that a node with shared GPUs offers as nvidia.com/gpu from its cards, which have that name too.
func unitOf(s *verdict.Shortage, node *v1.Node) string {
	if s.Resource == hami.ResourceCount && s.Allocatable.Equal(node.Status.Allocatable[s.Resource]) {
		if cards, _ := hami.CardsOf(node); len(cards) > 0 && s.Allocatable.CmpInt64(int64(len(cards))) > 0 {
			return string(s.Resource) + " slot(s)"
		}
	}
	return string(s.Resource)
}

func shortage(s *verdict.Shortage, on *v1.Node) obstacle {
	name, unit, node := s.Resource, unitOf(s, on), on.Name
	wanted, free := term.Amount(name, s.Wanted), term.Amount(name, s.Free)
	missing := s.Wanted.DeepCopy()
	missing.Sub(s.Free)
	o := obstacle{shortage: s, unit: unit, text: fmt.Sprintf("%s %s short (%s wanted, %s free)", term.Amount(name, missing), unit, wanted, free)}
	var remedies []string
	switch {
	case name == v1.ResourcePods:
		o.text, o.remedy = "at its limit of "+term.Amount(name, s.Allocatable)+" pods", "end one pod on "+node
		return o
	case s.Allocatable.IsZero():
		o.text = "has no " + string(name)
	case s.Free.Sign() > 0:
		remedies = append(remedies, fmt.Sprintf("ask for %s %s instead of %s", free, name, wanted))
	}
	if s.Wanted.Cmp(s.Allocatable) <= 0 {
		remedies = append(remedies, fmt.Sprintf("free %s %s on %s", term.Amount(name, missing), unit, node))
	}
	if o.remedy = strings.Join(remedies, " (or "); len(remedies) > 1 {
		o.remedy += ")"
	}
	o.try = func(pod *v1.Pod) { askFor(pod, name, s.Free) }
	return o
}

// askFor has a pod request that much of a resource in all.
func askFor(pod *v1.Pod, name v1.ResourceName, amount resource.Quantity) {
	if r := pod.Spec.Resources; r != nil {
		delete(r.Requests, name)
	}
	delete(pod.Spec.Overhead, name)
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		_, asks := c.Resources.Requests[name]
		if _, hasGPU := c.Resources.Requests[hami.ResourceCount]; asks || hasGPU && hami.IsSliceResource(name) {
			c.Resources.Requests[name], amount = amount, resource.Quantity{}
		}
	}
}

func hostPorts(pod *v1.Pod) obstacle {
	var numbers []string
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		for _, port := range c.Ports {
			if port.HostPort != 0 {
				numbers = append(numbers, strconv.Itoa(int(port.HostPort)))
			}
		}
	}
	return obstacle{text: "host port " + strings.Join(numbers, " or ") + " is taken", remedy: "use another host port", try: func(pod *v1.Pod) {
		for _, containers := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
			for i := range containers {
				containers[i].Ports = nil
			}
		}
	}}
}

func rule(pod *v1.Pod, refusal string) obstacle {
	switch refusal {
	case interpodaffinity.ErrReasonAffinityRulesNotMatch:
		return obstacle{
			text:   "pod affinity finds no pod with " + describeTerms(pod.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution),
			remedy: "make the pod affinity a preference", try: func(pod *v1.Pod) { pod.Spec.Affinity.PodAffinity = nil },
		}
	case interpodaffinity.ErrReasonAntiAffinityRulesNotMatch:
		return obstacle{
			text:   "pod anti-affinity finds a pod with " + describeTerms(pod.Spec.Affinity.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution),
			remedy: "make the pod anti-affinity a preference", try: func(pod *v1.Pod) { pod.Spec.Affinity.PodAntiAffinity = nil },
		}
	case interpodaffinity.ErrReasonExistingAntiAffinityRulesNotMatch:
		return obstacle{text: "another pod's anti-affinity keeps it away"}
	}
	var keys []string
	for _, c := range pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == v1.DoNotSchedule {
			keys = append(keys, fmt.Sprintf("%s (maxSkew %d)", c.TopologyKey, c.MaxSkew))
		}
	}
	o := obstacle{
		text:   "too uneven a spread over " + strings.Join(keys, " or "),
		remedy: "spread with whenUnsatisfiable: ScheduleAnyway", try: func(pod *v1.Pod) { pod.Spec.TopologySpreadConstraints = nil },
	}
	if len(keys) == 0 { // The constraints are the profile's.
		return inWords(refusal)
	}
	if refusal == podtopologyspread.ErrReasonNodeLabelNotMatch {
		o.text = "lacks the label to spread over, " + strings.Join(keys, " or ")
	}
	return o
}

func describeTerms(terms []v1.PodAffinityTerm) string {
	var texts []string
	for _, t := range terms {
		texts = append(texts, metav1.FormatLabelSelector(t.LabelSelector)+" in the same "+t.TopologyKey)
	}
	return strings.Join(texts, ", or ")
}
