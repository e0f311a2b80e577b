// Package why is "stencil why". It reads the cluster into the scheduler's own
// core, lets that decide, and says what came of it for the pods in question.
package why

import (
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/complete"
)

type options struct {
	allNamespaces bool
	selector      string
	scheduler     string
	config        string
	format        cli.Format
}

// NewCommand returns "stencil why".
func NewCommand(env *cli.Env) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "why ([KIND/]NAME | -l SELECTOR | -A)",
		Short: "Say why a pod waits, or why it is on its node",
		Long: `Say why a pod waits, or the pods of a Deployment, Job, StatefulSet or PodGroup.
The causes come in the order in which to deal with them: routing, gates, the
gang, the queue, the shard, and then the nodes, with the smallest change that
would let the pod fit. Where it waits for other pods to end, the answer says
about when it will start, when at the latest, and what it waits for. For a
placed pod it shows the scores of the best nodes.

The answer is worked out from the cluster as it is now, by the scheduler's own
code. The command needs only rights to read, and names any that are missing.`,
		Example: `  # A workload, or one pod
  stencil why -n team-a deployment/web
  stencil why -n team-a db-0

  # All that waits, anywhere
  stencil why -A

  # For a script
  stencil why -n team-a -l app=web -o json`,
		Args:              func(_ *cobra.Command, args []string) error { return o.validate(args) },
		ValidArgsFunction: complete.Targets(env, targetKinds...),
		RunE: func(cmd *cobra.Command, args []string) error {
			return o.run(cmd.Context(), env, strings.Join(args, "/"))
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Take the pods that wait in all namespaces")
	flags.StringVarP(&o.selector, "selector", "l", "", "Take the pods that match this `selector`")
	flags.StringVar(&o.scheduler, "scheduler-name", v1alpha1.DefaultSchedulerName, "A `name` that is Stencil's, if it is not running")
	cli.AddConfigFlag(cmd, &o.config)
	cli.AddOutputFlag(cmd, &o.format, cli.Wide, cli.JSON, cli.YAML)
	return cmd
}

func (o *options) validate(args []string) error {
	if _, err := labels.Parse(o.selector); err != nil {
		return cli.Usagef("--selector: %w", err)
	}
	if named := len(args) > 0; named == (o.selector != "" || o.allNamespaces) {
		return cli.Usagef("name one pod or workload, or give -l or -A instead")
	}
	if len(args) > 0 {
		if _, _, err := parseTarget(strings.Join(args, "/")); err != nil {
			return err
		}
	}
	return cli.CheckSchedulerName(o.scheduler)
}
