// Package run is "stencil run": it checks what can be checked at the start,
// and then runs the chosen components in one controller-runtime manager.
package run

import (
	"net"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
)

type options struct {
	configFile     string
	schedulerName  string
	components     []string
	metricsAddress string
	healthAddress  string
	pprofAddress   string
	logFormat      string
	verbosity      uint8
}

// NewCommand returns "stencil run".
func NewCommand(env *cli.Env) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the scheduler and its other components",
		Long: `Run the scheduler and its other components until interrupted.

It works inside the cluster or from a laptop, with nothing installed. Processes
with one scheduler name elect a leader, and the others stand by. On SIGTERM or
Ctrl-C the leader finishes its open binds and hands over.

It keeps to the nodes of the NodeShards that name it or, if none does, to the
nodes that no shard owns.`,
		Example: `  # Try Stencil on the cluster of your current context
  stencil run

  # Run a second instance, with the settings of your kube-scheduler
  stencil run --scheduler-name batch --config kube-scheduler.yaml

  # Serve probes and metrics
  stencil run --health-address :8081 --metrics-address :8443`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.validate(); err != nil {
				return err
			}
			return run(cmd.Context(), env, o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.configFile, "config", "", "Config `file`: Stencil's own, or a KubeSchedulerConfiguration")
	flags.StringVar(&o.schedulerName, "scheduler-name", v1alpha1.DefaultSchedulerName, "Place the pods whose spec.schedulerName is this `name`")
	flags.StringSliceVar(&o.components, "components", []string{"*"},
		"Run this `list` of components: * is all, NAME turns one on and -NAME turns it off. Names: "+strings.Join(namesOf(components), ", "))
	flags.StringVar(&o.metricsAddress, "metrics-address", "", "Serve /metrics over HTTPS, with Kubernetes authorization, at `host:port`")
	flags.StringVar(&o.healthAddress, "health-address", "", "Serve /healthz and /readyz at `host:port`")
	flags.StringVar(&o.pprofAddress, "pprof-address", "", "Serve /debug/pprof, open to all, at `host:port`")
	flags.StringVar(&o.logFormat, "log-format", "text", "Log in this `format`: text or json")
	flags.Uint8VarP(&o.verbosity, "v", "v", 0, "Log more at a higher `level`; 0 is starts, stops and faults")
	cli.CompleteFlag(cmd, "config", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault))
	cli.CompleteFlag(cmd, "components", cobra.FixedCompletions(namesOf(components), cobra.ShellCompDirectiveNoFileComp))
	cli.CompleteFlag(cmd, "log-format", cobra.FixedCompletions([]string{"text", "json"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func (o options) validate() error {
	if err := cli.CheckSchedulerName(o.schedulerName); err != nil {
		return err
	}
	for _, flag := range [][2]string{{"metrics-address", o.metricsAddress}, {"health-address", o.healthAddress}, {"pprof-address", o.pprofAddress}} {
		if _, _, err := net.SplitHostPort(flag[1]); flag[1] != "" && err != nil {
			return cli.Usagef("--%s must be host:port or :port, not %q", flag[0], flag[1])
		}
	}
	if o.logFormat != "text" && o.logFormat != "json" {
		return cli.Usagef("--log-format must be text or json, not %q", o.logFormat)
	}
	return nil
}
