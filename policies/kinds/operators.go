package kinds

import (
	"slices"

	"github.com/stencil-scheduler/stencil/internal/operator"
)

// WithOperators adds the operators' kinds that the scheduler reads, which a built-in rule
// names whether or not a cluster has them. They have no schema, so those of the set go first.
func (s Set) WithOperators() Set {
	all := slices.Clone(s)
	for _, k := range operator.Kinds {
		if gvk := k.GroupVersionKind(); !k.Offline {
			all = append(all, Kind{Group: gvk.Group, Version: gvk.Version, Kind: gvk.Kind, Resource: k.Resource})
		}
	}
	return all
}
