package policies

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/api/v1alpha1"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/kube"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/policies/audit"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/snapshot"
	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/policies"
	"github.com/stencil-scheduler/stencil/policies/kinds"
)

type auditOptions struct {
	settings
	allNamespaces, oneNamespace bool
	format                      cli.Format
}

func newAuditCommand(env *cli.Env) *cobra.Command {
	var opts auditOptions
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Judge what is in the cluster by the rules",
		Long: `Judge the objects of the enabled namespaces, each as if it were being created
now, and list the violations by workload. The exit code is 3 if there is one.

The rules are the installed ones, with any that you give laid over them as by
"enable". With -n it judges one namespace, also one that is not enabled yet. It
only reads.`,
		Example: `  # What breaks the installed rules?
  stencil policies audit

  # What would break a rule of the pack, or your own?
  stencil policies audit --use requests-required
  stencil policies audit -f rules -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.oneNamespace = cmd.Flags().Changed("namespace") && !opts.allNamespaces
			return opts.run(cmd.Context(), env)
		},
	}
	opts.addRuleFlags(cmd, "filename")
	cmd.Flags().BoolVar(&opts.prune, "prune", false, "Leave out the installed rules of your own that are not given")
	cmd.Flags().BoolVarP(&opts.allNamespaces, "all-namespaces", "A", false, "Judge all enabled namespaces, as without -n")
	cli.AddOutputFlag(cmd, &opts.format, cli.JSON, cli.YAML)
	return cmd
}

func (o *auditOptions) run(ctx context.Context, env *cli.Env) error {
	given, err := o.read(env)
	if err != nil {
		return err
	}
	conn, err := env.Cluster.Connect(ctx)
	if err != nil {
		return err
	}
	installed, err := snapshot.Reader{Connection: conn}.Admission(ctx)
	switch {
	case err != nil && !o.prune:
		return fmt.Errorf("cannot read the installed rules: %w; pass --prune to audit without them", err)
	case installed == nil && !o.prune:
		env.Warnf("the policies are off, so these are the rules that '%s policies enable' would install", env.Program)
		fallthrough
	case installed == nil:
		installed = &policies.Config{}
	}
	opts := audit.Options{Now: time.Now()}
	if _, opts.Catalogue, err = given.Catalogue(given.Over(*installed, o.prune), kinds.InCluster(conn.Client.Discovery())); err != nil {
		return err
	}
	if o.oneNamespace {
		if opts.Namespaces, err = namedNamespace(ctx, env, conn); err != nil {
			return err
		}
	}
	report, err := audit.Run(ctx, conn, opts)
	if err != nil {
		return err
	}
	if len(report.Unread) > 0 {
		env.Warnf("the audit lacks the kinds that you may not list: %s", strings.Join(report.Unread, ", "))
	}
	if len(report.Unjudged) > 0 {
		env.Warnf("the audit leaves out the rules that ask who the user is: %s", strings.Join(report.Unjudged, ", "))
	}
	if o.format.Structured() {
		err = o.format.Encode(env.Out, report)
	} else {
		err = report.Print(env.Out)
	}
	if err == nil && len(report.Violations) > 0 {
		err = cli.Nof("the audit found %s", term.Count(len(report.Violations), "violation"))
	}
	return err
}

func namedNamespace(ctx context.Context, env *cli.Env, conn *kube.Connection) ([]*v1.Namespace, error) {
	name, err := env.Cluster.Namespace()
	if err != nil {
		return nil, err
	}
	ns, err := conn.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	switch {
	case err != nil:
		return nil, err
	case v1alpha1.Exempt(name):
		return nil, fmt.Errorf("no rule applies in %s", name)
	case !v1alpha1.Routes(ns):
		env.Warnf("namespace %s is not enabled, and is judged as if it were", name)
	}
	return []*v1.Namespace{ns}, nil
}
