package policies

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/manifest"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/check"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/policies"
)

type checkOptions struct {
	settings
	paths  []string
	format cli.Format
}

func newCheckCommand(env *cli.Env) *cobra.Command {
	var opts checkOptions
	cmd := &cobra.Command{
		Use:   "check -f FILE",
		Short: "Try the rules on manifests, with no cluster",
		Long: `Show what the rules would change in each manifest, or in the pods that it makes,
and what they would refuse. The exit code is 1 if anything is refused.

A namespace is taken to be enabled for Stencil, unless its own manifest is among
the files.`,
		Example: `  # Check a folder of manifests
  stencil policies check -f deploy/examples

  # Check a chart against your own rules too
  helm template ./chart | stencil policies check --config stencil.yaml -f -`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if len(opts.paths) == 0 {
				return cli.Usagef("name the manifests with -f")
			}
			return opts.run(cmd.Context(), env)
		},
	}
	cmd.Flags().StringArrayVarP(&opts.paths, "filename", "f", nil, "A `file` or folder of manifests, or - for standard input")
	cli.CompleteFlag(cmd, "filename", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault))
	opts.addRuleFlags(cmd)
	cli.AddOutputFlag(cmd, &opts.format, cli.JSON, cli.YAML)
	return cmd
}

func (o *checkOptions) run(ctx context.Context, env *cli.Env) error {
	reviewer, err := o.reviewer()
	if err != nil {
		return err
	}
	set, err := manifest.Read(o.paths, env.In, check.Kinds...)
	if err != nil {
		return err
	}
	if len(set.Objects)+len(set.Skipped) == 0 {
		return errors.New("the input holds no objects")
	}
	namespace, err := env.Cluster.Namespace()
	if err != nil {
		namespace = metav1.NamespaceDefault // No kubeconfig is needed here.
	}
	report, err := check.Run(ctx, reviewer, set, namespace)
	if err != nil {
		return err
	}
	refused := 0
	for _, verdict := range report.Objects {
		if verdict.Refused {
			refused++
		}
	}
	if o.format.Structured() {
		err = o.format.Encode(env.Out, report)
	} else {
		printReport(env, report, refused)
	}
	if err == nil && refused > 0 {
		err = fmt.Errorf("%s would be refused", term.Count(refused, "object"))
	}
	return err
}

func (o *checkOptions) reviewer() (*policies.Reviewer, error) {
	cfg, err := o.load()
	if err != nil {
		return nil, err
	}
	catalogue, err := policies.New(cfg)
	if err != nil {
		return nil, err
	}
	return catalogue.Reviewer()
}

func printReport(env *cli.Env, report *check.Report, refused int) {
	for _, v := range report.Objects {
		env.Printf("%s %s (%s)", v.Kind, strings.TrimPrefix(v.Namespace+"/"+v.Name, "/"), v.Source)
		lines := describe("", v.Outcome)
		for _, created := range v.Created {
			lines = append(lines, describe("its "+created.Kind+"s: ", created.Outcome)...)
		}
		switch {
		case v.Exempt:
			lines = []string{"left alone: the namespace is not enabled for Stencil"}
		case len(lines) == 0:
			lines = []string{"admitted unchanged"}
		}
		for _, line := range lines {
			env.Printf("  %s", line)
		}
	}
	skipped, total := "", 0
	if len(report.Skipped) > 0 {
		for _, n := range report.Skipped {
			total += n
		}
		skipped = fmt.Sprintf(", %s skipped (%s)", term.Number(total), term.List(slices.Sorted(maps.Keys(report.Skipped)), 5))
	}
	env.Printf("%s checked, %s refused%s.", term.Count(len(report.Objects), "object"), term.Number(refused), skipped)
}

var verdictWords = map[configv1alpha1.GuardAction]string{
	configv1alpha1.ActionDeny: "refused", configv1alpha1.ActionWarn: "warning", configv1alpha1.ActionAudit: "audited",
}

func describe(subject string, outcome check.Outcome) []string {
	var lines []string
	for _, op := range outcome.Patch {
		if string(op.Value) != "{}" { // An empty map only makes room for what follows.
			lines = append(lines, subject+describeOperation(op))
		}
	}
	if outcome.MutationError != "" {
		lines = append(lines, subject+"warning: neither routed nor stamped, because a mutation fails: "+outcome.MutationError)
	}
	for _, finding := range outcome.Findings {
		lines = append(lines, fmt.Sprintf("%s%s (%s): %s", subject, verdictWords[finding.Action], finding.Rule, finding.Message))
	}
	return lines
}

func describeOperation(op check.Operation) string {
	switch op.Op {
	case "add", "replace":
		return fmt.Sprintf("set %s to %s", place(op.Path), op.Value)
	case "move", "copy":
		return fmt.Sprintf("%s %s to %s", op.Op, place(op.From), place(op.Path))
	}
	return op.Op + " " + place(op.Path)
}

// place writes a JSON pointer for people: "spec.schedulerName", "label team".
func place(pointer string) string {
	return strings.NewReplacer("/metadata/labels/", "label ", "/metadata/annotations/", "annotation ", "/", ".", "~1", "/", "~0", "~").
		Replace(strings.Replace(pointer, "/spec/", "spec/", 1))
}
