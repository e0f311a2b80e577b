package upstream

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubeschedulerv1 "k8s.io/kube-scheduler/config/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/validation"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/helper"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/ptr"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
)

// Profile is a kube-scheduler profile, in the terms of the rules that Stencil
// computes itself.
type Profile struct {
	// Filters says which of those rules may refuse a node.
	Filters struct{ Ports, Resources, Spread, PodAffinity bool }
	Weights Weights
	// Packs is set unless the profile disables GPUPacking.
	Packs bool

	// The arguments of a plugin that is disabled are its zero value.
	Fit         config.NodeResourcesFitArgs
	Balance     config.NodeResourcesBalancedAllocationArgs
	Spread      config.PodTopologySpreadArgs
	PodAffinity config.InterPodAffinityArgs
	Volumes     config.VolumeBindingArgs
	// AddedAffinity applies to every pod, beside its own.
	AddedAffinity *v1.NodeAffinity
	// Preemption is nil if it is disabled.
	Preemption *config.DefaultPreemptionArgs
}

// Weights are those of the scores. A score that is disabled has weight 0.
type Weights struct {
	Taints, NodeAffinity, Fit, Balance, Images, Spread, PodAffinity, Volumes, Devices int64
}

// loadProfile defaults, converts and validates a profile the way kube-scheduler
// does, strict decoding of the plugins' arguments included. It changes the given one.
func loadProfile(given *kubeschedulerv1.KubeSchedulerProfile) (*config.KubeSchedulerProfile, error) {
	var versioned kubeschedulerv1.KubeSchedulerConfiguration
	if given != nil {
		versioned.Profiles = append(versioned.Profiles, *given)
		versioned.Profiles[0].SchedulerName = ptr.To("stencil")
	}
	if err := versioned.DecodeNestedObjects(scheme.Codecs.UniversalDeserializer()); err != nil {
		return nil, err
	}
	scheme.Scheme.Default(&versioned)
	var internal config.KubeSchedulerConfiguration
	if err := scheme.Scheme.Convert(&versioned, &internal, nil); err != nil {
		return nil, err
	}
	internal.APIVersion = kubeschedulerv1.SchemeGroupVersion.String()
	if err := validation.ValidateKubeSchedulerConfiguration(&internal); err != nil {
		return nil, err
	}
	return &internal.Profiles[0], nil
}

// takePacking reports whether a profile leaves packing on, by the rules for a default plugin.
// It takes the name out of the enabled ones, since kube-scheduler knows no such plugin.
func takePacking(plugins *kubeschedulerv1.Plugins) bool {
	on := true
	if plugins == nil {
		return on
	}
	named := func(p kubeschedulerv1.Plugin) bool { return p.Name == configv1alpha1.GPUPacking }
	for _, set := range []*kubeschedulerv1.PluginSet{&plugins.MultiPoint, &plugins.Score} {
		disabled := slices.ContainsFunc(set.Disabled, func(p kubeschedulerv1.Plugin) bool { return named(p) || p.Name == "*" })
		on = on && !disabled || slices.ContainsFunc(set.Enabled, named)
		set.Enabled = slices.DeleteFunc(set.Enabled, named)
	}
	return on
}

// summarise reads a profile, given the plugins that it expands to.
func summarise(profile *config.KubeSchedulerProfile, enabled *config.Plugins) (*Profile, error) {
	if err := checkPairs(enabled); err != nil {
		return nil, err
	}
	p := &Profile{
		Weights: Weights{
			Taints:       weight(enabled, names.TaintToleration),
			NodeAffinity: weight(enabled, names.NodeAffinity),
			Fit:          weight(enabled, names.NodeResourcesFit),
			Balance:      weight(enabled, names.NodeResourcesBalancedAllocation),
			Images:       weight(enabled, names.ImageLocality),
			Spread:       weight(enabled, names.PodTopologySpread),
			PodAffinity:  weight(enabled, names.InterPodAffinity),
			Volumes:      weight(enabled, names.VolumeBinding),
			Devices:      weight(enabled, names.DynamicResources),
		},
	}
	p.Filters.Ports = has(enabled.Filter, names.NodePorts)
	p.Filters.Resources = has(enabled.Filter, names.NodeResourcesFit)
	p.Filters.Spread = has(enabled.Filter, names.PodTopologySpread)
	p.Filters.PodAffinity = has(enabled.Filter, names.InterPodAffinity)
	for _, c := range profile.PluginConfig {
		p.takeArguments(c.Args)
	}
	if !has(enabled.PostFilter, names.DefaultPreemption) {
		p.Preemption = nil
	}
	return p, nil
}

func (p *Profile) takeArguments(args runtime.Object) {
	switch args := args.(type) {
	case *config.NodeResourcesFitArgs:
		p.Fit = *args
	case *config.NodeResourcesBalancedAllocationArgs:
		p.Balance = *args
	case *config.PodTopologySpreadArgs:
		p.Spread = *args
	case *config.InterPodAffinityArgs:
		p.PodAffinity = *args
	case *config.VolumeBindingArgs:
		p.Volumes = *args
	case *config.NodeAffinityArgs:
		p.AddedAffinity = args.AddedAffinity
	case *config.DefaultPreemptionArgs:
		p.Preemption = args
	}
}

// ScoresOf returns a shape's score for each percentage of use, from 0 to 100.
func ScoresOf(points []config.UtilizationShapePoint) (scores []int64) {
	var shape helper.FunctionShape
	for _, point := range points {
		shape = append(shape, helper.FunctionShapePoint{
			Utilization: int64(point.Utilization),
			Score:       int64(point.Score) * (fwk.MaxScore / config.MaxCustomPriorityScore),
		})
	}
	scoreAt := helper.BuildBrokenLinearFunction(shape)
	for percent := range int64(101) {
		scores = append(scores, scoreAt(percent))
	}
	return scores
}

// checkPairs refuses a plugin that runs without the step that prepares it.
// kube-scheduler would start, and then fail on every pod.
func checkPairs(enabled *config.Plugins) error {
	for _, name := range []string{
		names.NodePorts, names.NodeResourcesFit, names.PodTopologySpread, names.InterPodAffinity,
		names.NodeDeclaredFeatures, names.VolumeRestrictions, names.VolumeBinding, names.DynamicResources,
	} {
		if has(enabled.Filter, name) && !has(enabled.PreFilter, name) {
			return fmt.Errorf("plugin %s is enabled at filter but not at preFilter, which it needs", name)
		}
	}
	for _, name := range []string{names.TaintToleration, names.PodTopologySpread, names.InterPodAffinity} {
		if has(enabled.Score, name) && !has(enabled.PreScore, name) {
			return fmt.Errorf("plugin %s is enabled at score but not at preScore, which it needs", name)
		}
	}
	return nil
}

func has(set config.PluginSet, name string) bool {
	return slices.ContainsFunc(set.Enabled, func(p config.Plugin) bool { return p.Name == name })
}

func weight(enabled *config.Plugins, name string) int64 {
	for _, p := range enabled.Score.Enabled {
		if p.Name == name {
			return int64(p.Weight)
		}
	}
	return 0
}
