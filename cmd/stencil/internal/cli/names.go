package cli

import "k8s.io/apimachinery/pkg/util/validation"

// CheckSchedulerName refuses a --scheduler-name that could not also name a
// Lease and be the value of a label.
func CheckSchedulerName(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return Usagef("--scheduler-name must be 1 to 63 lower-case letters, digits and inner dashes, not %q", name)
	}
	return nil
}
