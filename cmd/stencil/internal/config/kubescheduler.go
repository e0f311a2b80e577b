package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	kubeschedulerv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
)

const (
	kubeSchedulerKind = "KubeSchedulerConfiguration"
	everyNodeCounts   = "Stencil always compares all nodes"
)

// harmless are the fields of a KubeSchedulerConfiguration that tune
// kube-scheduler's process and say nothing about where a pod may go.
var harmless = []Note{
	{"clientConnection", "use --kubeconfig; Stencil sets no rate limit of its own"},
	{"delayCacheUntilActive", "a standby always keeps its caches warm"},
	{"enableContentionProfiling", "use --pprof-address"},
	{"enableProfiling", "use --pprof-address"},
	{"leaderElection", "Stencil always elects a leader for each scheduler name"},
	{"parallelism", "Stencil makes its decisions in one loop"},
	{"percentageOfNodesToScore", everyNodeCounts},
	{"podInitialBackoffSeconds", "Stencil has its own backoff"},
	{"podMaxBackoffSeconds", "Stencil has its own backoff"},
}

// fromKubeScheduler takes the profile that applies from kube-scheduler's config.
func fromKubeScheduler(document []byte, schedulerName string) (*File, error) {
	config, err := decodeStrictly[kubeschedulerv1.KubeSchedulerConfiguration](document)
	if err != nil {
		return nil, err
	}
	if len(config.Extenders) > 0 {
		return nil, errors.New("extenders: Stencil calls no extenders, and would place pods that they refuse")
	}
	chosen, err := chooseProfile(config.Profiles, schedulerName)
	if err != nil {
		return nil, err
	}
	var present map[string]json.RawMessage
	if err := json.Unmarshal(document, &present); err != nil {
		return nil, err
	}

	file := &File{}
	for _, note := range harmless {
		if _, ok := present[note.Field]; ok {
			file.NoEffect = append(file.NoEffect, note)
		}
	}
	for i, profile := range config.Profiles {
		if path := fmt.Sprintf("profiles[%d]", i); i == chosen {
			file.Scheduler.Profile, file.profilePath = &profile, path
		} else {
			file.NoEffect = append(file.NoEffect, Note{path,
				fmt.Sprintf("it is for %q, and this scheduler uses the profile of %q", nameOf(profile), nameOf(config.Profiles[chosen]))})
		}
	}
	return file, nil
}

// chooseProfile returns the index of the profile that has the scheduler's
// name, else of the only one, else of default-scheduler's.
func chooseProfile(profiles []kubeschedulerv1.KubeSchedulerProfile, schedulerName string) (int, error) {
	if len(profiles) <= 1 {
		return 0, nil
	}
	var names []string
	for i, profile := range profiles {
		if slices.Contains(names, nameOf(profile)) {
			return 0, fmt.Errorf("profiles[%d].schedulerName: a second profile is named %q", i, nameOf(profile))
		}
		names = append(names, nameOf(profile))
	}
	for _, name := range []string{schedulerName, v1.DefaultSchedulerName} {
		if i := slices.Index(names, name); i >= 0 {
			return i, nil
		}
	}
	return 0, fmt.Errorf("profiles: cannot choose among %s: name one %q", strings.Join(names, ", "), schedulerName)
}

func nameOf(profile kubeschedulerv1.KubeSchedulerProfile) string {
	return ptr.Deref(profile.SchedulerName, v1.DefaultSchedulerName)
}
