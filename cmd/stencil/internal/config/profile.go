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

// checkScheduler validates the scheduler's settings, and also catches the
// misspelt names of plugins that kube-scheduler passes over in silence.
func (f *File) checkScheduler() error {
	if err := scheduler.Validate(f.Scheduler); err != nil {
		return errors.New(strings.NewReplacer(ownProfilePath, f.profilePath, "strict decoding error: ", "").Replace(err.Error()))
	}
	profile := f.Scheduler.Profile
	if profile == nil {
		return nil
	}
	known := plugins.NewInTreeRegistry()
	for i, c := range profile.PluginConfig {
		if known[c.Name] == nil {
			return fmt.Errorf("%s.pluginConfig[%d].name: there is no plugin %q", f.profilePath, i, c.Name)
		}
	}
	if profile.PercentageOfNodesToScore != nil {
		f.NoEffect = append(f.NoEffect, Note{f.profilePath + ".percentageOfNodesToScore", everyNodeCounts})
	}
	if profile.Plugins == nil {
		return nil
	}
	for field, value := range reflect.ValueOf(*profile.Plugins).Fields() {
		point, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		set, _ := reflect.TypeAssert[kubeschedulerv1.PluginSet](value)
		for i, plugin := range set.Disabled {
			// Only a note: files outlive the plugins that they disable.
			if plugin.Name != "*" && known[plugin.Name] == nil {
				path := fmt.Sprintf("%s.plugins.%s.disabled[%d]", f.profilePath, point, i)
				f.NoEffect = append(f.NoEffect, Note{path, fmt.Sprintf("there is no plugin %q", plugin.Name)})
			}
		}
	}
	return nil
}
