package render

import (
	configv1alpha1 "github.com/stencil-scheduler/stencil/api/config/v1alpha1"
	"github.com/stencil-scheduler/stencil/policies/internal/expr"
)

// AliasesSetting is predefined in every rule.
const AliasesSetting = "aliases"

// literals returns the CEL that takes the place of each "settings.x".
func literals(settings []configv1alpha1.Setting, aliases []string) map[string]string {
	all := map[string]string{"settings." + AliasesSetting: expr.List(aliases...)}
	for _, s := range settings {
		all["settings."+s.Name], _ = expr.Literal(s.Value.Raw) // A valid rule has JSON there.
	}
	return all
}
