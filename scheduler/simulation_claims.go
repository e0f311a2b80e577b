package scheduler

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/component-helpers/storage/volume"

	"github.com/stencil-scheduler/stencil/scheduler/internal/decision"
	"github.com/stencil-scheduler/stencil/scheduler/internal/upstream"
)

// claims is what a Simulation keeps in place of the writes of PreBind.
type claims struct {
	// reserved holds the placements with claims until their pods are bound or deleted.
	reserved map[types.UID]decision.Bind

	// With provision, unwritten are the placements whose claims may not exist yet.
	// awaited is set once a pod with claims has had to wait since.
	provision, awaited bool
	unwritten          []decision.Bind
}

func (c *claims) note(d decision.Bind) {
	c.reserved[d.Pod.UID] = d
	if c.provision {
		c.unwritten = append(c.unwritten, d)
	}
}

// provisionAwaited reports whether it has made any claims. It leaves that until a pod may need them.
func (s *Simulation) provisionAwaited() bool {
	if !s.claims.awaited || len(s.claims.unwritten) == 0 {
		return false
	}
	s.provisionAll()
	return true
}

func (s *Simulation) provisionAll() {
	c := &s.claims
	for _, d := range c.unwritten {
		if p := s.state.Pod(d.Pod.UID); p != nil && p.Placed != nil && p.Placed.Node.Name == d.Node {
			_ = s.provision(d.Pod, d.Node, d.Claims) // A pod that needs the claim then keeps waiting for it.
		}
	}
	c.unwritten, c.awaited = nil, false
}

// provision does what PreBind and the drivers would. Every node can reach the volumes that it makes.
func (s *Simulation) provision(pod *v1.Pod, node string, reserved *upstream.Claims) error {
	n := s.state.Cluster.Node(node)
	if n == nil || !n.Exists() {
		reserved.Forget(s.ctx, node)
		return fmt.Errorf("node %s is gone", node)
	}
	var errs []error
	unwritten := reserved.Unwritten(s.ctx, n.Object)
	for _, claim := range unwritten.Volumes {
		claim = claim.DeepCopy()
		pv := s.volumeFor(claim)
		claim.ResourceVersion, claim.Spec.VolumeName, claim.Status.Phase = nextVersion(claim), pv.Name, v1.ClaimBound
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
		errs = append(errs, s.Apply(pv), s.Apply(claim))
	}
	for _, claim := range unwritten.Devices {
		claim.ResourceVersion = nextVersion(claim)
		claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}
		errs = append(errs, s.Apply(claim))
	}
	return errors.Join(errs...)
}

// releaseDevices does for a pod that is gone what the controller of ResourceClaims would.
func (s *Simulation) releaseDevices(pod *v1.Pod) error {
	var errs []error
	for _, claim := range slices.Collect(s.state.Plugins.ClaimsHeldBy(pod)) {
		if !s.claims.provision || !upstream.IsReservedFor(claim, pod.UID) {
			continue
		}
		claim = claim.DeepCopy()
		status := &claim.Status
		status.ReservedFor = slices.DeleteFunc(status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool { return user.UID == pod.UID })
		if claim.ResourceVersion = nextVersion(claim); len(status.ReservedFor) == 0 {
			status.Allocation = nil
		}
		errs = append(errs, s.Apply(claim))
	}
	return errors.Join(errs...)
}

func (s *Simulation) volumeFor(claim *v1.PersistentVolumeClaim) *v1.PersistentVolume {
	name := "pvc-" + claim.Namespace + "." + claim.Name
	pv := &v1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, ResourceVersion: "1"},
		Spec:       v1.PersistentVolumeSpec{ClaimRef: &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}},
		Status:     v1.PersistentVolumeStatus{Phase: v1.VolumeBound},
	}
	// The driver is what makes the volume count toward a node's limit.
	if class, err := s.state.Informers.Storage().V1().StorageClasses().Lister().Get(volume.GetPersistentVolumeClaimClass(claim)); err == nil {
		pv.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: name}
	}
	return pv
}

// nextVersion is needed because the plugins' caches drop what they have assumed only for a newer object.
func nextVersion(obj metav1.Object) string {
	version, _ := strconv.ParseUint(obj.GetResourceVersion(), 10, 64) // An object without one starts at 1.
	return strconv.FormatUint(version+1, 10)
}
