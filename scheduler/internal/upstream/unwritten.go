package upstream

import (
	"context"
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/supply"
)

// Unwritten are the claims that Reserve has decided on, and that only PreBind
// makes real. Until then the plugins refuse another pod that shares one.
type Unwritten struct {
	// Volumes are yet to be provisioned.
	Volumes []*v1.PersistentVolumeClaim
	// Devices are copies, with the allocation that they will get.
	Devices []*resourcev1.ResourceClaim

	reach []volumeReach
}

// Unwritten returns the pod's claims that have yet to be written. They must be reserved on the node.
func (c *Claims) Unwritten(ctx context.Context, node *v1.Node) (u Unwritten) {
	// Errors are ignored: the same calls have just passed in the filter.
	if plugin, log := c.plugins.volumeBinding, klog.FromContext(ctx); c.reserved != nil {
		defer c.plugins.show(c.pod, c.reserved.view)()
		if claims, err := plugin.Binder.GetPodVolumeClaims(log, c.pod); err == nil {
			volumes, _, _ := plugin.Binder.FindPodVolumes(log, c.pod, claims, node)
			for _, provision := range volumes.DynamicProvisions {
				u.Volumes = append(u.Volumes, provision.PVC)
				if reach, known := c.plugins.forecast(provision.PVC, node); known {
					u.reach = append(u.reach, reach)
				}
			}
			if len(volumes.StaticBindings) > 0 {
				u.reach = append(u.reach, c.matchedVolumes(ctx, node)...)
			}
		}
	}
	tracker := c.plugins.devices.manager.ResourceClaims()
	for i := range c.pod.Spec.ResourceClaims {
		claim, err := tracker.Get(c.pod.Namespace, deviceClaimName(c.pod, &c.pod.Spec.ResourceClaims[i]))
		if err != nil || claim.Status.Allocation != nil {
			continue
		}
		if allocation := tracker.GetPendingAllocation(claim.UID); allocation != nil {
			claim = claim.DeepCopy()
			claim.Status.Allocation = allocation
			u.Devices = append(u.Devices, claim)
		}
	}
	return u
}

// AwaitsDriver reports whether PreBind has to wait for a volume to be provisioned, or for a device's binding conditions. That can take minutes, or fail.
func (u Unwritten) AwaitsDriver() bool {
	return len(u.Volumes) > 0 || slices.ContainsFunc(u.Devices, func(claim *resourcev1.ResourceClaim) bool {
		return slices.ContainsFunc(claim.Status.Allocation.Devices.Results, func(a supply.Allocated) bool { return len(a.BindingConditions) > 0 })
	})
}

// deviceClaimName is empty for a claim that is yet to be made from its template.
func deviceClaimName(pod *v1.Pod, claim *v1.PodResourceClaim) string {
	name, _, _ := resourceclaim.Name(pod, claim)
	return ptr.Deref(name, "")
}

// ShareAClaim reports whether any two of the pods name the same claim.
func ShareAClaim(pods iter.Seq[*v1.Pod]) bool {
	seen := sets.New[string]()
	for pod := range pods {
		// The key of a volume's claim has a slash, so it differs from any name of a device claim.
		own := sets.New(slices.Collect(framework.PodPVCKeys(pod))...)
		for i := range pod.Spec.ResourceClaims {
			own.Insert(deviceClaimName(pod, &pod.Spec.ResourceClaims[i]))
		}
		for name := range own.Delete("") {
			if seen.Has(name) {
				return true
			}
			seen.Insert(name)
		}
	}
	return false
}

// AddShared takes in those of an earlier pod's claims that a pod of its namespace names.
// It returns that pod without the ones for which the plugins would refuse it.
func (u *Unwritten) AddShared(earlier Unwritten, pod *v1.Pod) (rest *v1.Pod) {
	rest = new(*pod)
	for _, reach := range earlier.reach {
		known := slices.ContainsFunc(u.reach, func(r volumeReach) bool { return r.claim == reach.claim })
		if !known && slices.ContainsFunc(pod.Spec.Volumes, mounts(reach.claim)) {
			u.reach = append(u.reach, reach)
		}
	}
	for _, claim := range earlier.Volumes {
		if slices.ContainsFunc(rest.Spec.Volumes, mounts(claim.Name)) {
			u.Volumes = append(u.Volumes, claim)
			rest.Spec.Volumes = slices.DeleteFunc(slices.Clone(rest.Spec.Volumes), mounts(claim.Name))
		}
	}
	for _, claim := range earlier.Devices {
		uses := func(c v1.PodResourceClaim) bool { return deviceClaimName(pod, &c) == claim.Name }
		if slices.ContainsFunc(rest.Spec.ResourceClaims, uses) {
			u.Devices = append(u.Devices, claim)
			rest.Spec.ResourceClaims = slices.DeleteFunc(slices.Clone(rest.Spec.ResourceClaims), uses)
		}
	}
	return rest
}

func mounts(claim string) func(v1.Volume) bool {
	return func(v v1.Volume) bool {
		return v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ClaimName == claim
	}
}

// Empty reports whether there is no such claim.
func (u Unwritten) Empty() bool { return len(u.Volumes)+len(u.Devices)+len(u.reach) == 0 }

// LikelyReach reports whether a node is where the volumes that are yet to be provisioned can be expected.
func (u Unwritten) LikelyReach(node *v1.Node) bool {
	return !slices.ContainsFunc(u.reach, func(r volumeReach) bool { return !r.certain && !r.has(node) })
}

// Reach reports whether a node can use the devices, and the volumes that exist.
func (u Unwritten) Reach(node *v1.Node) bool {
	if slices.ContainsFunc(u.reach, func(r volumeReach) bool { return r.certain && !r.has(node) }) {
		return false
	}
	return !slices.ContainsFunc(u.Devices, func(claim *resourcev1.ResourceClaim) bool {
		if claim.Status.Allocation.NodeSelector == nil {
			return false
		}
		selector, err := nodeaffinity.NewNodeSelector(claim.Status.Allocation.NodeSelector)
		return err != nil || !selector.Match(node)
	})
}

// ForOneNode reports whether any of the volumes can be mounted by only one node at a time.
func (u Unwritten) ForOneNode() bool {
	return slices.ContainsFunc(u.Volumes, func(claim *v1.PersistentVolumeClaim) bool {
		modes := claim.Spec.AccessModes
		return !slices.Contains(modes, v1.ReadWriteMany) && !slices.Contains(modes, v1.ReadOnlyMany)
	})
}

// Overlaps reports whether a claim is in both.
func (u Unwritten) Overlaps(other Unwritten) bool {
	return slices.ContainsFunc(u.Volumes, func(c *v1.PersistentVolumeClaim) bool { return slices.Contains(other.Volumes, c) }) ||
		slices.ContainsFunc(u.Devices, func(c *resourcev1.ResourceClaim) bool { return slices.Contains(other.Devices, c) })
}
