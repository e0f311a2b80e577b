package config

import (
	"time"

	"k8s.io/apimachinery/pkg/util/validation/field"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
)

// validateGangs takes a section that has its defaults.
func validateGangs(g configv1alpha1.Gangs) error {
	root := field.NewPath("gangs")
	var errs field.ErrorList
	if interval := g.QueueStatusInterval.Duration; interval < time.Second {
		errs = append(errs, field.Invalid(root.Child("queueStatusInterval"), interval.String(), "must be at least 1s"))
	}
	if g.WriteVolcanoStatus && !*g.Volcano {
		errs = append(errs, field.Invalid(root.Child("writeVolcanoStatus"), true, "needs gangs.volcano, which is false"))
	}
	return errs.ToAggregate()
}
