package get

import (
	"maps"
	"path"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/stencil-scheduler/stencil/cmd/stencil/internal/term"
	"github.com/stencil-scheduler/stencil/internal/deviceclass"
	"github.com/stencil-scheduler/stencil/internal/hami"
)

// chooseResource picks the one that the queue's row shows. The queue above must have chosen.
func (q *queue) chooseResource(capacity v1.ResourceList) {
	bounds := v1.ResourceList{}
	for _, p := range q.Pools {
		maps.Copy(bounds, p.bounds())
	}
	maps.Copy(bounds, q.bounds())
	maps.DeleteFunc(bounds, func(name v1.ResourceName, _ resource.Quantity) bool {
		return slices.Contains(q.Unoffered, string(name))
	})
	switch {
	case len(bounds) > 0:
		q.shown, q.bounded = tightest(q.Allocated, bounds), true
	case q.above != nil && q.above.bounded:
		q.shown, q.bounded = q.above.shown, true
	default:
		// A GPU's memory and cores are never a larger part than its cards.
		offered := maps.Clone(capacity)
		maps.DeleteFunc(offered, func(name v1.ResourceName, _ resource.Quantity) bool { return hami.IsSliceResource(name) })
		if name, share := fullest(q.Allocated, offered); share > 0 {
			q.shown = name
		}
	}
}

// bounds are the caps, and the guarantees of what has no cap.
func (a *amounts) bounds() v1.ResourceList {
	bounds := v1.ResourceList{}
	for _, list := range []v1.ResourceList{a.Guarantee, a.EffectiveGuarantee, a.Capability} {
		maps.Copy(bounds, list)
	}
	return bounds
}

// tightest returns the GPUs that are nearest to their bound, or with none, any such resource.
func tightest(used, bounds v1.ResourceList) v1.ResourceName {
	gpus := maps.Clone(bounds)
	maps.DeleteFunc(gpus, func(name v1.ResourceName, _ resource.Quantity) bool { return !isGPU(name) })
	if len(gpus) > 0 {
		bounds = gpus
	}
	name, _ := fullest(used, bounds)
	return name
}

func isGPU(name v1.ResourceName) bool {
	class, counted := deviceclass.Of(name)
	return strings.HasSuffix(string(name), "/gpu") || counted && strings.Contains(class, "gpu")
}

// unitOf is short for a resource: "gpu", "mem".
func unitOf(name v1.ResourceName) string {
	unit := path.Base(string(name))
	switch class, counted := deviceclass.Of(name); {
	case counted:
		unit, _, _ = strings.Cut(class, ".")
	case name == v1.ResourceMemory:
		unit = "mem"
	case name == v1.ResourceEphemeralStorage:
		unit = "disk"
	}
	return term.Shorten(unit, 8)
}
