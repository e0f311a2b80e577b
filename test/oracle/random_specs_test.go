package oracle

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// podTraits each add one feature to a template. A cluster uses some of them,
// so that a feature is met both alone and together with any other.
var podTraits = []func(*world, *v1.Pod){
	(*world).addContainers,
	(*world).addPodLevelResources,
	(*world).addScarceResources,
	(*world).addTolerations,
	(*world).addNodeConstraints,
	(*world).addNodePreferences,
	(*world).addHostPort,
	(*world).addRestartRule,
	func(w *world, pod *v1.Pod) { w.addSpread(pod, v1.DoNotSchedule) },
	func(w *world, pod *v1.Pod) { w.addSpread(pod, v1.ScheduleAnyway) },
	func(w *world, pod *v1.Pod) {
		podAffinity(pod).RequiredDuringSchedulingIgnoredDuringExecution = w.terms(pod)
	},
	func(w *world, pod *v1.Pod) {
		podAntiAffinity(pod).RequiredDuringSchedulingIgnoredDuringExecution = w.antiTerms(pod)
	},
	func(w *world, pod *v1.Pod) {
		podAffinity(pod).PreferredDuringSchedulingIgnoredDuringExecution = w.weightedTerms(pod)
	},
	func(w *world, pod *v1.Pod) {
		podAntiAffinity(pod).PreferredDuringSchedulingIgnoredDuringExecution = w.weightedTerms(pod)
	},
}

var topologyKeys = []string{v1.LabelHostname, v1.LabelTopologyZone, rackLabel}

// requests may leave either resource out or set it to zero, which scoring tells apart.
func (w *world) requests() v1.ResourceList {
	list := v1.ResourceList{}
	if w.chance(90) {
		list[v1.ResourceCPU] = *resource.NewMilliQuantity(w.appetite*pick[int64](w.dice, 0, 50, 100, 250, 333, 500, 1000), resource.DecimalSI)
	}
	if w.chance(85) {
		list[v1.ResourceMemory] = *resource.NewQuantity(w.appetite*pick[int64](w.dice, 0, 100e6, 256<<20, 1<<30, 3<<30), resource.BinarySI)
	}
	return list
}

func (w *world) container(name string) v1.Container {
	image := pick(w.dice, "example.com/tiny:1", "example.com/web", "example.com/web:2", "example.com/db:3", "example.com:5000/model", "example.com/unseen:1")
	return v1.Container{Name: name, Image: image, Resources: v1.ResourceRequirements{Requests: w.requests()}}
}

func (w *world) addContainers(pod *v1.Pod) {
	for i := range w.IntN(4) {
		container := w.container(fmt.Sprint("init-", i))
		if w.chance(50) {
			container.RestartPolicy = ptr.To(v1.ContainerRestartPolicyAlways)
		}
		pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
	}
	if w.chance(40) {
		pod.Spec.Containers = append(pod.Spec.Containers, w.container("second"))
	}
	if w.chance(40) {
		pod.Spec.Overhead = v1.ResourceList{v1.ResourceCPU: resource.MustParse("120m"), v1.ResourceMemory: resource.MustParse("200Mi")}
	}
}

func (w *world) addPodLevelResources(pod *v1.Pod) {
	pod.Spec.Resources = &v1.ResourceRequirements{Requests: w.requests()}
	for _, containers := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for _, container := range containers {
			for name := range pod.Spec.Resources.Requests {
				delete(container.Resources.Requests, name) // containers may not ask for more than the pod
			}
		}
	}
}

func (w *world) addScarceResources(pod *v1.Pod) {
	resources := &pod.Spec.Containers[0].Resources
	resources.Limits = pick(w.dice,
		v1.ResourceList{fixture.GPU: resource.MustParse(pick(w.dice, "0", "1", "1", "2"))},
		v1.ResourceList{hugePages: resource.MustParse("256Mi")},
		v1.ResourceList{v1.ResourceEphemeralStorage: resource.MustParse("30Gi")},
	)
}

func (w *world) toleration() v1.Toleration {
	taint := pick(w.dice, taints...)
	return pick(w.dice,
		v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpEqual, Value: taint.Value, Effect: taint.Effect},
		v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpEqual, Value: "other"},
		v1.Toleration{Key: taint.Key, Operator: v1.TolerationOpExists},
		v1.Toleration{Operator: v1.TolerationOpExists, Effect: taint.Effect},
		v1.Toleration{Key: v1.TaintNodeUnschedulable, Operator: v1.TolerationOpExists},
	)
}

func (w *world) addTolerations(pod *v1.Pod) {
	pod.Spec.Tolerations = append(pod.Spec.Tolerations, several(w.dice, 1, 3, w.toleration)...)
}

func (w *world) nodeTerm() v1.NodeSelectorTerm {
	byName := v1.NodeSelectorTerm{MatchFields: []v1.NodeSelectorRequirement{{
		Key: metav1.ObjectNameField, Operator: pick(w.dice, v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn), Values: []string{w.randomNodeName()},
	}}}
	return pick(w.dice,
		fixture.NodeTerm(v1.LabelTopologyZone, v1.NodeSelectorOpIn, pick(w.dice, zones...), pick(w.dice, w.zones...)),
		fixture.NodeTerm(rackLabel, v1.NodeSelectorOpNotIn, "r0", "r1"),
		fixture.NodeTerm("disk", pick(w.dice, v1.NodeSelectorOpExists, v1.NodeSelectorOpExists, v1.NodeSelectorOpDoesNotExist)),
		fixture.NodeTerm("generation", pick(w.dice, v1.NodeSelectorOpGt, v1.NodeSelectorOpLt), "3"),
		byName,
	)
}

func (w *world) addNodeConstraints(pod *v1.Pod) {
	if w.chance(40) {
		fixture.Selects("disk", "ssd")(pod)
	}
	if w.chance(70) {
		nodeAffinity(pod).RequiredDuringSchedulingIgnoredDuringExecution = &v1.NodeSelector{NodeSelectorTerms: several(w.dice, 1, 3, w.nodeTerm)}
	}
}

func (w *world) addNodePreferences(pod *v1.Pod) {
	nodeAffinity(pod).PreferredDuringSchedulingIgnoredDuringExecution = several(w.dice, 1, 3, func() v1.PreferredSchedulingTerm {
		return v1.PreferredSchedulingTerm{Weight: int32(w.between(1, 100)), Preference: w.nodeTerm()}
	})
}

// addHostPort may pick an init container, whose port counts only if it is a sidecar.
func (w *world) addHostPort(pod *v1.Pod) {
	container := &pod.Spec.Containers[0]
	if len(pod.Spec.InitContainers) > 0 && w.chance(50) {
		container = &pod.Spec.InitContainers[0]
	}
	container.Ports = []v1.ContainerPort{{
		ContainerPort: 80,
		HostPort:      pick[int32](w.dice, 80, 80, 443),
		HostIP:        pick(w.dice, "", "0.0.0.0", "192.0.2.1", "192.0.2.2"),
		Protocol:      pick(w.dice, v1.ProtocolTCP, v1.ProtocolTCP, v1.ProtocolUDP),
	}}
}

// addRestartRule uses a feature that a node has to declare.
func (w *world) addRestartRule(pod *v1.Pod) {
	pod.Spec.Containers[0].RestartPolicy = ptr.To(v1.ContainerRestartPolicyNever)
	pod.Spec.Containers[0].RestartPolicyRules = []v1.ContainerRestartRule{{
		Action:    v1.ContainerRestartRuleActionRestartAllContainers,
		ExitCodes: &v1.ContainerRestartRuleOnExitCodes{Operator: v1.ContainerRestartRuleOnExitCodesOpIn, Values: []int32{1}},
	}}
}

// selector mostly selects the pod's own kind, and otherwise other kinds, single
// pods by a label of their own, everything or nothing.
func (w *world) selector(pod *v1.Pod) *metav1.LabelSelector {
	if w.chance(55) {
		return fixture.Selector("app", pod.Labels["app"])
	}
	expression := func(key string, operator metav1.LabelSelectorOperator, values ...string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
	}
	return pick(w.dice,
		fixture.Selector("app", pick(w.dice, apps...)),
		fixture.Selector("tier", pick(w.dice, tiers...)),
		expression("app", metav1.LabelSelectorOpIn, pick(w.dice, apps...), pod.Labels["app"]),
		expression("tier", metav1.LabelSelectorOpNotIn, pick(w.dice, tiers...)),
		expression(pick(w.dice, indexLabels...), metav1.LabelSelectorOpIn, "0", "1", "2"),
		expression(pick(w.dice, "canary", indexLabels[0]), pick(w.dice, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist)),
		pick(w.dice, &metav1.LabelSelector{}, nil),
	)
}

func (w *world) labelKeys(selector *metav1.LabelSelector) []string {
	if selector == nil || !w.chance(25) {
		return nil
	}
	return []string{pick(w.dice, revisionLabel, revisionLabel, revisionLabel, "absent", indexLabels[1])}
}

func (w *world) addSpread(pod *v1.Pod, action v1.UnsatisfiableConstraintAction) {
	policies := []*v1.NodeInclusionPolicy{nil, ptr.To(v1.NodeInclusionPolicyHonor), ptr.To(v1.NodeInclusionPolicyIgnore)}
	for _, i := range w.Perm(len(topologyKeys))[:w.between(1, 2)] {
		constraint := v1.TopologySpreadConstraint{
			TopologyKey:        topologyKeys[i],
			MaxSkew:            pick[int32](w.dice, 1, 1, 2, 4),
			WhenUnsatisfiable:  action,
			LabelSelector:      w.selector(pod),
			NodeAffinityPolicy: pick(w.dice, policies...),
			NodeTaintsPolicy:   pick(w.dice, policies...),
		}
		constraint.MatchLabelKeys = w.labelKeys(constraint.LabelSelector)
		if action == v1.DoNotSchedule && w.chance(20) {
			constraint.MinDomains = ptr.To(int32(w.between(2, 5)))
		}
		pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, constraint)
	}
}

func (w *world) term(pod *v1.Pod) v1.PodAffinityTerm {
	term := v1.PodAffinityTerm{TopologyKey: pick(w.dice, topologyKeys...), LabelSelector: w.selector(pod)}
	if keys := w.labelKeys(term.LabelSelector); w.chance(70) {
		term.MatchLabelKeys = keys
	} else {
		term.MismatchLabelKeys = keys
	}
	if w.chance(25) {
		term.Namespaces = some(w.dice, 60, namespaces...)
	}
	if w.chance(35) {
		term.NamespaceSelector = pick(w.dice, fixture.Selector("team", "red"), fixture.Selector("team", "blue"), &metav1.LabelSelector{})
	}
	return term
}

func (w *world) terms(pod *v1.Pod) []v1.PodAffinityTerm {
	return several(w.dice, 1, pick(w.dice, 1, 2), func() v1.PodAffinityTerm { return w.term(pod) })
}

// antiTerms favours the hostname, since wider keys soon shut a small cluster.
func (w *world) antiTerms(pod *v1.Pod) []v1.PodAffinityTerm {
	terms := w.terms(pod)
	for i := range terms {
		if w.chance(60) {
			terms[i].TopologyKey = v1.LabelHostname
		}
	}
	return terms
}

func (w *world) weightedTerms(pod *v1.Pod) []v1.WeightedPodAffinityTerm {
	return several(w.dice, 1, 2, func() v1.WeightedPodAffinityTerm {
		return v1.WeightedPodAffinityTerm{Weight: int32(w.between(1, 100)), PodAffinityTerm: w.term(pod)}
	})
}

func nodeAffinity(pod *v1.Pod) *v1.NodeAffinity { return ensure(&fixture.Affinity(pod).NodeAffinity) }
func podAffinity(pod *v1.Pod) *v1.PodAffinity   { return ensure(&fixture.Affinity(pod).PodAffinity) }
func podAntiAffinity(pod *v1.Pod) *v1.PodAntiAffinity {
	return ensure(&fixture.Affinity(pod).PodAntiAffinity)
}

func ensure[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}
