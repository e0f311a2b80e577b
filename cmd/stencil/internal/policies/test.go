package policies

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/ruleset"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/policies"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

type testOptions struct {
	paths  []string
	format cli.Format
}

func newTestCommand(env *cli.Env) *cobra.Command {
	var opts testOptions
	cmd := &cobra.Command{
		Use:   "test [FILE...]",
		Short: "Run the examples in rule files",
		Long: `Run the examples in rule files and folders, or with none those of the rules
that come with Stencil. It shows how a failed example differs, names the checks
that no example breaks, and gives each rule's cost in CEL's units. The exit code
is 3 if an example fails.

It needs a cluster only for a custom kind whose CRD is not among the files.`,
		Example: `  # Test your own rules
  stencil policies test -f rules

  # Test the built-in rules and the pack
  stencil policies test`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			opts.paths = append(opts.paths, paths...)
			return opts.run(cmd.Context(), env)
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
	}
	cmd.Flags().StringArrayVarP(&opts.paths, "filename", "f", nil, ruleFilesUsage)
	cli.CompleteFiles(cmd, "filename")
	cli.AddOutputFlag(cmd, &opts.format, cli.JSON, cli.YAML)
	return cmd
}

func (o *testOptions) run(ctx context.Context, env *cli.Env) error {
	given := &ruleset.Set{}
	if err := given.ReadFiles(o.paths, env.In); err != nil {
		return err
	}
	if len(o.paths) == 0 {
		given.Rules = policies.Shipped()
	} else if len(given.Rules) == 0 {
		return errors.New("the files hold no rule")
	}
	trials, err := tryAll(ctx, given, clusterIfAsked(ctx, env))
	if err != nil {
		return err
	}
	if o.format.Structured() {
		err = o.format.Encode(env.Out, map[string][]policies.Trial{"rules": trials})
	} else {
		printTrials(env, given, trials)
	}
	if failed := failures(trials...); err == nil && failed > 0 {
		err = cli.Nof("%s failed", term.Count(failed, "example"))
	}
	return err
}

func tryAll(ctx context.Context, given *ruleset.Set, cluster kinds.Finder) ([]policies.Trial, error) {
	trials, faults := make([]policies.Trial, len(given.Rules)), make([]error, len(given.Rules))
	for i, rule := range given.Rules {
		trials[i], faults[i] = given.Try(ctx, rule, time.Now(), cluster)
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return trials, errors.Join(faults...)
}

func failures(trials ...policies.Trial) (failed int) {
	for _, trial := range trials {
		failed += len(slices.DeleteFunc(slices.Clone(trial.Examples), func(o policies.Outcome) bool { return o.Passed }))
	}
	return failed
}

func printTrials(env *cli.Env, given *ruleset.Set, trials []policies.Trial) {
	examples, unreached, width := 0, 0, 0
	for _, trial := range trials {
		width = max(width, len(trial.Rule))
	}
	for _, trial := range trials {
		examples, unreached = examples+len(trial.Examples), unreached+len(trial.Unreached)
		verdict, detail := "ok", term.Count(len(trial.Examples), "example")+", cost "+term.Number(int(trial.Cost))
		if failures(trial) > 0 {
			verdict = "FAIL"
		} else if len(trial.Examples) == 0 {
			verdict, detail = "?", "no examples"
		}
		env.Printf("%-4s  %-*s  %s", verdict, width, trial.Rule, detail)
		at := func(field string) string {
			return strings.TrimSuffix(" ("+given.Place(trial.Rule, field)+")", " ()")
		}
		for i, outcome := range trial.Examples {
			if !outcome.Passed {
				env.Printf("  example %q%s, - wanted and + got:", outcome.Name, at(fmt.Sprintf("examples[%d]", i)))
				printDifference(env, outcome.Want, outcome.Got, 2)
			}
		}
		for _, field := range trial.Unreached {
			env.Printf("  no example reaches %s%s", field, at(field))
		}
	}
	env.Printf("%s, %s, %s failed, %s not reached. One expression may cost %s.", term.Count(len(trials), "rule"), term.Count(examples, "example"),
		term.Number(failures(trials...)), term.Count(unreached, "check"), term.Number(policies.CostLimit))
}
