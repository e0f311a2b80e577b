package simulate

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/kubernetes/pkg/apis/scheduling"
)

// This file does what the API server's own plugins do to a new pod. Those that
// can refuse it return the reason.

func (a *admission) addDefaultResources(pod *v1.Pod) {
	for _, limits := range a.limitRanges[pod.Namespace] {
		for _, item := range limits.Spec.Limits {
			if item.Type != v1.LimitTypeContainer {
				continue
			}
			for _, containers := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
				for i := range containers {
					r := &containers[i].Resources
					r.Limits, r.Requests = filled(r.Limits, item.Default), filled(r.Requests, item.DefaultRequest)
				}
			}
		}
	}
}

func filled(list, defaults v1.ResourceList) v1.ResourceList {
	for name, amount := range defaults {
		if list == nil {
			list = v1.ResourceList{}
		}
		if _, has := list[name]; !has {
			list[name] = amount
		}
	}
	return list
}

func addDefaultTolerations(pod *v1.Pod) {
	for _, key := range []string{v1.TaintNodeNotReady, v1.TaintNodeUnreachable} {
		if !slices.ContainsFunc(pod.Spec.Tolerations, func(t v1.Toleration) bool {
			return (t.Key == key || t.Key == "") && (t.Effect == v1.TaintEffectNoExecute || t.Effect == "")
		}) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations,
				v1.Toleration{Key: key, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute, TolerationSeconds: new(int64(300))})
		}
	}
}

// systemPriorities are the classes that every cluster has.
var systemPriorities = map[string]int32{
	scheduling.SystemClusterCritical: scheduling.SystemCriticalPriority,
	scheduling.SystemNodeCritical:    scheduling.SystemCriticalPriority + 1000,
}

// setPriority lets a number stand that is given without a class, which spares a what-if the class.
func (a *admission) setPriority(pod *v1.Pod) string {
	name := pod.Spec.PriorityClassName
	class := find[*schedulingv1.PriorityClass](a.store, "", name)
	switch value, isSystem := systemPriorities[name]; {
	case class != nil:
	case isSystem:
		class = &schedulingv1.PriorityClass{Value: value}
	case pod.Spec.Priority != nil:
		return ""
	case name != "":
		return fmt.Sprintf("there is no PriorityClass named %s", name)
	case a.defaultPriority != nil:
		class = a.defaultPriority
	default:
		class = &schedulingv1.PriorityClass{}
	}
	if pod.Spec.Priority = &class.Value; class.PreemptionPolicy != nil {
		pod.Spec.PreemptionPolicy = class.PreemptionPolicy
	}
	return ""
}

func (a *admission) setRuntimeClass(pod *v1.Pod) string {
	if pod.Spec.RuntimeClassName == nil {
		return ""
	}
	class := find[*nodev1.RuntimeClass](a.store, "", *pod.Spec.RuntimeClassName)
	if class == nil {
		return fmt.Sprintf("there is no RuntimeClass named %s", *pod.Spec.RuntimeClassName)
	}
	if class.Overhead != nil {
		pod.Spec.Overhead = class.Overhead.PodFixed
	}
	if s := class.Scheduling; s != nil {
		if labels.Conflicts(s.NodeSelector, pod.Spec.NodeSelector) {
			return "the nodeSelector conflicts with that of RuntimeClass " + class.Name
		}
		pod.Spec.NodeSelector = labels.Merge(s.NodeSelector, pod.Spec.NodeSelector)
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, s.Tolerations...)
	}
	return ""
}

// mergeLabelKeys writes the matchLabelKeys and mismatchLabelKeys of affinity terms into their selectors, for some of the pod's labels.
func mergeLabelKeys(pod *v1.Pod, own map[string]string) {
	merge := func(required []v1.PodAffinityTerm, preferred []v1.WeightedPodAffinityTerm) {
		terms := slices.Clone(required)
		for _, weighted := range preferred {
			terms = append(terms, weighted.PodAffinityTerm)
		}
		for _, term := range terms {
			require(term.LabelSelector, term.MatchLabelKeys, metav1.LabelSelectorOpIn, own)
			require(term.LabelSelector, term.MismatchLabelKeys, metav1.LabelSelectorOpNotIn, own)
		}
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAffinity != nil {
		merge(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := pod.Spec.Affinity; a != nil && a.PodAntiAffinity != nil {
		merge(a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution, a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
}

func require(selector *metav1.LabelSelector, keys []string, operator metav1.LabelSelectorOperator, own map[string]string) {
	for _, key := range keys {
		if value, has := own[key]; has && selector != nil {
			selector.MatchExpressions = append(selector.MatchExpressions, metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: []string{value}})
		}
	}
}
