package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/stencil-scheduler/stencil/test/internal/bench/perfsuite"
	"github.com/stencil-scheduler/stencil/test/internal/bench/results"
)

// The size that the targets are set for, and the limits of any other.
const (
	fullNodes = 5000
	fullPods  = 10000

	minNodes, maxNodes = 30, 50000
	minPods            = 40
	// More pods than this for each node may not fit.
	maxPodsPerNode = 20
)

type options struct {
	settings              Settings
	scenarios, contenders []string
	repeats               int
	out                   string
	list, profile         bool
	// noSuite is why scheduler_perf was not found.
	noSuite error
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.list, "list", false, "list the scenarios and their contenders, and run nothing")
	flags.StringSliceVar(&o.scenarios, "scenarios", nil, "run only these scenarios: names, or patterns such as 'decide-*'")
	flags.StringSliceVar(&o.contenders, "contenders", nil, "run only these contenders: names, or patterns such as 'stencil*'")
	flags.BoolVar(&o.settings.Quick, "quick", false, "run the main scenarios, at full size but in fewer rounds")
	flags.IntVar(&o.repeats, "repeats", 0, "runs of each contender (default: the scenario's own, see --list)")
	flags.IntVar(&o.settings.Nodes, "nodes", fullNodes, "nodes in the cluster")
	flags.IntVar(&o.settings.Pods, "pods", 0, "pods in a backlog; other counts scale with it (default: twice --nodes)")
	flags.DurationVar(&o.settings.Window, "window", 2*time.Second, "how long kube-scheduler runs where only its rate is wanted; 0 has it place every pod")
	flags.StringVar(&o.settings.Traces, "traces", "", "`folder` of Alibaba's cluster-trace-gpu-v2023 and of lingjun/, philly/ and helios-venus/, which adds the scenarios that need them")
	flags.StringVar(&o.settings.SchedulerPerf, "scheduler-perf", "", "`folder` of Kubernetes' test/integration/scheduler_perf, for the scenarios perf-* (default: that in Go's module cache)")
	flags.BoolVar(&o.profile, "profile", false, "write CPU and heap profiles of Stencil, and of the API server in the admission scenarios")
	flags.StringVar(&o.out, "out", "bin/bench", "directory for results.json, results.md, results.svg and profiles")
}

// complete fills in what follows from other flags and refuses what cannot run.
func (o *options) complete(ctx context.Context) (err error) {
	s := &o.settings
	if s.SchedulerPerf == "" {
		if s.SchedulerPerf, err = perfsuite.Locate(ctx); err != nil {
			o.noSuite = fmt.Errorf("scheduler_perf was not found, and --scheduler-perf names no folder: %w", err)
		}
	}
	if s.Pods == 0 {
		s.Pods = s.Nodes * fullPods / fullNodes
	}
	switch {
	case s.Nodes < minNodes || s.Nodes > maxNodes:
		return fmt.Errorf("--nodes is %d; it must be from %d to %d", s.Nodes, minNodes, maxNodes)
	case s.Pods < minPods || s.Pods > s.Nodes*maxPodsPerNode:
		return fmt.Errorf("--pods is %d; for %d nodes it must be from %d to %d", s.Pods, s.Nodes, minPods, s.Nodes*maxPodsPerNode)
	case s.Window < 0:
		return fmt.Errorf("--window is %s; it must not be negative", s.Window)
	case o.repeats < 0:
		return fmt.Errorf("--repeats is %d; it must be positive", o.repeats)
	}
	return nil
}

// caveats say what keeps a run's verdicts from being final.
func (o options) caveats() []string {
	var caveats []string
	if s := o.settings; s.Nodes != fullNodes || s.Pods != fullPods {
		caveats = append(caveats, fmt.Sprintf("The targets are set for %s nodes and %s pods; this run had %s and %s.",
			results.Count(fullNodes), results.Count(fullPods), results.Count(s.Nodes), results.Count(s.Pods)))
	}
	if o.profile {
		caveats = append(caveats, "Profiling was on, which slows what it looks at.")
	}
	return caveats
}

func (o options) rounds(scenario Scenario) int {
	switch {
	case o.repeats > 0:
		return o.repeats
	case o.settings.Quick:
		return max(1, scenario.QuickRounds)
	default:
		return scenario.Rounds
	}
}

// pick returns the chosen scenarios, each with only the chosen contenders, and
// apart from them those that cannot run.
func (o options) pick(all []Scenario) (picked []Scenario, leftOut results.LeftOut, err error) {
	var scenarioNames, mainNames, contenderNames []string
	leftOut = results.LeftOut{}
	if o.noSuite != nil && o.wants(Scenario{}) {
		leftOut[o.noSuite.Error()] = []string{"perf-*"}
	}
	for _, scenario := range all {
		scenarioNames = append(scenarioNames, scenario.names()...)
		if !scenario.OnRequest {
			mainNames = append(mainNames, cmp.Or(scenario.Group, scenario.Name))
		}
		if !o.wants(scenario) {
			continue
		}
		if scenario.LeftOut != "" {
			leftOut[scenario.LeftOut] = append(leftOut[scenario.LeftOut], scenario.Name)
		}
		contenderNames = append(contenderNames, scenario.contenderNames()...)
		scenario.Contenders = slices.DeleteFunc(slices.Clone(scenario.Contenders), func(c Contender) bool { return !matches(o.contenders, c.Name) })
		if len(scenario.Contenders) > 0 {
			picked = append(picked, scenario)
		}
	}
	if err := allMatch("--scenarios", o.scenarios, scenarioNames, mainNames); err != nil {
		return nil, nil, errors.Join(err, o.noSuite)
	}
	if len(contenderNames) == 0 && !o.list {
		return nil, nil, fmt.Errorf("nothing can run:%s", strings.TrimRight(leftOut.String(), "\n"))
	}
	return picked, leftOut, allMatch("--contenders", o.contenders, contenderNames, contenderNames)
}

func (o options) wants(s Scenario) bool {
	if len(o.scenarios) == 0 {
		return !s.OnRequest && (!o.settings.Quick || s.QuickRounds > 0)
	}
	return slices.ContainsFunc(s.names(), func(name string) bool { return matches(o.scenarios, name) })
}

func (s Scenario) names() []string {
	return slices.DeleteFunc([]string{s.Name, s.Group}, func(name string) bool { return name == "" })
}

func (s Scenario) contenderNames() []string {
	var names []string
	for _, contender := range s.Contenders {
		names = append(names, contender.Name)
	}
	return names
}

// matches is true of every name if there are no patterns.
func matches(patterns []string, name string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern string) bool {
		ok, _ := path.Match(pattern, name) // A malformed pattern matches nothing, which allMatch reports.
		return ok
	})
}

// allMatch suggests the hints for a pattern that matches no name.
func allMatch(flag string, patterns, names, hints []string) error {
	var errs []error
	for _, pattern := range patterns {
		if !slices.ContainsFunc(names, func(name string) bool { return matches([]string{pattern}, name) }) {
			known := slices.Compact(slices.Sorted(slices.Values(hints)))
			errs = append(errs, fmt.Errorf("%s: %q matches none of %s", flag, pattern, strings.Join(known, ", ")))
		}
	}
	return errors.Join(errs...)
}
