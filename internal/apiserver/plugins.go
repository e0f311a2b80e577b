package apiserver

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/kubernetes/pkg/apis/scheduling"
	"k8s.io/utils/ptr"
)

// Plugins are the API server's own admission plugins that change a pod, with
// the objects that they read. The zero value is a cluster that has none of those.
type Plugins struct {
	limitRanges     map[string][]*v1.LimitRange // by namespace
	priorities      map[string]*schedulingv1.PriorityClass
	defaultPriority *schedulingv1.PriorityClass
	runtimes        map[string]*nodev1.RuntimeClass
}

// Learn takes a LimitRange, PriorityClass or RuntimeClass, and ignores any other object.
func (p *Plugins) Learn(object runtime.Object) {
	if p.limitRanges == nil {
		p.limitRanges, p.priorities, p.runtimes = map[string][]*v1.LimitRange{}, map[string]*schedulingv1.PriorityClass{}, map[string]*nodev1.RuntimeClass{}
	}
	switch o := object.(type) {
	case *v1.LimitRange:
		p.limitRanges[o.Namespace] = append(p.limitRanges[o.Namespace], o)
	case *nodev1.RuntimeClass:
		p.runtimes[o.Name] = o
	case *schedulingv1.PriorityClass:
		p.priorities[o.Name] = o
		if o.GlobalDefault && (p.defaultPriority == nil || o.Value < p.defaultPriority.Value) {
			p.defaultPriority = o
		}
	}
}

// Admit changes a new pod, and returns why it would be refused, if it would.
// A second call changes only what has come up since, as when the API server
// runs its plugins again after a mutation.
func (p *Plugins) Admit(pod *v1.Pod) (refusal string) {
	Default(pod)
	p.addDefaultResources(pod)
	addServiceAccount(pod)
	addDefaultTolerations(pod)
	return cmp.Or(p.setPriority(pod), p.setRuntimeClass(pod))
}

func (p *Plugins) addDefaultResources(pod *v1.Pod) {
	for _, limits := range p.limitRanges[pod.Namespace] {
		for _, item := range limits.Spec.Limits {
			if item.Type != v1.LimitTypeContainer {
				continue
			}
			for _, c := range containers(pod) {
				c.Resources.Limits, c.Resources.Requests = filled(c.Resources.Limits, item.Default), filled(c.Resources.Requests, item.DefaultRequest)
			}
		}
	}
}

func containers(pod *v1.Pod) (all []*v1.Container) {
	for _, list := range [][]v1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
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

const (
	tokenVolumePrefix = "kube-api-access-"
	tokenPath         = "/var/run/secrets/kubernetes.io/serviceaccount"
)

// addServiceAccount takes the account to allow its token to be mounted, as it does by default.
func addServiceAccount(pod *v1.Pod) {
	if _, mirror := pod.Annotations[v1.MirrorPodAnnotationKey]; mirror {
		return
	}
	pod.Spec.ServiceAccountName = cmp.Or(pod.Spec.ServiceAccountName, "default")
	pod.Spec.DeprecatedServiceAccount = pod.Spec.ServiceAccountName
	if !ptr.Deref(pod.Spec.AutomountServiceAccountToken, true) {
		return
	}
	volume := slices.IndexFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return strings.HasPrefix(v.Name, tokenVolumePrefix) })
	for _, c := range containers(pod) {
		if slices.ContainsFunc(c.VolumeMounts, func(m v1.VolumeMount) bool { return m.MountPath == tokenPath }) {
			continue
		}
		if volume < 0 {
			volume, pod.Spec.Volumes = len(pod.Spec.Volumes), append(pod.Spec.Volumes, tokenVolume())
		}
		c.VolumeMounts = append(c.VolumeMounts, v1.VolumeMount{Name: pod.Spec.Volumes[volume].Name, ReadOnly: true, MountPath: tokenPath})
	}
}

func tokenVolume() v1.Volume {
	return v1.Volume{Name: tokenVolumePrefix + placeholderSuffix, VolumeSource: v1.VolumeSource{Projected: &v1.ProjectedVolumeSource{
		DefaultMode: new(v1.ProjectedVolumeSourceDefaultMode),
		Sources: []v1.VolumeProjection{
			{ServiceAccountToken: &v1.ServiceAccountTokenProjection{Path: "token", ExpirationSeconds: new(int64(3607))}},
			{ConfigMap: &v1.ConfigMapProjection{
				LocalObjectReference: v1.LocalObjectReference{Name: "kube-root-ca.crt"}, Items: []v1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}},
			}},
			{DownwardAPI: &v1.DownwardAPIProjection{Items: []v1.DownwardAPIVolumeFile{
				{Path: "namespace", FieldRef: &v1.ObjectFieldSelector{APIVersion: "v1", FieldPath: "metadata.namespace"}},
			}}},
		},
	}}}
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
func (p *Plugins) setPriority(pod *v1.Pod) string {
	name := pod.Spec.PriorityClassName
	class := p.priorities[name]
	switch value, isSystem := systemPriorities[name]; {
	case class != nil:
	case isSystem:
		class = &schedulingv1.PriorityClass{Value: value}
	case pod.Spec.Priority != nil:
		return ""
	case name != "":
		return fmt.Sprintf("there is no PriorityClass named %s", name)
	case p.defaultPriority != nil:
		class, pod.Spec.PriorityClassName = p.defaultPriority, p.defaultPriority.Name
	default:
		class = &schedulingv1.PriorityClass{}
	}
	pod.Spec.Priority = new(class.Value)
	pod.Spec.PreemptionPolicy = new(ptr.Deref(cmp.Or(class.PreemptionPolicy, pod.Spec.PreemptionPolicy), v1.PreemptLowerPriority))
	return ""
}

func (p *Plugins) setRuntimeClass(pod *v1.Pod) string {
	if pod.Spec.RuntimeClassName == nil {
		return ""
	}
	class := p.runtimes[*pod.Spec.RuntimeClassName]
	if class == nil {
		return fmt.Sprintf("there is no RuntimeClass named %s", *pod.Spec.RuntimeClassName)
	}
	if class.Overhead != nil {
		pod.Spec.Overhead = class.Overhead.PodFixed.DeepCopy()
	}
	s := class.Scheduling
	if s == nil {
		return ""
	}
	if labels.Conflicts(s.NodeSelector, pod.Spec.NodeSelector) {
		return "the nodeSelector conflicts with that of RuntimeClass " + class.Name
	}
	pod.Spec.NodeSelector = labels.Merge(s.NodeSelector, pod.Spec.NodeSelector)
	for _, t := range s.Tolerations {
		if !slices.ContainsFunc(pod.Spec.Tolerations, func(own v1.Toleration) bool { return own.MatchToleration(&t) }) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, t)
		}
	}
	return ""
}
