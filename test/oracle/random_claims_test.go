package oracle

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/utils/ptr"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

const (
	localClass       = "local"       // has a stock of volumes
	provisionedClass = "provisioned" // makes them on demand, in two zones
	meteredClass     = "metered"     // makes them where its driver reports capacity
	meteredDriver    = "metered.example.com"
	deviceClass      = "accelerator"
	gpuClass         = "gpu.example.com"
)

var deviceModels = []string{"fast", "fast", "plain", "slow"}

// claimKinds each give a pod a claim and create the two.
var claimKinds = []func(*world, *v1.Pod){
	func(w *world, pod *v1.Pod) { w.mountShared(pod, v1.ReadWriteOnce) },
	func(w *world, pod *v1.Pod) { w.mountShared(pod, v1.ReadWriteOncePod) },
	func(w *world, pod *v1.Pod) { w.mountOwn(pod, pick(w.dice, localClass, localClass, provisionedClass)) },
	(*world).mountChosen,
	(*world).mountEphemeral,
	func(w *world, pod *v1.Pod) { w.mountOwn(pod, meteredClass) },
	(*world).useDevices,
	(*world).usePreferredDevices,
}

func (w *world) addClasses() {
	provisioned := fixture.StorageClass(provisionedClass, fixture.DiskDriver)
	provisioned.AllowedTopologies = []v1.TopologySelectorTerm{{
		MatchLabelExpressions: []v1.TopologySelectorLabelRequirement{{Key: v1.LabelTopologyZone, Values: zones[:2]}},
	}}
	w.apply(provisioned, fixture.StorageClass(localClass, volume.NotSupportedProvisioner), fixture.DeviceClass(w.deviceClass, fixture.DeviceDriver))
	w.apply(fixture.StorageClass(meteredClass, meteredDriver),
		&storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: meteredDriver}, Spec: storagev1.CSIDriverSpec{StorageCapacity: new(true)}})
	for range max(10, w.size/2) {
		w.addLocalVolume()
		w.publishCapacity()
	}
}

// addLocalVolume gives each volume a size of its own, so that a claim has one best match.
func (w *world) addLocalVolume() { w.addLocalVolumeFor(nil) }

func (w *world) addLocalVolumeFor(claim *v1.ObjectReference) {
	name := w.newName("local-")
	key, value := w.randomPlace()
	pv := fixture.Volume(name, localClass, fmt.Sprint(pick(w.dice, 1, 1, 2, 8)<<20+w.serial, "Ki"), key, value)
	pv.Labels, pv.Spec.ClaimRef = map[string]string{"model": pick(w.dice, deviceModels...)}, claim
	w.put(pv)
	w.stock = append(w.stock, name)
}

// randomPlace is mostly one node, and at times a rack.
func (w *world) randomPlace() (key, value string) {
	if w.chance(15) {
		return rackLabel, w.randomRack()
	}
	return v1.LabelHostname, w.randomNodeName()
}

// publishCapacity gives each place one capacity. Of two that reach a node, upstream scores by whichever it lists first.
func (w *world) publishCapacity() {
	node := w.randomNodeName()
	pick(w.dice, w.put, w.put, w.toggle)(&storagev1.CSIStorageCapacity{
		ObjectMeta:       metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: node},
		StorageClassName: meteredClass,
		NodeTopology:     fixture.Selector(v1.LabelHostname, node),
		Capacity:         new(resource.MustParse(pick(w.dice, "500Mi", "2Gi", "5Gi", "100Gi"))),
	})
}

func (w *world) publishAttachLimit(node string) {
	if len(w.claimKinds) > 0 {
		w.put(attachLimit(node, pick[int32](w.dice, 1, 2, 8)))
	}
}

func attachLimit(node string, volumes int32) *storagev1.CSINode {
	return &storagev1.CSINode{
		ObjectMeta: metav1.ObjectMeta{Name: node},
		Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
			{Name: fixture.DiskDriver, NodeID: node, Allocatable: &storagev1.VolumeNodeResources{Count: &volumes}},
		}},
	}
}

func (w *world) publishDevices(node string) {
	if len(w.claimKinds) == 0 {
		return
	}
	slice := fixture.Devices(node, w.IntN(5), fixture.Model(pick(w.dice, deviceModels...)))
	if w.chance(5) { // devices on the network, which a whole rack reaches
		slice.Spec.NodeName, slice.Spec.NodeSelector = nil, &v1.NodeSelector{
			NodeSelectorTerms: []v1.NodeSelectorTerm{fixture.NodeTerm(rackLabel, v1.NodeSelectorOpIn, w.randomRack())},
		}
	}
	w.put(slice)
}

// toggleExtendedClass hands the GPU resource to DRA, or takes it back. No
// device is of the class, so nodes without the resource refuse for a new reason.
func (w *world) toggleExtendedClass() {
	class := fixture.DeviceClass("gpu", "absent.example.com")
	class.Spec.ExtendedResourceName = ptr.To(string(fixture.GPU))
	w.toggle(class)
}

// mountShared mounts one of a few claims that outlive their pods. They have no
// class, so a controller binds them and the scheduler waits for that.
func (w *world) mountShared(pod *v1.Pod, mode v1.PersistentVolumeAccessMode) {
	claim := fixture.Claim(pod.Namespace, fmt.Sprintf("%s-%d", pod.Labels[revisionLabel], w.IntN(6)), "")
	if _, exists := latest(w, claim); !exists {
		claim.Spec.AccessModes = []v1.PersistentVolumeAccessMode{mode}
		w.put(claim)
		pv := fixture.Volume(w.newName("disk-"), "", "1Gi", v1.LabelTopologyZone, pick(w.dice, w.zones...))
		pv.Spec.AccessModes = claim.Spec.AccessModes
		if w.chance(40) { // the older way to tie a volume to a zone
			pv.Spec.NodeAffinity, pv.Labels = nil, map[string]string{v1.LabelTopologyZone: pick(w.dice, w.zones...)}
		}
		w.soon(func() { w.bindVolume(claim, pv) })
	}
	fixture.Mounts(claim.Name)(pod)
	w.create(pod)
}

func (w *world) mountOwn(pod *v1.Pod, class string) {
	claim := fixture.Claim(pod.Namespace, w.newName("own-"), class)
	fixture.Mounts(claim.Name)(pod)
	w.create(pod)
	w.own(pod, claim)
}

// mountChosen mounts a claim that selects local volumes by a label, or for which one has been set aside.
func (w *world) mountChosen(pod *v1.Pod) {
	claim := fixture.Claim(pod.Namespace, w.newName("own-"), localClass)
	if w.chance(50) {
		claim.Spec.Selector = fixture.Selector("model", pick(w.dice, deviceModels...))
	} else {
		w.soon(func() { w.addLocalVolumeFor(&v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name}) })
	}
	fixture.Mounts(claim.Name)(pod)
	w.create(pod)
	w.own(pod, claim)
}

func (w *world) mountEphemeral(pod *v1.Pod) {
	fixture.Scratch(provisionedClass)(pod)
	w.create(pod)
	claim := fixture.Claim(pod.Namespace, claimNames(pod)[0], provisionedClass)
	claim.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(pod, v1.SchemeGroupVersion.WithKind("Pod"))}
	w.own(pod, claim)
}

func (w *world) useDevices(pod *v1.Pod) {
	w.use(pod, fixture.DeviceClaim(pod.Namespace, w.newName("devices-"), w.deviceClass, pick[int64](w.dice, 1, 1, 2)))
}

func (w *world) usePreferredDevices(pod *v1.Pod) {
	w.use(pod, fixture.PreferredDeviceClaim(pod.Namespace, w.newName("devices-"), w.deviceClass, pick(w.dice, []string{"fast", "slow"}, []string{"slow", "plain", "fast"})...))
}

func (w *world) use(pod *v1.Pod, claim *resourcev1.ResourceClaim) {
	fixture.Uses(claim.Name)(pod)
	w.create(pod)
	w.own(pod, claim)
}

// own creates an object, at once or later, that is deleted along with the pod.
func (w *world) own(pod *v1.Pod, obj object) {
	w.soon(func() {
		if w.byUID[pod.UID] != nil {
			w.put(obj)
			w.owned[pod.UID] = append(w.owned[pod.UID], obj)
		}
	})
}

// matchVolumes notes which volumes of the stock a placement has taken.
func (w *world) matchVolumes(p *podRecord) {
	for _, name := range claimNames(p.Pod) {
		claim, _ := latest(w, fixture.Claim(p.Namespace, name, ""))
		if *claim.Spec.StorageClassName != localClass {
			continue
		}
		var free []*v1.PersistentVolume
		for _, name := range w.stock {
			if !slices.Contains(slices.Collect(maps.Values(w.matched)), name) {
				pv, _ := latest(w, &v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}})
				free = append(free, pv)
			}
		}
		pv, err := volume.FindMatchingVolume(claim, free, w.node(p.node), nil, true, true)
		if w.fail(err); pv != nil {
			w.matched[p.UID] = pv.Name
		}
	}
}

// bindClaims writes what PreBind and the volume controllers would before a pod is bound.
func (w *world) bindClaims(p *podRecord) {
	for _, obj := range w.owned[p.UID] {
		switch claim := obj.(type) {
		case *v1.PersistentVolumeClaim:
			pv := fixture.Volume(w.newName("disk-"), *claim.Spec.StorageClassName, "1Gi", v1.LabelHostname, p.node)
			if name, ok := w.matched[p.UID]; ok {
				pv, _ = latest(w, &v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}})
				w.stock = slices.DeleteFunc(w.stock, func(other string) bool { return other == name })
				w.later(w.addLocalVolume)
			}
			w.bindVolume(claim, pv)
			w.owned[p.UID] = append(w.owned[p.UID], pv)
		case *resourcev1.ResourceClaim:
			claims := w.upstream.devices.ResourceClaims()
			update(w.cluster, claim, func(claim *resourcev1.ResourceClaim) {
				claim.Finalizers = []string{resourcev1.Finalizer}
				claim.Status.Allocation = claims.GetPendingAllocation(claim.UID)
				claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: p.Name, UID: p.UID}}
			})
			claims.MaybeRemoveClaimPendingAllocation(claim.UID, true)
		}
	}
}

func (w *world) bindVolume(claim *v1.PersistentVolumeClaim, pv *v1.PersistentVolume) {
	pv = pv.DeepCopy()
	pv.Spec.ClaimRef = &v1.ObjectReference{Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	pv.Status.Phase = v1.VolumeBound
	w.put(pv)
	update(w.cluster, claim, func(claim *v1.PersistentVolumeClaim) {
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
		claim.Spec.VolumeName = pv.Name
		claim.Status.Phase = v1.ClaimBound
	})
}
