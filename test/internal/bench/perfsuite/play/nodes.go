package play

import (
	"context"
	"maps"
	"strings"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stencil-scheduler/stencil/test/internal/bench/perfsuite"
)

func (p *player) createNodes(ctx context.Context, step *perfsuite.CreateNodes) error {
	return p.inBulk(ctx, step.Count, func(ctx context.Context, i int) error {
		node, err := step.Template.Render(i, step.Count)
		if err != nil {
			return err
		}
		name(node, p.stepIndex, i)
		metav1.SetMetaDataLabel(&node.ObjectMeta, v1.LabelHostname, node.Name)
		if label := step.Label; label != nil {
			node.Labels[label.Key] = label.Values[i%len(label.Values)]
		}
		if step.Allocatable != nil {
			if node.Status.Allocatable == nil {
				node.Status.Allocatable = v1.ResourceList{}
				maps.Copy(node.Status.Allocatable, node.Status.Capacity)
			}
			maps.Copy(node.Status.Allocatable, step.Allocatable.Node)
			if _, err := p.Client.StorageV1().CSINodes().Create(ctx, csiNode(node.Name, step), metav1.CreateOptions{}); err != nil {
				return err
			}
		}
		_, err = p.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		return err
	})
}

func csiNode(name string, step *perfsuite.CreateNodes) *storagev1.CSINode {
	node := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}}
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1.MigratedPluginsAnnotationKey, strings.Join(step.Allocatable.MigratedPlugins, ","))
	for driver, volumes := range step.Allocatable.Drivers {
		node.Spec.Drivers = append(node.Spec.Drivers, storagev1.CSINodeDriver{Name: driver, NodeID: name, Allocatable: volumes})
	}
	return node
}
