package timeline

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/scheduler"
	"github.com/stencil-scheduler/stencil/test/internal/trace"
)

const maxNodeGPUs = 1024

type options struct {
	philly, helios, swf, synthetic string
	sizes                          map[string]int
	nodeGPUs                       int
	layouts, knowledge, policies   []string
	first, forecast                uint
	seed                           uint64
	preemptible                    bool
	config, chart, cpuProfile      string
}

func (o *options) addFlags(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.StringVar(&o.philly, "philly", "", "CSV `file` of Philly's jobs, with philly_vc.csv beside it")
	flags.StringVar(&o.helios, "helios", "", "CSV `file` of Helios' jobs")
	flags.StringVar(&o.swf, "swf", "", "`file` in the Standard Workload Format")
	flags.StringVar(&o.synthetic, "synthetic", "", "`mix` to draw jobs from: gangs or hpc")
	flags.StringToIntVar(&o.sizes, "tenant-nodes", nil, "each tenant's nodes, such as a=20,b=2, in place of the trace's")
	flags.IntVar(&o.nodeGPUs, "node-gpus", trace.DefaultNodeGPUs, "GPUs of a node, for --swf; fewer if that does not divide its MaxProcs")
	flags.UintVar(&o.first, "first", 0, "replay only this `number` of jobs (default: all)")
	flags.StringSliceVar(&o.layouts, "layout", []string{string(Own)}, "own, shared, or both with a comma")
	flags.StringSliceVar(&o.knowledge, "knowledge", []string{string(Exact)}, "what is known of durations: any of exact, limits, guesses, requested, none")
	flags.StringSliceVar(&o.policies, "policies", nil, "any of stencil, fcfs, skipping, easy, shortest (default: all)")
	flags.Uint64Var(&o.seed, "seed", 1, "seed of the estimates, of synthetic jobs and of Stencil's ties")
	flags.BoolVar(&o.preemptible, "preemptible", false, `label all pods stencil.sh/preemptible: "true"`)
	flags.UintVar(&o.forecast, "forecast", 0, "judge the forecast start of one in this `number` of jobs that wait (default: of none)")
	flags.StringVar(&o.config, "config", "", "Stencil's config `file`")
	flags.StringVar(&o.chart, "chart", "", "write a chart to this SVG `file`")
	flags.StringVar(&o.cpuProfile, "cpuprofile", "", "write a CPU profile of the replays to this `file`")
}

// plan returns the setups, which share one history, and the policies to replay on each.
func (o *options) plan() (setups []Setup, policies []Policy, err error) {
	layouts, layoutErr := choose("--layout", o.layouts, []Layout{Own, Shared})
	knowledge, knowledgeErr := choose("--knowledge", o.knowledge, []Knowledge{Exact, Limits, Guesses, Requested, None})
	policies, policyErr := choose("--policies", o.policies, Policies)
	config, configErr := o.readConfig()
	if err := errors.Join(layoutErr, knowledgeErr, policyErr, configErr, o.checkChart()); err != nil {
		return nil, nil, err
	}
	history, err := o.history()
	if err != nil {
		return nil, nil, err
	}
	if o.first > 0 && o.first < uint(len(history.Jobs)) {
		history.Jobs = history.Jobs[:o.first]
	}
	if slices.Contains(knowledge, Requested) && !slices.ContainsFunc(history.Jobs, func(job trace.Job) bool { return job.Requested > 0 }) {
		return nil, nil, fmt.Errorf("--knowledge: %s has no requested times", history.Name)
	}
	for _, layout := range layouts {
		for _, k := range knowledge {
			setups = append(setups, Setup{History: history, Layout: layout, Knowledge: k, Seed: o.seed, Preemptible: o.preemptible, Config: config, ForecastOneIn: o.forecast})
		}
	}
	return setups, policies, nil
}

// checkChart comes before the run, which may be long, and keeps a slip from overwriting the trace.
func (o *options) checkChart() error {
	if o.chart == "" {
		return nil
	}
	if !strings.EqualFold(filepath.Ext(o.chart), ".svg") {
		return fmt.Errorf("--chart: %s does not end in .svg", o.chart)
	}
	folder := filepath.Dir(o.chart)
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return fmt.Errorf("--chart: there is no folder %s", folder)
	}
	return nil
}

// choose returns the named choices, or all if none is named.
func choose[T ~string](flag string, names []string, all []T) ([]T, error) {
	if len(names) == 0 {
		return all, nil
	}
	chosen := make([]T, len(names))
	for i, name := range names {
		chosen[i] = T(name)
		if !slices.Contains(all, chosen[i]) {
			return nil, fmt.Errorf("%s: %q is none of %q", flag, name, all)
		}
	}
	return chosen, nil
}

func (o *options) history() (*trace.History, error) {
	switch {
	case o.philly != "":
		return trace.ReadPhilly(o.philly, o.sizes)
	case o.helios != "":
		return trace.ReadHelios(o.helios, o.sizes)
	case o.swf == "":
		return Draw(o.synthetic, o.seed)
	case o.nodeGPUs < 1 || o.nodeGPUs > maxNodeGPUs:
		return nil, fmt.Errorf("--node-gpus is %d; it must be from 1 to %d", o.nodeGPUs, maxNodeGPUs)
	default:
		return trace.ReadSWF(o.swf, o.sizes, o.nodeGPUs)
	}
}

// Draw returns a history of the mix with that name.
func Draw(name string, seed uint64) (*trace.History, error) {
	var names []string
	for _, mix := range trace.Mixes {
		if mix.Name == name {
			return mix.Draw(rand.New(rand.NewPCG(seed, 0)))
		}
		names = append(names, mix.Name)
	}
	return nil, fmt.Errorf("the mix %q is none of %q", name, names)
}

func (o *options) readConfig() (configv1alpha1.Scheduler, error) {
	var config configv1alpha1.Configuration
	if o.config == "" {
		return config.Scheduler, nil
	}
	data, err := os.ReadFile(o.config)
	if err != nil {
		return config.Scheduler, err
	}
	if err = yaml.UnmarshalStrict(data, &config); err == nil {
		err = scheduler.Validate(config.Scheduler)
	}
	if err != nil {
		return config.Scheduler, fmt.Errorf("%s: %w", o.config, err)
	}
	return config.Scheduler, nil
}
