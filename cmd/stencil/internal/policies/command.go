// Package policies is "stencil policies": it installs, removes, prints, tests and
// audits the admission rules.
package policies

import (
	"github.com/spf13/cobra"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/cli"
)

// NewCommand returns "stencil policies".
func NewCommand(env *cli.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "policies",
		Short: "Manage the rules that route, stamp and guard pods",
		Long: `Manage the admission rules. In the namespaces that are enabled for Stencil, they
route new pods to it, stamp each with its template, and refuse workloads that
could never run.`,
		Example: `  # Install the rules, and see that they work
  stencil policies enable
  stencil policies status`,
	}
	cmd.AddCommand(newEnableCommand(env), newDisableCommand(env), newStatusCommand(env), newPrintCommand(env), newCheckCommand(env), newTestCommand(env), newAuditCommand(env))
	return cmd
}
