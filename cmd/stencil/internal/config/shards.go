package config

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
)

// validateShards takes a section that has its defaults.
func validateShards(s configv1alpha1.Shards) error {
	root := field.NewPath("shards")
	var errs field.ErrorList
	check := func(ok bool, path *field.Path, value any, problem string) {
		if !ok {
			errs = append(errs, field.Invalid(path, value, problem))
		}
	}
	key, value, _ := strings.Cut(*s.WarmLabel, "=")
	check(len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0,
		root.Child("warmLabel"), *s.WarmLabel, "must be a label, as key=value or just key")
	check(*s.Hysteresis >= 0 && *s.Hysteresis <= 50, root.Child("hysteresis"), *s.Hysteresis, "must be from 0 to 50")
	// One node may take two others with it, to keep both shards within their bounds.
	check(*s.MovesPerMinute >= 3, root.Child("movesPerMinute"), *s.MovesPerMinute, "must be at least 3")
	check(s.MinimumStay.Duration >= 0, root.Child("minimumStay"), s.MinimumStay.Duration.String(), "must not be negative")
	check(s.SettlingTime.Duration >= time.Second, root.Child("settlingTime"), s.SettlingTime.Duration.String(), "must be at least 1s")
	check(len(s.VolcanoSchedulers) == 0 || s.VolcanoTimeout.Duration >= s.SettlingTime.Duration,
		root.Child("volcanoTimeout"), s.VolcanoTimeout.Duration.String(), "must be at least shards.settlingTime")
	for i, name := range s.VolcanoSchedulers {
		check(len(validation.IsDNS1123Subdomain(name)) == 0, root.Child("volcanoSchedulers").Index(i), name, "must be the name of a scheduler")
	}
	return errs.ToAggregate()
}
