package synthetic

import (
	"fmt"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stencil-scheduler/stencil/test/internal/fixture"
)

// Claims says what each pod claims. A claim has its pod's name, and a free volume its node's.
type Claims int

const (
	// NoClaims is for pods with neither volumes nor devices.
	NoClaims Claims = iota
	// BoundVolumes gives each pod a local volume on some node.
	BoundVolumes
	// FreeVolumes gives each node one local volume, and each pod a claim that waits for it.
	FreeVolumes
	// FreeDevices gives each node DevicesPerNode, and each pod a claim for one.
	FreeDevices
	// TakenDevices is FreeDevices where other claims have them all, so that every pod has to wait.
	TakenDevices
)

// DevicesPerNode is the number of DRA devices on a node that has any.
const DevicesPerNode = 8

const (
	localClass  = "local"
	deviceClass = "gpu"
)

func (g *generator) addClaims(w *Workload) {
	switch w.Spec.Claims {
	case BoundVolumes, FreeVolumes:
		g.addVolumes(w)
	case FreeDevices, TakenDevices:
		g.addDevices(w)
	case NoClaims:
	}
}

// add gives an object what the API server would.
func (g *generator) add(w *Workload, obj client.Object) {
	obj.SetUID(g.meta("", "").UID)
	obj.SetResourceVersion("1")
	switch obj := obj.(type) {
	case *v1.PersistentVolume:
		coredefaults.SetObjectDefaults_PersistentVolume(obj)
	case *v1.PersistentVolumeClaim:
		coredefaults.SetObjectDefaults_PersistentVolumeClaim(obj)
	}
	w.Others = append(w.Others, obj)
}

func (g *generator) addVolumes(w *Workload) {
	g.add(w, fixture.StorageClass(localClass, volume.NotSupportedProvisioner))
	local := func(name string, node *v1.Node) *v1.PersistentVolume {
		pv := fixture.Volume(name, localClass, "1Gi", v1.LabelHostname, node.Name)
		pv.Spec.PersistentVolumeSource = v1.PersistentVolumeSource{Local: &v1.LocalVolumeSource{Path: "/mnt/disk"}}
		g.add(w, pv)
		return pv
	}
	if w.Spec.Claims == FreeVolumes {
		for _, node := range w.Nodes {
			local(node.Name, node)
		}
	}
	for _, pod := range w.Pending {
		claim := fixture.Claim(pod.Namespace, pod.Name, localClass)
		g.add(w, claim)
		fixture.Mounts(claim.Name)(pod)
		if w.Spec.Claims == BoundVolumes {
			pv := local(pod.Name, w.Nodes[g.random.IntN(len(w.Nodes))])
			pv.Spec.ClaimRef, pv.Status.Phase = &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}, v1.VolumeBound
			claim.Spec.VolumeName, claim.Status.Phase = pv.Name, v1.ClaimBound
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
		}
	}
}

func (g *generator) addDevices(w *Workload) {
	g.add(w, fixture.DeviceClass(deviceClass, fixture.DeviceDriver))
	for _, node := range w.Nodes {
		slice := fixture.Devices(node.Name, DevicesPerNode)
		if g.add(w, slice); w.Spec.Claims != TakenDevices {
			continue
		}
		claim := fixture.DeviceClaim(Namespace, node.Name, deviceClass, DevicesPerNode)
		claim.Status.Allocation = &resourcev1.AllocationResult{}
		for _, device := range slice.Spec.Devices {
			claim.Status.Allocation.Devices.Results = append(claim.Status.Allocation.Devices.Results, resourcev1.DeviceRequestAllocationResult{
				Request: claim.Spec.Devices.Requests[0].Name, Driver: slice.Spec.Driver, Pool: slice.Spec.Pool.Name, Device: device.Name,
			})
		}
		g.add(w, claim)
	}
	for _, pod := range w.Pending {
		g.add(w, fixture.DeviceClaim(pod.Namespace, pod.Name, deviceClass, 1))
		fixture.Uses(pod.Name)(pod)
	}
}

// checkClaims verifies that each pod is where it can have what it claims.
func (w *Workload) checkClaims(placed []*v1.Pod, outcome Outcome) error {
	for _, obj := range w.Others {
		if pv, ok := obj.(*v1.PersistentVolume); ok && pv.Spec.ClaimRef != nil {
			home := pv.Spec.NodeAffinity.Required.NodeSelectorTerms[0].MatchExpressions[0].Values[0]
			if node := outcome.Nodes[pv.Spec.ClaimRef.Name]; node != "" && node != home {
				return fmt.Errorf("pod %s was bound to %s, but its volume is on %s", pv.Spec.ClaimRef.Name, node, home)
			}
		}
	}
	most, limited := map[Claims]int{FreeVolumes: 1, FreeDevices: DevicesPerNode}[w.Spec.Claims]
	claims := map[string]int{}
	for _, pod := range placed {
		node := outcome.Nodes[pod.Name]
		if claims[node]++; limited && claims[node] > most {
			return fmt.Errorf("node %s can serve %d claims, and got more", node, most)
		}
	}
	return nil
}
