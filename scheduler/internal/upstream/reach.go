package upstream

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/storage/volume"
	"k8s.io/klog/v2"
)

// volumeReach says where a volume can be used whose claim is reserved, and not yet bound.
type volumeReach struct {
	claim string
	// certain is set for a volume that exists. Otherwise has is a forecast.
	certain bool
	has     func(*v1.Node) bool
}

// matchedVolumes returns the reach of the existing volumes that Reserve has matched with
// the pod's claims. Where such a one is out of reach, the plugin would offer to provision another.
func (c *Claims) matchedVolumes(ctx context.Context, node *v1.Node) (all []volumeReach) {
	binder, log := c.plugins.volumeBinding.Binder, klog.FromContext(ctx)
	for _, v := range c.pod.Spec.Volumes {
		if v.PersistentVolumeClaim == nil {
			continue
		}
		mounter := &v1.Pod{ObjectMeta: c.pod.ObjectMeta, Spec: v1.PodSpec{Volumes: []v1.Volume{v}}}
		claims, err := binder.GetPodVolumeClaims(log, mounter)
		matches := func(n *v1.Node) bool {
			found, _, err := binder.FindPodVolumes(log, mounter, claims, n)
			return err == nil && len(found.StaticBindings) > 0
		}
		if err == nil && matches(node) {
			all = append(all, volumeReach{claim: v.PersistentVolumeClaim.ClaimName, certain: true, has: matches})
		}
	}
	return all
}

// forecast expects a volume that is provisioned for a node to serve that node's segment of the driver's topology.
func (p *Plugins) forecast(claim *v1.PersistentVolumeClaim, node *v1.Node) (_ volumeReach, known bool) {
	storage := p.informers.Storage().V1()
	class, classErr := storage.StorageClasses().Lister().Get(volume.GetPersistentVolumeClaimClass(claim))
	drivers, nodeErr := storage.CSINodes().Lister().Get(node.Name)
	if classErr != nil || nodeErr != nil {
		return volumeReach{}, false
	}
	for _, driver := range drivers.Spec.Drivers {
		if driver.Name == class.Provisioner && len(driver.TopologyKeys) > 0 {
			return volumeReach{claim: claim.Name, has: func(n *v1.Node) bool {
				return !slices.ContainsFunc(driver.TopologyKeys, func(key string) bool { return n.Labels[key] != node.Labels[key] })
			}}, true
		}
	}
	return volumeReach{}, false
}
