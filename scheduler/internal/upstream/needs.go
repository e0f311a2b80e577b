package upstream

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
	csitranslation "k8s.io/csi-translation-lib"
	"k8s.io/dynamic-resource-allocation/resourceclaim"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/scheduler/internal/supply"
)

// zoneLabels tie a volume to some nodes, as its node affinity does.
var zoneLabels = []string{v1.LabelFailureDomainBetaZone, v1.LabelFailureDomainBetaRegion, v1.LabelTopologyZone, v1.LabelTopologyRegion}

// needBuilder writes a need's key from all that the plugins read of the claims.
type needBuilder struct {
	supply.Need
	key []byte
	// private is set if the answers depend on which claims they are.
	private bool
}

// write ignores errors: generated marshalling fails only on types that these objects do not hold.
func (b *needBuilder) write(kind string, part interface{ Marshal() ([]byte, error) }) {
	data, _ := part.Marshal()
	b.key = append(fmt.Appendf(b.key, "%s %d:", kind, len(data)), data...)
}

func (b *needBuilder) need() *supply.Need {
	if !b.private {
		b.Key = string(b.key)
	}
	return &b.Need
}

// volumeNeed leaves a claim that cannot be read to the plugins, which refuse it.
func (p *Plugins) volumeNeed(pod *v1.Pod) *supply.Need {
	b := &needBuilder{key: []byte("volumes ")}
	for i := range pod.Spec.Volumes {
		var name string
		switch v := &pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			name = v.PersistentVolumeClaim.ClaimName
		case v.Ephemeral != nil:
			name = ephemeral.VolumeClaimName(pod, v)
		default:
			continue
		}
		switch claim, err := p.listers.claims.PersistentVolumeClaims(pod.Namespace).Get(name); {
		case err != nil:
			b.private = true
		case supply.IsBound(claim):
			p.addBound(b, claim)
		default:
			p.addUnbound(b, claim)
		}
	}
	if p.volumeBinding == nil { // Without its filter, nothing keeps a pod near its volumes.
		b.Within, b.Volumes = nil, nil
	}
	return b.need()
}

func (p *Plugins) addBound(b *needBuilder, claim *v1.PersistentVolumeClaim) {
	pv, err := p.listers.volumes.Get(claim.Spec.VolumeName)
	// The affinity of a volume that moves to CSI is rewritten for each node.
	if err != nil || (csitranslation.CSITranslator{}).IsPVMigratable(pv) {
		b.private = true
		return
	}
	if affinity := pv.Spec.NodeAffinity; affinity != nil {
		b.Within = append(b.Within, supply.OfVolume(pv))
		b.write("bound", affinity)
	}
	for _, key := range zoneLabels {
		if value, ok := pv.Labels[key]; ok {
			b.key = fmt.Appendf(b.key, "%s=%q", key, value)
		}
	}
}

func (p *Plugins) addUnbound(b *needBuilder, claim *v1.PersistentVolumeClaim) {
	spec := &claim.Spec
	wanted := supply.VolumeClaim{
		Name:  types.NamespacedName{Namespace: claim.Namespace, Name: claim.Name},
		Class: volume.GetPersistentVolumeClaimClass(claim), Size: spec.Resources.Requests.Storage().Value(),
	}
	node, selected := claim.Annotations[volume.AnnSelectedNode]
	if selected {
		b.Within = append(b.Within, supply.OfNode(node))
	}
	class, err := p.listers.classes.Get(wanted.Class)
	wanted.Promised = p.inventory.HasVolumeFor(wanted.Name)
	wanted.Anywhere = err != nil || p.provisionsAnywhere(class, claim)
	if selector, err := metav1.LabelSelectorAsSelector(spec.Selector); spec.Selector != nil && err == nil {
		wanted.Selector = selector
	}
	twice := slices.ContainsFunc(b.Volumes, func(other supply.VolumeClaim) bool { return other.Name == wanted.Name })
	b.private = b.private || selected || twice || wanted.Promised || spec.VolumeName != ""
	b.Volumes = append(b.Volumes, wanted)
	b.write(fmt.Sprintf("unbound %t", wanted.Anywhere), &v1.PersistentVolumeClaimSpec{
		AccessModes: spec.AccessModes, Selector: spec.Selector, Resources: spec.Resources, StorageClassName: &wanted.Class,
		VolumeMode: spec.VolumeMode, VolumeAttributesClassName: spec.VolumeAttributesClassName,
	})
}

// provisionsAnywhere reports whether a class makes a volume for a claim without a look at capacities.
func (p *Plugins) provisionsAnywhere(class *storagev1.StorageClass, claim *v1.PersistentVolumeClaim) bool {
	if class.Provisioner == "" || class.Provisioner == volume.NotSupportedProvisioner {
		return false
	}
	_, sized := claim.Spec.Resources.Requests[v1.ResourceStorage]
	driver, err := p.listers.drivers.Get(class.Provisioner)
	return !sized || err != nil || !ptr.Deref(driver.Spec.StorageCapacity, false)
}

// deviceNeed also reports whether the pod has a claim that Release could give up.
func (p *Plugins) deviceNeed(pod *v1.Pod) (need *supply.Need, releasable bool) {
	b := &needBuilder{Need: supply.Need{OfDevices: true}, key: []byte("devices ")}
	tracker, allocating := p.devices.manager.ResourceClaims(), false
	var seen []*resourcev1.ResourceClaim
	for i := range pod.Spec.ResourceClaims {
		name := deviceClaimName(pod, &pod.Spec.ResourceClaims[i])
		claim, err := tracker.Get(pod.Namespace, name)
		switch {
		case name == "": // The pod turned out not to need it, or else the plugin refuses the pod.
		case err != nil || slices.Contains(seen, claim) || tracker.GetPendingAllocation(claim.UID) != nil && claim.Status.Allocation == nil:
			b.private = true
		case claim.Status.Allocation == nil:
			allocating = true
			b.addUnallocated(claim)
		default:
			releasable = b.addAllocated(claim, pod) || releasable
		}
		seen = append(seen, claim)
	}
	if p.addExtended(b, pod) {
		allocating = true
		if p.inventory.ExtendedClaimOf(pod.UID) != nil {
			b.private, releasable = true, true
		}
	}
	if !allocating || p.deviceScore == nil {
		b.BestScore = 0
	}
	return b.need(), releasable
}

func (b *needBuilder) addUnallocated(claim *resourcev1.ResourceClaim) {
	b.write("unallocated", &claim.Spec)
	// A count is 0 for all devices, and a claim can have only so many.
	least := func(count int64) int32 { return int32(min(max(count, 1), resourcev1.AllocationResultsMaxSize)) }
	for _, request := range claim.Spec.Devices.Requests {
		if exactly := request.Exactly; exactly != nil && !ptr.Deref(exactly.AdminAccess, false) {
			b.FreeDevices += least(exactly.Count)
		}
		if len(request.FirstAvailable) > 0 {
			fewest := slices.MinFunc(request.FirstAvailable, func(x, y resourcev1.DeviceSubRequest) int { return int(least(x.Count) - least(y.Count)) })
			b.FreeDevices, b.BestScore = b.FreeDevices+least(fewest.Count), b.BestScore+resourcev1.FirstAvailableDeviceRequestMaxSize
		}
	}
}

// addAllocated reports whether the claim could be given up. The plugin does that only after it has refused a node for it, so such a claim narrows nothing.
func (b *needBuilder) addAllocated(claim *resourcev1.ResourceClaim, pod *v1.Pod) (releasable bool) {
	b.private = true
	allocation := claim.Status.Allocation
	for _, request := range claim.Spec.Devices.Requests {
		for i, choice := range request.FirstAvailable {
			name := resourceclaim.CreateSubRequestRef(request.Name, choice.Name)
			if slices.ContainsFunc(allocation.Devices.Results, func(a supply.Allocated) bool { return a.Request == name }) {
				b.BestScore += resourcev1.FirstAvailableDeviceRequestMaxSize - int32(i)
			}
		}
	}
	if !slices.ContainsFunc(claim.Status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool { return user.UID != pod.UID }) {
		return true
	}
	b.Within = append(b.Within, supply.OfSelector(allocation.NodeSelector))
	return false
}

// addExtended reports whether devices may have to provide any of the pod's extended resources.
func (p *Plugins) addExtended(b *needBuilder, pod *v1.Pod) bool {
	if !p.asksForBacked(&pod.Spec) {
		return false
	}
	var requests v1.PodSpec
	for c, kind := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		list := &requests.Containers
		if kind == podutil.InitContainers {
			list = &requests.InitContainers
		}
		extended := maps.Clone(c.Resources.Requests)
		maps.DeleteFunc(extended, func(name v1.ResourceName, _ resource.Quantity) bool {
			return !schedutil.IsDRAExtendedResourceName(name)
		})
		*list = append(*list, v1.Container{RestartPolicy: c.RestartPolicy, Resources: v1.ResourceRequirements{Requests: extended}})
	}
	b.write("extended", &requests)
	return true
}

func (p *Plugins) asksForBacked(spec *v1.PodSpec) bool {
	for c := range podutil.ContainerIter(spec, podutil.InitContainers|podutil.Containers) {
		for name := range c.Resources.Requests {
			if p.BackedByDevices(name) {
				return true
			}
		}
	}
	return false
}
