package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
)

// CheckSchedulerName refuses a --scheduler-name that could not also name a
// Lease and be the value of a label.
func CheckSchedulerName(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return Usagef("--scheduler-name must be 1 to 63 lower-case letters, digits and inner dashes, not %q", name)
	}
	return nil
}

// AddConfigFlag gives a --config to a command that works out what the scheduler would do.
func AddConfigFlag(cmd *cobra.Command, file *string) {
	cmd.Flags().StringVar(file, "config", "", "The scheduler's config `file`, if not the installed one")
	CompleteFiles(cmd, "config")
}

// CompleteFiles has the shell complete the values of flags as paths.
func CompleteFiles(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		CompleteFlag(cmd, flag, cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault))
	}
}
