package bench

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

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
	flags.StringVar(&o.settings.Traces, "traces", "", "`folder` of Alibaba's cluster-trace-gpu-v2023, which adds the scenarios trace-*")
	flags.BoolVar(&o.profile, "profile", false, "write CPU and heap profiles of Stencil, and of the API server in the admission scenarios")
	flags.StringVar(&o.out, "out", "bin/bench", "directory for results.json, results.md, results.svg and profiles")
}

// complete fills in what follows from other flags and refuses what cannot run.
func (o *options) complete() error {
	s := &o.settings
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

// pick returns the chosen scenarios, each with only the chosen contenders.
func (o options) pick(all []Scenario) ([]Scenario, error) {
	var scenarioNames, contenderNames []string
	var picked []Scenario
	for _, scenario := range all {
		scenarioNames = append(scenarioNames, scenario.Name)
		if !matches(o.scenarios, scenario.Name) || (o.settings.Quick && len(o.scenarios) == 0 && scenario.QuickRounds == 0) {
			continue
		}
		contenderNames = append(contenderNames, scenario.contenderNames()...)
		scenario.Contenders = slices.DeleteFunc(slices.Clone(scenario.Contenders), func(c Contender) bool { return !matches(o.contenders, c.Name) })
		if len(scenario.Contenders) > 0 {
			picked = append(picked, scenario)
		}
	}
	if err := allMatch("--scenarios", o.scenarios, scenarioNames); err != nil {
		return nil, err
	}
	return picked, allMatch("--contenders", o.contenders, contenderNames)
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

func allMatch(flag string, patterns, names []string) error {
	var errs []error
	for _, pattern := range patterns {
		if !slices.ContainsFunc(names, func(name string) bool { return matches([]string{pattern}, name) }) {
			known := slices.Compact(slices.Sorted(slices.Values(names)))
			errs = append(errs, fmt.Errorf("%s: %q matches none of %s", flag, pattern, strings.Join(known, ", ")))
		}
	}
	return errors.Join(errs...)
}
