package config

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	kubeschedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"

	"github.com/stencil-scheduler/stencil/scheduler"
)

const ownProfilePath = "scheduler.profile"

// checkScheduler validates the scheduler's settings. It looks at the names and
// weights of plugins first, which kube-scheduler passes over or reports obscurely.
func (f *File) checkScheduler() error {
	if profile := f.Scheduler.Profile; profile != nil {
		if err := f.checkPlugins(profile); err != nil {
			return err
		}
		if profile.PercentageOfNodesToScore != nil {
			f.NoEffect = append(f.NoEffect, Note{f.profilePath + ".percentageOfNodesToScore", everyNodeCounts})
		}
	}
	if err := scheduler.Validate(f.Scheduler); err != nil {
		return errors.New(strings.NewReplacer(ownProfilePath, f.profilePath, "strict decoding error: ", "").Replace(err.Error()))
	}
	return nil
}

func (f *File) checkPlugins(profile *kubeschedulerv1.KubeSchedulerProfile) error {
	known := plugins.NewInTreeRegistry()
	for i, c := range profile.PluginConfig {
		if known[c.Name] == nil {
			return fmt.Errorf("%s.pluginConfig[%d].name: there is no plugin %q", f.profilePath, i, c.Name)
		}
	}
	if profile.Plugins == nil {
		return nil
	}
	for field, value := range reflect.ValueOf(*profile.Plugins).Fields() {
		point, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		path := f.profilePath + ".plugins." + point
		set, _ := reflect.TypeAssert[kubeschedulerv1.PluginSet](value)
		for i, plugin := range set.Enabled {
			if known[plugin.Name] == nil {
				return fmt.Errorf("%s.enabled[%d].name: there is no plugin %q", path, i, plugin.Name)
			}
			if plugin.Weight != nil && *plugin.Weight < 0 {
				return fmt.Errorf("%s.enabled[%d].weight: the weight of %s must not be negative", path, i, plugin.Name)
			}
		}
		for i, plugin := range set.Disabled {
			// Only a note: files outlive the plugins that they disable.
			if plugin.Name != "*" && known[plugin.Name] == nil {
				f.NoEffect = append(f.NoEffect, Note{fmt.Sprintf("%s.disabled[%d]", path, i), fmt.Sprintf("there is no plugin %q", plugin.Name)})
			}
		}
	}
	return nil
}
